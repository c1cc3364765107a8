// What one caller's upstream session says or loses concerns that caller alone.
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Queue, Stream } from "effect"
import { TestClock } from "effect/testing"
import { type Client, Content, Transport, type Wire } from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import { Http } from "mcp-effect/http"
import { gatewayOf, handshake, httpGatewayOf, quiet, stateless, test, toolsNamed } from "./support.ts"

/** A handshake-era server that the test speaks for. A `hold` tool is answered only by the test, and `count` at once. */
const puppet = Effect.gen(function* () {
  const held = yield* Queue.unbounded<number>()
  const replies = yield* Queue.unbounded<{ readonly error?: Wire.ErrorObject }>()
  const sessions: Array<{ tools: Array<string>; send: (message: object) => void; close: () => void }> = []
  const transport = Transport.client((accept) =>
    Effect.sync(() => {
      let calls = 0
      const send = (message: object) => void receiver.receive(JSON.stringify({ jsonrpc: "2.0", ...message }))
      const session = { tools: ["hold_ada", "hold_bob", "count"], send, close: () => receiver.close() }
      sessions.push(session)
      const results: Record<string, () => object> = {
        initialize: () => ({
          protocolVersion: handshake,
          capabilities: { tools: { listChanged: true }, resources: { subscribe: true } },
          serverInfo: { name: "puppet", version: "1" }
        }),
        "tools/list": () => toolsNamed(...session.tools).result,
        "tools/call": () => ({ content: [Content.text(`${++calls}`)] }),
        "resources/list": () => ({ resources: ["a", "b"].map((name) => ({ name, uri: `note://${name}` })) }),
        "resources/templates/list": () => ({ resourceTemplates: [] })
      }
      const receiver = accept({
        send: (frame) =>
          Effect.sync(() => {
            const { error, id, method, params } = JSON.parse(frame)
            if (method === undefined) Queue.offerUnsafe(replies, { error })
            else if (params?.name?.startsWith("hold")) Queue.offerUnsafe(held, id)
            else if (id !== undefined) queueMicrotask(() => send({ id, result: results[method]?.() ?? {} }))
          })
      })
    })
  )
  let questions = 0
  const say = (message: object) => Effect.sync(() => sessions.at(-1)!.send(message))
  return {
    sessions,
    held: Queue.take(held),
    mount: (options?: Partial<Gateway.Options>) =>
      Layer.provide(Gateway.layer({ name: "puppet", revision: handshake, ...options }), transport),
    finish: (id: number) => say({ id, result: { content: [] } }),
    fail: (id: number) => say({ id, error: { code: -32603, message: "It broke" } }),
    /** Asks, and gives the gateway's refusal, or "answered". */
    ask: (message: string) =>
      Effect.suspend(() => {
        const params = { message, requestedSchema: { type: "object", properties: {} } }
        return say({ id: `q${++questions}`, method: "elicitation/create", params })
      }).pipe(
        Effect.andThen(Queue.take(replies)),
        Effect.map(({ error }) => error?.message ?? "answered")
      )
  }
})

const realPause = Effect.promise(() => new Promise((resolve) => setTimeout(resolve, 5)))

/** Lets the test's clock run until the effect has ended. */
const meanwhile = <A, E>(effect: Effect.Effect<A, E>) =>
  Effect.raceFirst(effect, Effect.forever(Effect.andThen(realPause, TestClock.adjust("250 millis"))))

describe("a question on the session that anonymous callers share", () => {
  const refused = expect.stringContaining("cannot tell which call")
  const shared = Effect.gen(function* () {
    const upstream = yield* puppet
    const connect = yield* httpGatewayOf(upstream.mount({ timeout: "50 seconds" }))
    const shown: Array<string> = []
    const hold = Effect.fnUntraced(function* (who: string, waits = false) {
      const elicit = ({ message }: Wire.FormRequest) =>
        Effect.sync(() => (shown.push(`${who}: ${message}`), { action: "decline" as const }))
      const call = yield* Effect.forkChild((yield* connect({ elicit })).callTool(`hold_${who}`))
      return { call, id: yield* waits ? meanwhile(upstream.held) : upstream.held }
    })
    return { ...upstream, hold, shown }
  })
  const timed = (name: string, body: () => Generator<Effect.Effect<unknown, unknown, any>, void>) =>
    it.effect(name, () => Effect.provide(Effect.gen(body), quiet) as Effect.Effect<void>)

  timed("is refused when it may be a cancelled call's", function* () {
    const { ask, hold, shown } = yield* shared
    const ada = yield* hold("ada")
    yield* hold("bob", true)
    yield* Fiber.interrupt(ada.call)
    yield* meanwhile(Effect.sleep("6 seconds"))
    expect([yield* ask("Ada's secret?"), shown]).toEqual([refused, []])
  })

  timed("is refused when it may be a finished call's, and reaches a call that has long been alone", function* () {
    const { ask, finish, hold, shown } = yield* shared
    const ada = yield* hold("ada")
    yield* hold("bob", true)
    yield* TestClock.adjust("2 seconds")
    yield* finish(ada.id)
    yield* Fiber.join(ada.call)
    expect([yield* ask("Ada's secret?"), shown]).toEqual([refused, []])
    yield* TestClock.adjust("6 seconds")
    expect([yield* ask("Bob's own?"), shown]).toEqual(["answered", ["bob: Bob's own?"]])
  })

  timed("does not go to a new call while an older one could have asked it", function* () {
    const { ask, hold, shown } = yield* shared
    yield* hold("ada")
    yield* TestClock.adjust("2 seconds")
    yield* hold("bob")
    const asked = yield* Effect.forkChild(ask("Ada's secret?"))
    yield* Effect.andThen(realPause, TestClock.adjust("30 seconds"))
    expect([yield* meanwhile(Fiber.join(asked)), shown]).toEqual([refused, []])
  })

  timed("reaches a call that follows another and asks late, and then each of two such calls at once", function* () {
    const { ask, finish, hold, shown } = yield* shared
    const first = yield* hold("ada")
    yield* finish(first.id)
    yield* Fiber.join(first.call)
    const second = yield* hold("bob", true)
    yield* TestClock.adjust("3 seconds")
    expect(yield* ask("Late?")).toBe("answered")
    yield* finish(second.id)
    yield* meanwhile(Fiber.join(second.call))

    yield* hold("bob", true)
    const queued = yield* Effect.forkChild(hold("bob"))
    yield* meanwhile(Effect.sleep("3 seconds"))
    expect([queued.pollUnsafe(), yield* meanwhile(ask("Late again?"))]).toEqual([undefined, "answered"])
    expect(shown).toEqual(["bob: Late?", "bob: Late again?"])
  })

  timed("is not refused after an upstream's own error, but is after a call has timed out", function* () {
    const { ask, fail, hold } = yield* shared
    const ada = yield* hold("ada")
    yield* fail(ada.id)
    yield* Fiber.join(ada.call)
    const bob = yield* hold("bob", true)
    yield* TestClock.adjust("30 seconds")
    expect(yield* ask("Bob's own?")).toBe("answered")
    yield* hold("ada", true)
    yield* TestClock.adjust("25 seconds")
    expect((yield* Fiber.join(bob.call)).isError).toBe(true)
    expect(yield* ask("Bob's secret?")).toEqual(refused)
  })

  timed("is soon refused when each of the working calls may be waiting for one", function* () {
    const { ask, hold, shown } = yield* shared
    yield* hold("ada")
    yield* TestClock.adjust("2 seconds")
    yield* hold("bob")
    const both = Effect.all([ask("Ada's secret?"), ask("Bob's secret?")], { concurrency: 2 })
    expect([yield* meanwhile(Effect.timeout(both, "20 seconds")), shown]).toEqual([[refused, refused], []])
  })

  timed("goes to a new call once the older ones have ended without an answer", function* () {
    const { ask, finish, hold, shown } = yield* shared
    const ada = yield* hold("ada")
    yield* TestClock.adjust("2 seconds")
    yield* hold("bob")
    const asked = yield* Effect.forkChild(ask("Bob's own?"))
    yield* realPause
    yield* TestClock.adjust("10 seconds")
    yield* finish(ada.id)
    expect([yield* meanwhile(Fiber.join(asked)), shown]).toEqual(["answered", ["bob: Bob's own?"]])
  })
})

const count = (client: Client["Service"]) =>
  Effect.map(client.callTool("count"), ({ content, isError }) => (isError ? "error: " : "") + Content.textOf(content))

for (const [kind, gateway] of [
  ["sessions", (features: any) => Effect.map(gatewayOf(features), (connect) => () => connect(handshake))],
  [
    "subjects",
    (features: any) =>
      Effect.map(httpGatewayOf(features, true), (connect) => (who: string) => connect({ revision: stateless }, who))
  ]
] as const) {
  test(`${kind} hear only of changes in their own upstream session`, function* () {
    const { mount, sessions } = yield* puppet
    const connect = yield* gateway(mount())
    const listen = Effect.fnUntraced(function* (who: string) {
      const client = yield* connect(who)
      const changes = yield* client.subscribe({ lists: ["tools"], resources: ["note://a", "note://b"] })
      const queue = yield* Stream.toQueue(changes, { capacity: 16 })
      return { client, session: sessions.at(-1)!, next: Queue.take(queue) }
    })
    const [ada, bob] = [yield* listen("ada"), yield* listen("bob")]
    const updated = (uri: string) => ({ method: "notifications/resources/updated", params: { uri } })

    ada.session.send(updated("note://a"))
    expect(yield* ada.next).toEqual({ _tag: "ResourceUpdated", uri: "note://a" })
    ada.session.tools = ["count", "adas_own"]
    ada.session.send({ method: "notifications/tools/list_changed" })
    expect(yield* ada.next).toEqual({ _tag: "ListChanged", list: "tools" })
    expect((yield* ada.client.list("tools")).map(({ name }) => name)).toEqual(["adas_own", "count"])

    bob.session.send(updated("note://b"))
    expect(yield* bob.next).toEqual({ _tag: "ResourceUpdated", uri: "note://b" })
  })

  test(`${kind} are told once that their upstream session has lost its state`, function* () {
    const { mount, sessions } = yield* puppet
    const connect = yield* gateway(mount({ maxConnections: 1 }))
    const [ada, bob] = [yield* connect("ada"), yield* connect("bob")]
    const lost = expect.stringMatching(/^error: .*session.*state is lost.*did not run/)
    expect(yield* Effect.forEach([ada, ada, bob, ada, ada, ada], count)).toEqual(["1", "2", "1", lost, "1", "2"])
    sessions.at(-1)!.close()
    expect(yield* Effect.forEach([ada, ada], count)).toEqual([lost, "1"])
  })
}

it.effect("an idle upstream session is kept", () =>
  Effect.gen(function* () {
    const client = yield* (yield* gatewayOf((yield* puppet).mount()))(handshake)
    yield* count(client)
    yield* TestClock.adjust("3 hours")
    expect(yield* count(client)).toBe("2")
  })
)

/** A handshake-era server on HTTP, which counts calls. */
const remote = Effect.fnUntraced(function* (hasSessions: boolean) {
  const state = { sessions: 0, ended: 0, calls: 0 }
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end()
    const { id, method } = (await json(request)) as { id?: number; method: string }
    const session = Number(request.headers["mcp-session-id"] ?? ++state.sessions)
    if (session === state.ended || id === undefined) return void response.writeHead(id === undefined ? 202 : 404).end()
    const result =
      method === "initialize"
        ? { protocolVersion: handshake, capabilities: { tools: {} }, serverInfo: { name: "old", version: "1" } }
        : { ...toolsNamed("count").result, content: method === "tools/call" ? [Content.text(`${++state.calls}`)] : [] }
    response.writeHead(200, { "content-type": "application/json", ...(hasSessions && { "mcp-session-id": session }) })
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result }))
  })
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
  yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
  const transport = Http.client(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)
  const mount = Layer.provide(Gateway.layer({ name: "old", revision: handshake, maxConnections: 1 }), transport)
  return { mount, state }
})

test("nobody is told of a loss by an HTTP upstream that keeps no sessions", function* () {
  const connect = yield* gatewayOf((yield* remote(false)).mount)
  const [ada, bob] = [yield* connect(handshake), yield* connect(handshake)]
  expect(yield* Effect.forEach([ada, bob, ada, bob], count)).toEqual(["1", "2", "3", "4"])
})

test("a call is not repeated in a new session when an HTTP upstream has ended the old one", function* () {
  const { mount, state } = yield* remote(true)
  const client = yield* (yield* gatewayOf(mount))(handshake)
  expect(yield* count(client)).toBe("1")
  state.ended = state.sessions
  expect([yield* count(client), yield* count(client)]).toEqual([expect.stringMatching(/^error: .*session.* lost/), "2"])
})
