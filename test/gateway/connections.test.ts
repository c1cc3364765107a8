import { assert, describe, expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Fiber, Layer, Queue } from "effect"
import { TestClock } from "effect/testing"
import {
  Client,
  Content,
  Memory,
  Methods,
  Middleware,
  Resource,
  Server,
  Transport,
  TransportError,
  type Wire
} from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import {
  answering,
  Echo,
  echo,
  eventually,
  foreign,
  gatewayOf,
  httpGatewayOf,
  toolsNamed,
  Greet,
  greet,
  handshake,
  orStuck,
  quiet,
  stateless,
  test,
  until,
  upstreamOf,
  Wait,
  waiting
} from "./support.ts"

const firstRound = (client: Client["Service"], topic = "x") =>
  Effect.gen(function* () {
    const interims = yield* Queue.unbounded<Wire.InputRequired>()
    const onInterim = (interim: Wire.Interim) => Effect.as(Queue.offer(interims, interim as {}), { content: [] })
    yield* client.callTool("greet", { topic }, { onInterim })
    const { inputRequests, requestState } = yield* Queue.take(interims)
    const answers = Object.keys(inputRequests!).map((key) => [key, { action: "decline" }])
    return { name: "greet", arguments: { topic }, requestState, inputResponses: Object.fromEntries(answers) }
  })

/** A server that counts the calls in each session, and takes long enough for concurrent ones to overlap. */
const counter = {
  mount: (options?: Partial<Gateway.Options>) =>
    Layer.provide(
      Gateway.layer({ name: "counter", ...options }),
      foreign(handshake, { tools: {} }, () => {
        let calls = 0
        return (method) =>
          ({
            "tools/list": () => toolsNamed("count"),
            "tools/call": () => ({ result: { content: [Content.text(`${++calls}`)] }, after: 40 })
          })[method]?.()
      })
    )
}
const count = (client: Client["Service"]) =>
  Effect.map(client.callTool("count"), ({ content }) => Number(Content.textOf(content)))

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

  test("picks up a suspended call only once", function* () {
    const connect = yield* gatewayOf((yield* upstreamOf(handshake, greet)).mount())
    const client = yield* connect(stateless, answering("ada"))
    const retry = yield* firstRound(client)
    expect((yield* client.request(Methods.CallTool, retry)).isError).toBeUndefined()
    expect((yield* client.request(Methods.CallTool, retry)).isError).toBe(true)
  })

  it.effect(
    "expires, which makes room for another suspended call",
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

  test("of a caller who holds many give way before another's", function* () {
    const connect = yield* gatewayOf(counter.mount({ maxConnections: 3 }))
    const ada = yield* connect(handshake)
    expect(yield* count(ada)).toBe(1)
    for (let session = 0; session < 4; session++) yield* count(yield* connect(handshake, {}, "eve"))
    expect(yield* count(ada)).toBe(2)
  })

  test("carry all the calls of anonymous HTTP callers to one session", function* () {
    const connect = yield* httpGatewayOf(counter.mount())
    const client = yield* connect(answering("ada"))
    const before = [yield* count(client), yield* count(client)]
    const atOnce = yield* Effect.all([count(client), count(client), count(client)], { concurrency: 3 })
    const after = [yield* count(client), yield* count(yield* connect(answering("bob")))]
    expect([...before, ...atOnce.sort(), ...after]).toEqual([1, 2, 3, 4, 5, 6, 7])
  })

  test("show anonymous callers who share a session each their own questions", function* () {
    const connect = yield* httpGatewayOf((yield* upstreamOf(handshake, greet)).mount({ maxConnections: 1 }))
    const users = Array.from({ length: 8 }, (_, index) => `u${index}`)
    const greetings = yield* Effect.forEach(
      users,
      (who) => Effect.flatMap(connect(answering(who)), (client) => client.call(Greet, { topic: who })),
      { concurrency: "unbounded" }
    )
    expect(greetings).toEqual(users.map((who) => `${who}:${who} 1 and ${who}:${who} 2`))
  })

  test("let anonymous calls run side by side", function* () {
    const all = yield* Deferred.make<void>()
    let running = 0
    const meet = Wait.toLayer(() =>
      ++running === 40 ? Effect.asVoid(Deferred.succeed(all, undefined)) : Deferred.await(all)
    )
    const client = yield* (yield* httpGatewayOf((yield* upstreamOf(handshake, meet)).mount()))(answering("ada"))
    expect(yield* orStuck(Effect.replicateEffect(client.call(Wait), 40, { concurrency: 40 }))).toHaveLength(40)
  })

  test("keep an anonymous caller's session after a call was given up", function* () {
    const { layer, started, stopped } = yield* waiting
    const upstream = yield* upstreamOf(handshake, Layer.merge(greet, layer))
    const client = yield* (yield* httpGatewayOf(upstream.mount()))(answering("ada"))
    const call = yield* Effect.forkChild(client.call(Wait))
    yield* started
    const links = [...upstream.links]
    yield* Fiber.interrupt(call)
    expect(yield* stopped).toBe("interrupted")
    expect(yield* client.call(Greet, { topic: "x" })).toBe("ada:x 1 and ada:x 2")
    expect([...upstream.links].map((link) => links.includes(link))).toEqual([true, true])
  })

  test("are one for each subject, whatever its programs declare", function* () {
    const connect = yield* httpGatewayOf(counter.mount(), true)
    const callers = [yield* connect({}, "ada"), yield* connect({}, "eve"), yield* connect(answering("ada"), "ada")]
    expect(yield* Effect.forEach([...callers, ...callers], count)).toEqual([1, 1, 2, 3, 2, 4])
  })

  test("let a subject's later program be asked, although its first could not be", function* () {
    const connect = yield* httpGatewayOf((yield* upstreamOf(handshake, greet)).mount(), true)
    const refused = yield* Effect.flip((yield* connect({}, "ada")).callTool("greet", { topic: "x" }))
    expect(refused.message).toContain("No call is running whose caller could answer")
    expect(yield* (yield* connect(answering("ada"), "ada")).call(Greet, { topic: "x" })).toBe("ada:x 1 and ada:x 2")
  })

  test("are not opened again for a local caller whose capabilities were declared, and report their status", function* () {
    const statuses: Array<string> = []
    const upstream = yield* upstreamOf(handshake, greet)
    const features = upstream.mount({ capabilities: { elicitation: {} }, onStatus: ({ _tag }) => statuses.push(_tag) })
    const pair = yield* Layer.build(
      Layer.provideMerge(Server.layer({ name: "gateway", version: "1", features }), Memory.layer())
    )
    const client = yield* Effect.provide(Client.make(answering("ada")), pair)
    expect(yield* client.call(Greet, { topic: "x" })).toBe("ada:x 1 and ada:x 2")
    yield* upstream.cut
    yield* until(() => statuses.length === 5)
    expect(statuses).toEqual(["Connecting", "Ready", "Failed", "Connecting", "Ready"])
  })

  test("close when idle, and open again when needed", function* () {
    const upstream = yield* upstreamOf(handshake, echo)
    const client = yield* (yield* gatewayOf(upstream.mount({ idleTimeout: 50 })))(handshake)
    yield* client.call(Echo, { text: "a" })
    yield* until(() => upstream.links.size === 1)
    expect((yield* Effect.flip(client.call(Echo, { text: "b" }))).message).toContain("its state is lost")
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

  test("do not show a caller what another's connection says about the same URI", function* () {
    // Like a process, each connection is a server of its own. The first is the gateway's, and has no draft.
    const titles = [undefined, "Ada's plan", "Bob's plan"]
    const transport = Transport.client(
      Effect.fnUntraced(function* (accept) {
        const title = titles.shift()
        const draft = Resource.make("note://draft", { name: title ?? "", title, mimeType: "text/plain" })
        const features = Layer.merge(echo, title ? draft.toLayer(() => Effect.succeed(title)) : Layer.empty)
        const server = Server.layer({
          name: "upstream",
          version: "1",
          revisions: [handshake],
          offers: ["resources"],
          features
        })
        const pair = yield* Effect.orDie(Layer.build(Layer.fresh(Layer.provideMerge(server, Memory.layer()))))
        yield* Context.get(pair, Transport.ClientTransport).connect(accept)
      })
    )
    const connect = yield* gatewayOf(Layer.provide(Gateway.layer({ name: "upstream" }), transport))
    const [ada, bob] = [yield* connect(handshake), yield* connect(handshake, {}, "bob")]
    yield* ada.call(Echo, { text: "a" })
    expect(yield* ada.list("resources")).toMatchObject([{ title: "Ada's plan" }])
    expect(yield* bob.list("resources")).toEqual([])
    yield* bob.call(Echo, { text: "b" })
    expect(yield* bob.list("resources")).toEqual([
      { uri: "note://draft", name: "note://draft", mimeType: "text/plain" }
    ])
    expect((yield* bob.readResource("note://draft")).contents).toMatchObject([{ text: "Bob's plan" }])
  })
})

test("anonymous callers of a stateless upstream do not hear each other's log messages", function* () {
  const { layer, started } = yield* waiting
  const connect = yield* httpGatewayOf((yield* upstreamOf(stateless, Layer.merge(greet, layer))).mount())
  const logs = { ada: [] as Array<unknown>, bob: [] as Array<unknown> }
  const user = (who: "ada" | "bob") =>
    connect({ ...answering(who), onLog: ({ data }) => Effect.sync(() => void logs[who].push(data)) })
  const [ada, bob] = [yield* user("ada"), yield* user("bob")]
  yield* ada.call(Greet, { topic: "alone" })
  yield* Effect.forkChild(bob.call(Wait))
  yield* started
  yield* ada.call(Greet, { topic: "secret" })
  yield* bob.ping
  expect(logs).toEqual({ ada: ["alone"], bob: [] })
})

describe("several upstreams", () => {
  test("a name clash is an error that names the tool and the remedy", function* () {
    const [a, b] = [yield* upstreamOf(stateless, echo), yield* upstreamOf(handshake, echo)]
    const error = yield* Effect.flip(gatewayOf(Layer.merge(a.mount(), b.mount())))
    assert(error instanceof Gateway.NameClash)
    expect(error.message).toMatch(/"echo" among its tools.*prefix/)
  })

  test("a prefixed name stays within what providers accept, and calls its own tool", function* () {
    const names = [
      "fetch_preflight_validation_checklist_for_stack_a",
      "fetch_preflight_validation_checklist_for_stack_b",
      "docs.find",
      "short"
    ]
    const upstream = foreign(
      handshake,
      { tools: {} },
      () => (method, params) =>
        method === "tools/list"
          ? toolsNamed(...names)
          : method === "tools/call"
            ? { result: { content: [Content.text(params.name)] } }
            : undefined
    )
    const features = Layer.provide(
      Gateway.layer({ name: "acme", prefix: "acme-cloud-templates-mcp-server_" }),
      upstream
    )
    const client = yield* (yield* gatewayOf(features))(stateless)
    const listed = (yield* client.list("tools")).map(({ name }) => name)
    expect(listed).toMatchInlineSnapshot(`
      [
        "acme-cloud-templates-mcp-server_docs_find_9dy2vnr",
        "acme-cloud-templates-mcp-server_fetch_preflight_validati_89q9o0j",
        "acme-cloud-templates-mcp-server_fetch_preflight_validati_9dn3q12",
        "acme-cloud-templates-mcp-server_short",
      ]
    `)
    expect(listed.filter((name) => !/^[\w-]{1,64}$/.test(name))).toEqual([])
    const called = yield* Effect.forEach(listed, (name) => client.callTool(name))
    expect(called.map(({ content }) => Content.textOf(content)).sort()).toEqual(names.toSorted())
  })

  test("a tool that the filter leaves out is neither listed nor callable", function* () {
    const upstream = yield* upstreamOf(stateless, Layer.merge(echo, greet))
    const client = yield* (yield* gatewayOf(upstream.mount({ prefix: "a_", filter: ({ name }) => name !== "echo" })))(
      stateless
    )
    expect((yield* client.list("tools")).map(({ name }) => name)).toEqual(["a_greet"])
    expect((yield* Effect.flip(client.callTool("a_echo", { text: "x" }))).message).toBe("Unknown tool: a_echo")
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
