import { assert, describe, expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Fiber, Layer, Logger, Queue, Schedule, Schema, Stream } from "effect"
import { TestClock } from "effect/testing"
import {
  Call,
  Client,
  type ClientOptions,
  Content,
  Input,
  Memory,
  Methods,
  Middleware,
  Prompt,
  ProtocolError,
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
import { Http } from "mcp-effect/http"

const [stateless, handshake] = ["2026-07-28", "2025-11-25"] as const
const quiet = Logger.layer([])

class Broken extends Schema.TaggedError<Broken>()("Broken", { why: Schema.String }) {}

const Echo = Tool.make("echo", { input: { text: Schema.String }, success: Schema.String, failure: Broken })
const Greet = Tool.make("greet", { input: { topic: Schema.String }, success: Schema.String })
const Wait = Tool.make("wait")
const Note = Resource.template("note://{id}", { name: "note", params: { id: Schema.String }, success: Schema.String })

const echo = Echo.toLayer(({ text }) =>
  text === "" ? Effect.fail(new Broken({ why: "empty" })) : Effect.succeed(text)
)
const askFor = (key: string, message: string) =>
  Effect.map(Input.elicit(key, { message, schema: { name: Schema.String } }), (answer) =>
    answer.action === "accept" ? answer.content.name : answer.action
  )
const greet = Greet.toLayer({
  ask: ({ topic }) => Effect.all([askFor("first", `${topic} 1`), askFor("second", `${topic} 2`)]),
  run: ({ topic }, names) => Effect.as(Call.log("info", topic), names.join(" and "))
})
const answering = (who: string): ClientOptions => ({
  elicit: ({ message }) => Effect.succeed({ action: "accept", content: { name: `${who}:${message}` } })
})

const waiting = Effect.gen(function* () {
  const [started, stopped] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
  const layer = Wait.toLayer(() =>
    Effect.andThen(Deferred.succeed(started, undefined), Effect.never).pipe(
      Effect.ensuring(Deferred.succeed(stopped, undefined))
    )
  )
  return { layer, started: Deferred.await(started), stopped: Deferred.await(stopped) }
})

/** A server whose links the test can count and cut. */
const upstreamOf = Effect.fnUntraced(function* (revision: Revision.Version, features: Layer.Layer<never, never, any>) {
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
const gatewayOf = Effect.fnUntraced(function* (features: Layer.Layer<never, unknown, Registry>) {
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

const eventually = <A, E>(effect: Effect.Effect<A, E>) => Effect.retry(effect, Schedule.spaced(10))
const until = (test: () => boolean) => eventually(Effect.suspend(() => (test() ? Effect.void : Effect.fail("not yet"))))
const test = (name: string, body: () => Generator<Effect.Effect<unknown, unknown, any>, void>) =>
  it.live(name, () => Effect.provide(Effect.gen(body), quiet) as Effect.Effect<void>)

for (const below of [stateless, handshake]) {
  for (const above of [stateless, handshake]) {
    describe(`a ${below} caller and a ${above} upstream`, () => {
      const through = Effect.fnUntraced(function* (features: Layer.Layer<never, never, any>, options?: ClientOptions) {
        const upstream = yield* upstreamOf(above, features)
        const connect = yield* gatewayOf(upstream.mount())
        return { upstream, connect, client: yield* connect(below, options) }
      })

      test("results and both kinds of error arrive unchanged", function* () {
        const refusal = new ProtocolError({ reason: { _tag: "Other", code: 4711, message: "No", data: { a: 1 } } })
        const refused = Wait.toLayer(() => Effect.void).pipe(Middleware.wrap(() => Effect.fail(refusal)))
        const { client } = yield* through(Layer.merge(echo, refused))
        expect(yield* client.call(Echo, { text: "hi" })).toBe("hi")
        expect(yield* Effect.flip(client.call(Echo, { text: "" }))).toEqual(new Broken({ why: "empty" }))
        expect(yield* Effect.flip(client.call(Wait))).toMatchObject({ reason: refusal.reason })
      })

      test("unknown fields and _meta cross, and the hop's own envelope does not", function* () {
        const listing = { name: "raw", inputSchema: { type: "object" }, vendor: 1 }
        const handle = (params: Wire.CallParams) => Effect.succeed({ content: [], saw: params, _meta: { back: 2 } })
        const { client } = yield* through(
          Layer.effectDiscard(Registry.use(({ add }) => add("tools", { key: "raw", listing, handle }))),
          { info: { name: "the-caller", version: "1" } }
        )
        expect(yield* client.list("tools")).toEqual([listing])
        const result = yield* client.request(Methods.CallTool, { name: "raw", extra: 3 } as never, { meta: { out: 4 } })
        expect(result).toMatchObject({ saw: { extra: 3, _meta: { out: 4 } }, _meta: { back: 2 } })
        expect(JSON.stringify(result)).not.toMatch(/the-caller|"upstream"/)
        expect("resultType" in result).toBe(below === stateless)
      })

      test("progress arrives in order before the result", function* () {
        const { client } = yield* through(Wait.toLayer(() => Effect.andThen(Call.progress(1), Call.progress(2))))
        const seen: Array<number> = []
        yield* client.call(Wait, {}, { onProgress: ({ progress }) => Effect.sync(() => void seen.push(progress)) })
        expect(seen).toEqual([1, 2])
      })

      test("cancelling stops the upstream's handler", function* () {
        const { layer, started, stopped } = yield* waiting
        const { client } = yield* through(layer, answering("ada"))
        const call = yield* Effect.forkChild(client.call(Wait))
        yield* started
        yield* Fiber.interrupt(call)
        yield* stopped
      })

      test("concurrent questions each reach their own caller", function* () {
        const { connect } = yield* through(greet)
        const calls = ["ada", "bob", "eve"].map((who) =>
          Effect.flatMap(connect(below, answering(who), who), (client) =>
            Effect.forEach(["x", "y"], (topic) => client.call(Greet, { topic: who + topic }), { concurrency: 2 })
          )
        )
        expect(yield* Effect.all(calls, { concurrency: 3 })).toEqual(
          ["ada", "bob", "eve"].map((who) => ["x", "y"].map((it) => `${who}:${who}${it} 1 and ${who}:${who}${it} 2`))
        )
      })

      test("a log message reaches its caller, and not another whose call is running", function* () {
        const { layer, started } = yield* waiting
        const { connect } = yield* through(Layer.merge(greet, layer))
        const logs = { ada: [] as Array<unknown>, bob: [] as Array<unknown> }
        const user = (who: "ada" | "bob") =>
          connect(below, { ...answering(who), onLog: ({ data }) => Effect.sync(() => void logs[who].push(data)) }, who)
        const [ada, bob] = [yield* user("ada"), yield* user("bob")]
        yield* ada.call(Greet, { topic: "alone" })
        yield* Effect.forkChild(bob.call(Wait))
        yield* started
        yield* ada.call(Greet, { topic: "secret" })
        yield* bob.ping
        expect(logs.ada[0]).toBe("alone")
        expect(logs.bob).toEqual([])
      })

      test("the upstream sees that a caller cannot be asked", function* () {
        const { client } = yield* through(greet)
        const error = yield* Effect.flip(client.call(Greet, { topic: "x" }))
        expect(error).toMatchObject({ reason: { _tag: "MissingCapability" } })
      })

      test("sampling and roots cross too", function* () {
        const both = Greet.toLayer({
          ask: () => Effect.all([Input.roots("roots"), Input.sample("sample", { messages: [], maxTokens: 1 })]),
          run: (_, [roots, { model }]) => Effect.succeed(`${roots[0]!.uri} ${model}`)
        })
        const { client } = yield* through(both, {
          roots: Effect.succeed([{ uri: "file:///a" }]),
          sample: () => Effect.succeed({ role: "assistant", content: Content.text(""), model: "m" })
        })
        expect(yield* client.call(Greet, { topic: "" })).toBe("file:///a m")
      })

      test("resources, prompts, completions and resource updates cross", function* () {
        const Ask = Prompt.make("ask", { input: { what: Schema.String } })
        const complete = (typed: string) => Effect.succeed([`${typed}!`])
        const { client, upstream } = yield* through(
          Layer.merge(
            Note.toLayer(({ id }) => (id === "none" ? Resource.notFound : Effect.succeed(id)), {
              complete: { id: complete }
            }),
            Ask.toLayer(({ what }) => Effect.succeed(what), { complete: { what: complete } })
          )
        )
        expect(yield* client.read(Note, { id: "a b" })).toBe("a b")
        expect(yield* Effect.flip(client.read(Note, { id: "none" }))).toMatchObject({
          reason: { _tag: "ResourceNotFound" }
        })
        expect((yield* client.list("resourceTemplates")).map(({ name }) => name)).toEqual(["note"])
        expect(yield* client.prompt(Ask, { what: "why" })).toMatchObject([{ content: { text: "why" } }])
        expect((yield* client.complete(Ask, { name: "what", value: "a" })).values).toEqual(["a!"])
        expect((yield* client.complete(Note, { name: "id", value: "b" })).values).toEqual(["b!"])

        const changes = yield* client.subscribe({ resources: ["note://1"] })
        yield* upstream.registry.announce({ _tag: "ResourceUpdated", uri: "note://1" })
        expect(yield* Stream.runCollect(Stream.take(changes, 1))).toEqual([
          { _tag: "ResourceUpdated", uri: "note://1" }
        ])
      })

      test("a resource that the upstream does not list can still be read", function* () {
        const entry = {
          key: "x://hidden",
          unlisted: true,
          listing: { name: "hidden", uri: "x://hidden" },
          handle: () => Effect.succeed({ contents: [Content.contents("x://hidden", "here")] })
        }
        const { client } = yield* through(Layer.effectDiscard(Registry.use(({ add }) => add("resources", entry))))
        expect((yield* client.readResource("x://hidden")).contents).toMatchObject([{ text: "here" }])
      })

      test("a change in the upstream's list is announced and shown", function* () {
        const { client, upstream } = yield* through(echo)
        const changes = yield* client.subscribe({ lists: ["tools"] })
        const names = Stream.mapEffect(changes, () => Effect.map(client.list("tools"), (all) => all.length))
        yield* Effect.scoped(
          Effect.gen(function* () {
            yield* Effect.provideService(Layer.build(greet), Registry, upstream.registry)
            yield* Stream.runDrain(Stream.takeUntil(names, (count) => count === 2))
          })
        )
        yield* Stream.runDrain(Stream.takeUntil(names, (count) => count === 1))
      })

      test("a call that the upstream dies in is an isError, and the upstream is connected again", function* () {
        const { layer, started } = yield* waiting
        const { client, upstream } = yield* through(Layer.merge(layer, echo))
        const call = yield* Effect.forkChild(client.callTool("wait"))
        yield* started
        upstream.state.isDown = true
        yield* upstream.cut
        expect(yield* Fiber.join(call)).toMatchObject({ isError: true })

        const refused = yield* Effect.flip(client.callTool("echo", { text: "a" }))
        expect(refused.reason).toMatchObject({ _tag: "Unavailable" })
        expect(refused.message).not.toContain("secret")
        upstream.state.isDown = false
        expect(yield* eventually(client.call(Echo, { text: "back" }))).toBe("back")
      })
    })
  }
}

/** Makes one request, and gives its `input_required` result rather than answering it. */
const firstRound = (client: Client["Service"], topic = "x") =>
  Effect.gen(function* () {
    const interims = yield* Queue.unbounded<Wire.InputRequired>()
    const onInterim = (interim: Wire.Interim) => Effect.as(Queue.offer(interims, interim as {}), { content: [] })
    yield* client.callTool("greet", { topic }, { onInterim })
    const { inputRequests, requestState } = yield* Queue.take(interims)
    const answers = Object.keys(inputRequests!).map((key) => [key, { action: "decline" }])
    return { name: "greet", arguments: { topic }, requestState, inputResponses: Object.fromEntries(answers) }
  })

describe("a stateless caller's requestState", () => {
  for (const above of [stateless, handshake]) {
    test(`is of no use to another caller or request, with a ${above} upstream`, function* () {
      const connect = yield* gatewayOf((yield* upstreamOf(above, greet)).mount())
      const [ada, eve] = [
        yield* connect(stateless, answering("ada")),
        yield* connect(stateless, answering("eve"), "eve")
      ]
      const retry = yield* firstRound(ada)
      const outcome = (client: Client["Service"], params: Wire.CallParams) =>
        Effect.match(client.request(Methods.CallTool, params), {
          onFailure: ({ message }) => message,
          onSuccess: ({ content }) => Content.textOf(content)
        })
      expect(yield* outcome(eve, retry)).toContain("another request")
      expect(yield* outcome(ada, { ...retry, arguments: { topic: "y" } })).toContain("another request")
      expect(yield* outcome(ada, retry)).toBe("decline and ada:x 2")
    })
  }

  test("picks up a parked call only once", function* () {
    const connect = yield* gatewayOf((yield* upstreamOf(handshake, greet)).mount())
    const client = yield* connect(stateless, answering("ada"))
    const retry = yield* firstRound(client)
    expect((yield* client.request(Methods.CallTool, retry)).isError).toBeUndefined()
    expect((yield* client.request(Methods.CallTool, retry)).isError).toBe(true)
  })

  it.effect(
    "expires, which makes room for another parked call",
    () =>
      Effect.gen(function* () {
        const connect = yield* gatewayOf((yield* upstreamOf(handshake, greet)).mount({ maxParked: 1 }))
        const client = yield* connect(stateless, answering("ada"))
        const retry = yield* firstRound(client)
        const refused = yield* client.callTool("greet", { topic: "y" })
        expect(Content.textOf(refused.content)).toContain("the limit is 1")
        yield* TestClock.adjust("11 minutes")
        expect(Content.textOf((yield* client.request(Methods.CallTool, retry)).content)).toContain("expired")
        expect(yield* client.call(Greet, { topic: "z" })).toBe("ada:z 1 and ada:z 2")
      }).pipe(Effect.provide(quiet)) as Effect.Effect<void>
  )
})

describe("connections to a handshake-era upstream", () => {
  test("are bounded: a busy one keeps a newcomer out, and an idle one gives way", function* () {
    const { layer, started, stopped } = yield* waiting
    const upstream = yield* upstreamOf(handshake, Layer.merge(echo, layer))
    const connect = yield* gatewayOf(upstream.mount({ maxConnections: 1 }))
    const [first, second] = [yield* connect(handshake), yield* connect(handshake)]
    const call = yield* Effect.forkChild(first.call(Wait))
    yield* started
    const refused = yield* Effect.flip(second.callTool("echo", { text: "b" }))
    expect(refused.message).toBe("All 1 connections to upstream are in use")
    yield* Fiber.interrupt(call)
    yield* stopped
    expect(yield* second.call(Echo, { text: "c" })).toBe("c")
    yield* until(() => upstream.links.size === 2)
  })

  test("close with their caller", function* () {
    const upstream = yield* upstreamOf(handshake, echo)
    const connect = yield* gatewayOf(upstream.mount())
    const during = Effect.flatMap(connect(handshake), (client) => client.call(Echo, { text: "a" }))
    expect(yield* Effect.scoped(Effect.map(during, () => upstream.links.size))).toBe(2)
    yield* until(() => upstream.links.size === 1)
  })

  test("are one at a time for the caller who started the gateway", function* () {
    const upstream = yield* upstreamOf(handshake, greet)
    const server = Server.layer({ name: "gateway", version: "1", features: upstream.mount() })
    const pair = yield* Layer.build(Layer.provideMerge(server, Memory.layer()))
    const client = yield* Effect.provide(Client.make(answering("ada")), pair)
    expect(yield* client.call(Greet, { topic: "x" })).toBe("ada:x 1 and ada:x 2")
    expect(upstream.links.size).toBe(1)
  })

  test("are taken in turns by anonymous HTTP callers, and not passed on after a call was given up", function* () {
    const { layer, started } = yield* waiting
    const upstream = yield* upstreamOf(handshake, Layer.merge(greet, layer))
    const server = Server.layer({ name: "gateway", version: "1", features: upstream.mount({ maxConnections: 2 }) })
    const { url } = Context.get(yield* Layer.build(Layer.provideMerge(server, Http.layer({ port: 0 }))), Http.Address)
    const connect = (who: string) =>
      Effect.flatMap(Layer.build(Http.client(url)), (http) => Effect.provide(Client.make(answering(who)), http))

    const users = Array.from({ length: 8 }, (_, index) => `u${index}`)
    const greetings = yield* Effect.forEach(
      users,
      (who) => Effect.flatMap(connect(who), (client) => client.call(Greet, { topic: who })),
      { concurrency: "unbounded" }
    )
    expect(greetings).toEqual(users.map((who) => `${who}:${who} 1 and ${who}:${who} 2`))

    const call = yield* Effect.forkChild((yield* connect("ada")).call(Wait))
    yield* started
    const open = upstream.links.size
    yield* Fiber.interrupt(call)
    yield* until(() => upstream.links.size === open - 1)
  })

  test("close when idle, and open again when needed", function* () {
    const upstream = yield* upstreamOf(handshake, echo)
    const client = yield* (yield* gatewayOf(upstream.mount({ idleTimeout: 20 })))(handshake)
    yield* client.call(Echo, { text: "a" })
    yield* until(() => upstream.links.size === 1)
    expect(yield* client.call(Echo, { text: "b" })).toBe("b")
  })

  test("show each caller the list that its own connection has", function* () {
    const forSamplers = greet.pipe(Middleware.visibleWhen(({ capabilities }) => capabilities.sampling !== undefined))
    const forOthers = Wait.toLayer(() => Effect.void).pipe(
      Middleware.visibleWhen(({ capabilities }) => capabilities.sampling === undefined)
    )
    const connect = yield* gatewayOf(
      (yield* upstreamOf(handshake, Layer.mergeAll(echo, forSamplers, forOthers))).mount()
    )
    const [ada, bob] = [yield* connect(handshake), yield* connect(handshake, {}, "bob")]
    yield* ada.call(Echo, { text: "a" })
    expect((yield* ada.list("tools")).map(({ name }) => name)).toEqual(["echo", "wait"])
    expect((yield* bob.list("tools")).map(({ name }) => name)).toEqual(["echo", "greet"])
  })
})

describe("several upstreams", () => {
  test("a name clash is an error that names the tool and the remedy", function* () {
    const [a, b] = [yield* upstreamOf(stateless, echo), yield* upstreamOf(handshake, echo)]
    const error = yield* Effect.flip(gatewayOf(Layer.merge(a.mount(), b.mount())))
    assert(error instanceof Gateway.NameClash)
    expect(error.message).toMatch(/"echo" among its tools.*prefix/)
  })

  test("one that is down at the start holds up no other, and is mounted once it answers", function* () {
    const [a, b] = [yield* upstreamOf(stateless, echo), yield* upstreamOf(handshake, echo)]
    b.state.isDown = true
    const client = yield* (yield* gatewayOf(Layer.merge(a.mount({ prefix: "a_" }), b.mount({ prefix: "b_" }))))(
      stateless
    )
    expect((yield* client.list("tools")).map(({ name }) => name)).toEqual(["a_echo"])
    b.state.isDown = false
    expect((yield* eventually(client.callTool("b_echo", { text: "late" }))).content).toMatchObject([{ text: "late" }])
  })

  test("one that is required must answer at the start", function* () {
    const upstream = yield* upstreamOf(stateless, echo)
    upstream.state.isDown = true
    expect(yield* Effect.flip(gatewayOf(upstream.mount({ required: true })))).toBeInstanceOf(TransportError)
  })
})
