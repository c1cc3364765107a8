// What one caller's upstream session says or loses concerns that caller alone.
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Queue, Stream } from "effect"
import { TestClock } from "effect/testing"
import { type Client, Content, Transport } from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import { Http } from "mcp-effect/http"
import { gatewayOf, handshake, httpGatewayOf, stateless, test, toolsNamed } from "./support.ts"

/** A handshake-era server that the test speaks for. Its tool counts the calls of its session. */
const puppet = Effect.sync(() => {
  const sessions: Array<{ tools: Array<string>; send: (message: object) => void; close: () => void }> = []
  const transport = Transport.client((accept) =>
    Effect.sync(() => {
      let calls = 0
      const send = (message: object) => void receiver.receive(JSON.stringify({ jsonrpc: "2.0", ...message }))
      const session = { tools: ["count"], send, close: () => receiver.close() }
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
            const { id, method } = JSON.parse(frame)
            if (id !== undefined) queueMicrotask(() => send({ id, result: results[method]?.() ?? {} }))
          })
      })
    })
  )
  return {
    sessions,
    mount: (options?: Partial<Gateway.Options>) =>
      Layer.provide(Gateway.layer({ name: "puppet", revision: handshake, ...options }), transport)
  }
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

test("calls that are sent together are all told of a loss", function* () {
  const connect = yield* gatewayOf((yield* puppet).mount({ maxConnections: 1 }))
  const [ada, bob] = [yield* connect(handshake), yield* connect(handshake)]
  yield* Effect.forEach([ada, bob], count)
  const lost = expect.stringContaining("state is lost")
  expect(yield* Effect.forEach([ada, ada, ada], count, { concurrency: 3 })).toEqual([lost, lost, lost])
  expect(yield* count(ada)).toBe("1")
})

test("a session that has made no call is not listed the tools of those without a session", function* () {
  const { mount, sessions } = yield* puppet
  const connect = yield* httpGatewayOf(mount())
  const shared = yield* connect({ revision: stateless })
  yield* count(shared)
  const changes = yield* Stream.toQueue(yield* shared.subscribe({ lists: ["tools"] }), { capacity: 16 })
  sessions.at(-1)!.tools = ["count", "shared_only"]
  sessions.at(-1)!.send({ method: "notifications/tools/list_changed" })
  yield* Queue.take(changes)
  const names = (client: Client["Service"]) => Effect.map(client.list("tools"), (all) => all.map(({ name }) => name))
  expect(yield* names(shared)).toEqual(["count", "shared_only"])
  expect(yield* names(yield* connect({ revision: handshake }))).toEqual(["count"])
})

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
