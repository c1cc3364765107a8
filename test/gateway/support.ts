import { it } from "@effect/vitest"
import { Context, Deferred, Effect, Exit, Layer, Logger, Redacted, Schedule, Schema } from "effect"
import {
  Call,
  Client,
  type ClientOptions,
  Input,
  Memory,
  Registry,
  Resource,
  type Revision,
  Server,
  Tool,
  Transport,
  TransportError,
  type Wire
} from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import { Http, Verifier } from "mcp-effect/http"

export const [stateless, handshake] = ["2026-07-28", "2025-11-25"] as const
export const quiet = Logger.layer([])

export class Broken extends Schema.TaggedError<Broken>()("Broken", { why: Schema.String }) {}

export const Echo = Tool.make("echo", { input: { text: Schema.String }, success: Schema.String, failure: Broken })
export const Greet = Tool.make("greet", { input: { topic: Schema.String }, success: Schema.String })
export const Wait = Tool.make("wait")
export const Note = Resource.template("note://{id}", {
  name: "note",
  params: { id: Schema.String },
  success: Schema.String
})

export const echo = Echo.toLayer(({ text }) =>
  text === "" ? Effect.fail(new Broken({ why: "empty" })) : Effect.succeed(text)
)
const askFor = (key: string, message: string) =>
  Effect.map(Input.elicit(key, { message, schema: { name: Schema.String } }), (answer) =>
    answer.action === "accept" ? answer.content.name : answer.action
  )
export const greet = Greet.toLayer({
  ask: ({ topic }) => Effect.all([askFor("first", `${topic} 1`), askFor("second", `${topic} 2`)]),
  run: ({ topic }, names) => Effect.as(Call.log("info", topic), names.join(" and "))
})
export const answering = (who: string): ClientOptions => ({
  elicit: ({ message }) => Effect.succeed({ action: "accept", content: { name: `${who}:${message}` } })
})

export const waiting = Effect.gen(function* () {
  const [started, stopped] = [yield* Deferred.make<void>(), yield* Deferred.make<string>()]
  const layer = Wait.toLayer(() =>
    Effect.andThen(Deferred.succeed(started, undefined), Effect.never).pipe(
      Effect.onExit((exit) => Deferred.succeed(stopped, Exit.hasInterrupts(exit) ? "interrupted" : "ended"))
    )
  )
  return { layer, started: Deferred.await(started), stopped: orStuck(Deferred.await(stopped)) }
})

/** Turns a wait that would never end into a value to assert on. */
export const orStuck = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.timeoutOrElse(effect, { duration: "15 seconds", orElse: () => Effect.succeed("stuck" as const) })

type Answer = { readonly result: Wire.JsonObject; readonly after?: number } | { readonly error: Wire.ErrorObject }

/** A server of another make, which answers each request with what the script gives. It is asked anew for each connection. */
export const foreign = (
  revision: Revision.Version,
  capabilities: Wire.JsonObject,
  script: () => (method: string, params: any) => Answer | undefined
) =>
  Transport.client((accept) =>
    Effect.sync(() => {
      const answer = script()
      const opening =
        revision === stateless
          ? { "server/discover": { supportedVersions: [revision], capabilities } }
          : { initialize: { protocolVersion: revision, capabilities, serverInfo: { name: "foreign", version: "1" } } }
      const results: Record<string, Wire.JsonObject | undefined> = { ...opening, "resources/list": { resources: [] } }
      const receiver = accept({
        send: (frame) =>
          Effect.sync(() => {
            const { id, method, params } = JSON.parse(frame)
            const result = results[method]
            const { after = 0, ...answered }: Answer & { after?: number } =
              answer(method, params) ?? (result ? { result } : { error: { code: -32601, message: "?" } })
            if (id !== undefined)
              setTimeout(() => receiver.receive(JSON.stringify({ jsonrpc: "2.0", id, ...answered })), after)
          })
      })
    })
  )

export const toolsNamed = (...names: Array<string>) => ({
  result: { tools: names.map((name) => ({ name, inputSchema: { type: "object" } })) }
})

/** A gateway on HTTP, where a stateless caller has no session. With `isVerified`, a token is its caller's subject. */
export const httpGatewayOf = Effect.fnUntraced(function* (
  features: Layer.Layer<never, unknown, Registry>,
  isVerified = false
) {
  const verifier = Layer.succeed(Verifier, {
    verify: (token) => Effect.succeed({ subject: Redacted.value(token), scopes: [] })
  })
  const http = isVerified ? Layer.provide(Http.layer({ port: 0 }), verifier) : Http.layer({ port: 0 })
  const server = Layer.provideMerge(Server.layer({ name: "gateway", version: "1", features }), http)
  const { url } = Context.get(yield* Layer.build(server), Http.Address)
  return (options?: ClientOptions, subject?: string) =>
    Effect.flatMap(
      Layer.build(Http.client(url, { headers: subject ? { authorization: `Bearer ${subject}` } : {} })),
      (transport) => Effect.provide(Client.make(options), transport)
    )
})

/** A server whose links the test can count and cut. */
export const upstreamOf = Effect.fnUntraced(function* (
  revision: Revision.Version,
  features: Layer.Layer<never, never, any>
) {
  const pair = yield* Layer.build(Memory.layer())
  const server = Server.layer({ name: "upstream", version: "1", revisions: [revision], features })
  const { registry } = Context.get(yield* Layer.build(server).pipe(Effect.provide(pair)), Server)
  const links = new Set<Transport.Receiver>()
  const state = { isDown: false }
  const transport = Transport.client((accept) =>
    state.isDown
      ? Effect.fail(TransportError.of("Unreachable", "down at https://secret.example"))
      : Effect.gen(function* () {
          let receiver: Transport.Receiver
          yield* Context.get(pair, Transport.ClientTransport).connect((link) => (receiver = accept(link)))
          links.add(receiver!)
          yield* Effect.addFinalizer(() => Effect.sync(() => links.delete(receiver)))
        })
  )
  const mount = (options?: Partial<Gateway.Options>) =>
    Layer.provide(Gateway.layer({ name: "upstream", ...options }), transport)
  return { registry, links, state, transport, mount, cut: Effect.sync(() => links.forEach((link) => link.close())) }
}) as (revision: Revision.Version, features: Layer.Layer<never, never, any>) => Effect.Effect<Upstream, never, any>

interface Upstream {
  readonly registry: Registry["Service"]
  readonly links: Set<Transport.Receiver>
  readonly state: { isDown: boolean }
  readonly transport: Layer.Layer<Transport.ClientTransport>
  readonly mount: (options?: Partial<Gateway.Options>) => Layer.Layer<never, unknown, Registry>
  readonly cut: Effect.Effect<void>
}

/** A gateway, and a way to connect to it as any user. */
export const gatewayOf = Effect.fnUntraced(function* (features: Layer.Layer<never, unknown, Registry>) {
  let accept: Transport.Accept
  const listening = Transport.server((given) => Effect.sync(() => void (accept = given)))
  yield* Layer.build(
    Server.layer({ name: "gateway", version: "1", offers: ["tools"], features }).pipe(Layer.provide(listening))
  )
  return Effect.fnUntraced(function* (revision: Revision.Version, options?: ClientOptions, subject = "ada") {
    const pair = yield* Layer.build(Memory.layer({ identity: { subject, scopes: [] } }))
    yield* Context.get(pair, Transport.ServerTransport).listen(accept)
    return yield* Effect.provide(Client.make({ revision, ...options }), pair)
  })
})

export const eventually = <A, E>(effect: Effect.Effect<A, E>) => Effect.retry(effect, Schedule.spaced(10))
export const until = (test: () => boolean) =>
  eventually(Effect.suspend(() => (test() ? Effect.void : Effect.fail("not yet"))))
export const test = (name: string, body: () => Generator<Effect.Effect<unknown, unknown, any>, void>) =>
  it.live(name, () => Effect.provide(Effect.gen(body), quiet) as Effect.Effect<void>)
