import { it } from "@effect/vitest"
import { Context, Deferred, Effect, Layer, Logger, Schedule, Schema } from "effect"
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
  TransportError
} from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"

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
  const [started, stopped] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
  const layer = Wait.toLayer(() =>
    Effect.andThen(Deferred.succeed(started, undefined), Effect.never).pipe(
      Effect.ensuring(Deferred.succeed(stopped, undefined))
    )
  )
  return { layer, started: Deferred.await(started), stopped: Deferred.await(stopped) }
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
  return { registry, links, state, mount, cut: Effect.sync(() => links.forEach((link) => link.close())) }
}) as (revision: Revision.Version, features: Layer.Layer<never, never, any>) => Effect.Effect<Upstream, never, any>

interface Upstream {
  readonly registry: Registry["Service"]
  readonly links: Set<Transport.Receiver>
  readonly state: { isDown: boolean }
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
