import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Layer, Schema } from "effect"
import { Call, Resource, Session, Tool } from "mcp-effect"
import { captureLogs } from "../support/logs.ts"
import { envelope, rawClient, rpc } from "../support/wire.ts"

const features = Layer.mergeAll(
  Tool.make("echo", { input: { text: Schema.String } }).toLayer(({ text }) => Effect.as(Call.progress(1), text)),
  Tool.make("anything", { input: { value: Schema.optional(Schema.Array(Schema.Json)) } }).toLayer(() =>
    Effect.succeed("ran")
  ),
  Resource.make("a://b", { name: "b" }).toLayer(() => Effect.succeed(""))
)
const echo = (id: unknown, text = "hi") => rpc(id, "tools/call", { name: "echo", arguments: { text } })
const session = (version = "2025-11-25", link?: { maxFrameBytes: number }) =>
  Effect.tap(rawClient({ features }, link), (peer) => peer.initialize(version))

describe("ids", () => {
  for (const id of ["0", "-1", '"1"', '""', '"req-a1"', "1800000000000", "9007199254740993", "-9007199254740993123"]) {
    it.live(`${id} returns byte for byte, in results, errors and progress`, () =>
      Effect.gen(function* () {
        const peer = yield* session()
        yield* peer.send(
          `{"method":"tools/call","params":{"name":"echo","arguments":{"text":"\\"id\\":12345678901234567890,"},"_meta":{"progressToken":${id}}},"jsonrpc":"2.0","id":${id}}`
        )
        expect(yield* peer.nextText).toContain(`"progressToken":${id},`)
        expect(yield* peer.nextText).toBe(
          `{"jsonrpc":"2.0","id":${id},"result":{"content":[{"type":"text","text":"\\"id\\":12345678901234567890,"}]}}`
        )
        yield* peer.send(`{"jsonrpc":"2.0","id":${id},"method":"nothing"}`)
        expect(yield* peer.nextText).toContain(`"id":${id},"error"`)
      })
    )
  }

  for (const [id, neighbour] of [
    ["0", '"0"'],
    ["9007199254740993", "9007199254740992"]
  ]) {
    it.live(`cancelling ${id} stops it, sends nothing for it, and leaves ${neighbour} alone`, () =>
      Effect.gen(function* () {
        const go = yield* Deferred.make<void>()
        const peer = yield* rawClient({ features: Tool.make("wait").toLayer(() => Deferred.await(go)) })
        yield* peer.initialize("2025-11-25")
        for (const each of [neighbour, id])
          yield* peer.send(`{"jsonrpc":"2.0","id":${each},"method":"tools/call","params":{"name":"wait"}}`)
        yield* peer.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":${id}}}`)
        yield* peer.ask(rpc("a", "ping"))
        yield* Deferred.succeed(go, undefined)
        expect(yield* peer.nextText).toContain(`"id":${neighbour},`)
        expect((yield* peer.ask(rpc("b", "ping"))).id).toBe("b")
      })
    )
  }
})

describe("a bad frame draws its error, and the connection lives on", () => {
  const deep = "[".repeat(100_000) + "]".repeat(100_000)
  const cases: Array<[string, unknown, number, unknown]> = [
    ["text that is not JSON", "{oops", -32700, undefined],
    ["a number", "42", -32600, undefined],
    ["an empty batch", "[]", -32600, undefined],
    ["a batch where there are none", [echo(1)], -32600, undefined],
    ["no jsonrpc member", { id: 7, method: "ping" }, -32600, 7],
    ["a null id", rpc(null, "ping"), -32600, undefined],
    ["params that are a list", rpc(7, "ping", [1]), -32600, 7],
    ["a name that is a number", rpc(7, "tools/call", { name: 1 }), -32602, 7],
    ["a method of the other era", rpc(7, "server/discover"), -32601, 7],
    ["a removed method", rpc(7, "ping", { _meta: envelope() }), -32601, 7],
    ["a notification's name", rpc(7, "notifications/initialized"), -32601, 7],
    [
      "an envelope without capabilities",
      rpc(7, "tools/list", { _meta: { "io.modelcontextprotocol/protocolVersion": "2026-07-28" } }),
      -32602,
      7
    ],
    [
      "absurd nesting",
      `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"anything","arguments":{"value":${deep}}}}`,
      -32600,
      7
    ],
    [
      "too many bytes, with the id last",
      { method: "ping", params: { id: 1, pad: "北".repeat(100_000) }, jsonrpc: "2.0", id: "z" },
      -32600,
      "z"
    ]
  ]
  for (const [name, frame, code, id] of cases) {
    it.live(name, () =>
      Effect.gen(function* () {
        const peer = yield* session("2025-11-25", { maxFrameBytes: 250_000 })
        const reply = yield* peer.ask(frame)
        expect([reply.error.code, reply.id]).toEqual([code, id])
        expect(JSON.stringify(reply).length).toBeLessThan(600)
        expect((yield* peer.ask(echo(1))).result.content[0].text).toBe("hi")
      })
    )
  }
})

it.live("brackets inside strings are not nesting", () =>
  Effect.gen(function* () {
    const text = '\\"[{'.repeat(2000)
    expect((yield* (yield* session()).ask(echo(1, text))).result.content[0].text).toBe(text)
  })
)

it.live("never answers a notification or a response, however broken", () =>
  Effect.gen(function* () {
    const peer = yield* session()
    yield* peer.send(rpc(undefined, "unknown"))
    yield* peer.send(rpc(undefined, "tools/call", { name: "echo" }))
    yield* peer.send(rpc(undefined, "notifications/cancelled", { requestId: {} }))
    yield* peer.send(rpc(undefined, "notifications/initialized", [1]))
    yield* peer.send({ jsonrpc: "2.0", id: 1, result: 5 })
    yield* peer.send({ jsonrpc: "2.0", id: null, error: { code: -32700, message: "Parse error" } })
    expect((yield* peer.ask(rpc("last", "ping"))).id).toBe("last")
  }).pipe(Effect.provide(captureLogs().layer))
)

it.live("serves a batch in the one revision that has them, and writes an unreadable id as that revision does", () =>
  Effect.gen(function* () {
    const peer = yield* session("2025-03-26")
    const replies = yield* peer.ask([echo(1), rpc(undefined, "notifications/initialized"), 5])
    expect(replies).toMatchObject([
      { id: 1, result: {} },
      { id: null, error: { code: -32600 } }
    ])
  })
)

it.live("reads absent and null arguments as none", () =>
  Effect.gen(function* () {
    const peer = yield* session()
    for (const params of [{}, { arguments: [] }, { arguments: null }, { arguments: null, _meta: null }]) {
      expect((yield* peer.ask(rpc(1, "tools/call", { name: "anything", ...params }))).result.content[0].text).toBe(
        "ran"
      )
      expect((yield* peer.ask(rpc(1, "tools/call", { name: "echo", ...params }))).result.content[0].text).toContain(
        "text: Expected string, got nothing"
      )
    }
  })
)

it.live("adds the fields that the stateless era requires, and only there", () =>
  Effect.gen(function* () {
    const peer = yield* session()
    const stamps = {
      resultType: "complete",
      ttlMs: 0,
      cacheScope: "private",
      _meta: { "io.modelcontextprotocol/serverInfo": { name: "test" } }
    }
    for (const method of [
      "server/discover",
      "tools/list",
      "resources/list",
      "resources/templates/list",
      "resources/read"
    ]) {
      expect((yield* peer.ask(rpc(1, method, { uri: "a://b", _meta: envelope() }))).result).toMatchObject(stamps)
    }
    expect(Object.keys((yield* peer.ask(rpc(1, "tools/list"))).result)).toEqual(["tools"])
  })
)

it.live("says what is missing when a request has neither a handshake nor an envelope", () =>
  Effect.gen(function* () {
    const peer = yield* rawClient({ features })
    expect((yield* peer.ask(rpc(1, "ping"))).result).toEqual({})
    expect((yield* peer.ask(echo(2))).error).toMatchObject({
      code: -32602,
      message: expect.stringContaining("send initialize first")
    })
  })
)

it.live("refuses calls past the limit in flight, while cancellations still get through", () =>
  Effect.gen(function* () {
    const peer = yield* rawClient({ features: Tool.make("wait").toLayer(() => Effect.never) })
    yield* peer.initialize("2025-11-25")
    for (const id of [1, 2]) yield* peer.send(rpc(id, "tools/call", { name: "wait" }))
    expect(yield* peer.ask(rpc(3, "tools/call", { name: "wait" }))).toMatchObject({ id: 3, error: { code: -31503 } })
    yield* peer.send(rpc(undefined, "notifications/cancelled", { requestId: 1 }))
    expect(yield* peer.ask(rpc(4, "ping"))).toMatchObject({ id: 4, result: {} })
  }).pipe(Effect.provide(Session.layer({ maxInFlight: 2 })))
)

it.live("ends a subscription gracefully when the input ends", () =>
  Effect.gen(function* () {
    const peer = yield* rawClient({ features })
    const meta = { "io.modelcontextprotocol/subscriptionId": "s" }
    const ack = yield* peer.ask(
      rpc("s", "subscriptions/listen", {
        notifications: { toolsListChanged: true, promptsListChanged: true },
        _meta: envelope()
      })
    )
    expect(ack.params).toEqual({ notifications: { toolsListChanged: true }, _meta: meta })
    yield* peer.end
    expect(yield* peer.next).toMatchObject({ id: "s", result: { _meta: meta } })
  })
)
