import { beforeAll, describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Schedule, Schema, Stream } from "effect"
import { TestClock } from "effect/testing"
import { Call, Client, type ClientOptions, Content, Input, Tool } from "mcp-effect"
import { captureLogs } from "../support/logs.ts"
import { memory, serveOn } from "../support/pairs.ts"
import { scripted } from "../support/wire.ts"

// Under a test clock, connecting must not have to wait for the client's code to load.
beforeAll(() => Effect.runPromise(Effect.scoped(Effect.asVoid(connect(scripted({}))))))

const connect = (server: ReturnType<typeof scripted>, options?: ClientOptions) =>
  Effect.provide(Client.make(options), [server.layer, captureLogs().layer])
const text = (value: string) => ({ content: [{ type: "text", text: value }] })
const tool = (name: string, more?: object) => ({ name, inputSchema: { type: "object" }, ...more })
const errorWith =
  (error: object) =>
  (_: unknown, { id, send }: any) =>
    send({ jsonrpc: "2.0", id, error: { message: "No", ...error } })
const discovered = { supportedVersions: ["2026-07-28"], capabilities: {} }

describe("finding the era", () => {
  for (const code of [-32601, -32602, -32600, -32000, 0]) {
    it.live(`error ${code} to the probe leads to initialize`, () =>
      Effect.gen(function* () {
        const server = scripted({ "server/discover": errorWith({ code }) })
        expect((yield* connect(server)).server.revision).toBe("2025-11-25")
        expect(server.methods()).toEqual(["server/discover", "initialize", "notifications/initialized"])
      })
    )
  }

  it.effect("so does silence", () =>
    Effect.gen(function* () {
      const connecting = yield* Effect.forkChild(connect(scripted({ "server/discover": () => undefined })))
      yield* TestClock.adjust("2 seconds")
      expect((yield* Fiber.join(connecting)).server.revision).toBe("2025-11-25")
    })
  )

  it.effect("a stateless server that is slow to start is not taken for an old one", () =>
    Effect.gen(function* () {
      let answerProbe: (() => void) | undefined
      const server = scripted({
        "server/discover": (_, { id, send }) =>
          answerProbe ? discovered : void (answerProbe = () => send({ jsonrpc: "2.0", id, result: discovered })),
        initialize: ({ protocolVersion }) => (answerProbe!(), { protocolVersion, capabilities: {} })
      })
      const connecting = yield* Effect.forkChild(connect(server))
      yield* TestClock.adjust("2 seconds")
      expect((yield* Fiber.join(connecting)).server.revision).toBe("2026-07-28")
    })
  )

  it.live("a server that exits on the probe is started again", () =>
    Effect.gen(function* () {
      expect((yield* connect(scripted({ "server/discover": (_, { close }) => close() }))).server.revision).toBe(
        "2025-11-25"
      )
    })
  )

  it.live("the versions that a server names are chosen from, and a pinned client takes no other", () =>
    Effect.gen(function* () {
      const server = yield* serveOn(
        memory,
        undefined,
        Tool.make("t").toLayer(() => Effect.void),
        { revisions: ["2025-03-26", "2024-11-05"] }
      )
      expect((yield* server.connect()).server.revision).toBe("2025-03-26")
      for (const revision of ["2025-06-18", "2026-07-28"] as const) {
        expect(yield* Effect.flip(server.connect({ revision }))).toMatchObject({
          reason: { _tag: "UnsupportedVersion", message: expect.stringContaining("2025-03-26") }
        })
      }
    })
  )
})

describe("reading a server's answers", () => {
  it.live("notifications, junk and other ids ahead of the response do not take its place", () =>
    Effect.gen(function* () {
      const server = scripted({
        "tools/call": (_, { id, send }) => {
          send({ jsonrpc: "2.0", method: "notifications/message", params: { level: "info", data: "first" } })
          send("Listening...")
          send({ level: "info", id, msg: "a JSON log line" })
          send({ jsonrpc: "2.0", id: id + 100, result: text("stray") })
          send({ jsonrpc: "2.0", id, result: text("right") })
          send({ jsonrpc: "2.0", method: "notifications/progress", params: { progressToken: id, progress: 1 } })
        }
      })
      const client = yield* connect(server)
      for (const _ of [1, 2])
        expect(yield* client.callTool("t", {}, { onProgress: () => Effect.die("late") })).toEqual(text("right"))
      expect(server.seen.filter((message) => message.error)).toEqual([])
    })
  )

  it.live("null reads as absent, and unknown keys and blocks are kept", () =>
    Effect.gen(function* () {
      const hologram = { type: "hologram", depth: 3 }
      const client = yield* connect(
        scripted({
          "tools/list": () => ({
            tools: [tool("t", { annotations: null, description: null, vendor: null })],
            nextCursor: null,
            _meta: null
          }),
          "tools/call": () => ({
            content: [{ type: "text", text: "a", annotations: null }, hologram],
            isError: null,
            extra: 1
          })
        })
      )
      expect(yield* client.list("tools")).toEqual([tool("t", { vendor: null })])
      expect(yield* client.callTool("t")).toEqual({ content: [{ type: "text", text: "a" }, hologram], extra: 1 })
    })
  )

  it.live("a fault in what only describes or decorates costs nothing else", () =>
    Effect.gen(function* () {
      const client = yield* connect(
        scripted({
          initialize: ({ protocolVersion }) => ({
            protocolVersion,
            capabilities: { tools: [], logging: [] },
            serverInfo: { name: "php", version: "1", icons: [{ src: "a", sizes: "48x48" }] }
          }),
          "logging/setLevel": () => null,
          ping: () => [],
          "tools/call": () => ({
            _meta: [],
            content: ["a", "b"].map((value) => ({ ...Content.text(value), annotations: { audience: ["system"] } }))
          })
        }),
        { logLevel: "info" }
      )
      expect(client.server).toMatchObject({ info: { name: "php" }, capabilities: { tools: {}, logging: {} } })
      yield* client.ping
      expect((yield* client.callTool("t")).content).toEqual([Content.text("a"), Content.text("b")])
    })
  )

  it.live("a typed call reads a wrapped scalar, and never takes a picture for an empty text", () =>
    Effect.gen(function* () {
      const results: Record<string, unknown> = {
        wrapped: { ...text("5"), structuredContent: { result: 5 } },
        picture: { content: [Content.image(Uint8Array.of(1), "image/png")] },
        flagged: { ...text(""), isError: "true" },
        none: null
      }
      const client = yield* connect(scripted({ "tools/call": ({ name }) => results[name] }))
      expect(yield* client.call(Tool.make("wrapped", { success: Schema.Number }))).toBe(5)
      expect(yield* client.call(Tool.make("wrapped", { success: Schema.Struct({}) }))).toBeTypeOf("object")
      for (const name of ["picture", "flagged", "none"]) {
        expect(yield* Effect.flip(client.call(Tool.make(name, { success: Schema.String })))).toMatchObject({
          reason: { _tag: "Unreadable" }
        })
      }
    })
  )

  it.live("a result without content is read as having none", () =>
    Effect.gen(function* () {
      const client = yield* connect(scripted({ "tools/call": () => ({ structuredContent: { n: 1 } }) }))
      expect(yield* client.call(Tool.make("t", { success: Schema.Struct({ n: Schema.Int }) }))).toEqual({ n: 1 })
    })
  )

  it.live("a result that breaks the protocol or its schema is unreadable, never a success", () =>
    Effect.gen(function* () {
      const results: Record<string, unknown> = {
        block: { content: [{ type: "text" }] },
        scalar: 5,
        typed: { ...text("{}"), structuredContent: { n: "1" } },
        odd: { resultType: "odd" }
      }
      const client = yield* connect(scripted({ "tools/call": ({ name }) => results[name] }))
      for (const name of Object.keys(results)) {
        expect(
          yield* Effect.flip(client.call(Tool.make(name, { success: Schema.Struct({ n: Schema.Int }) })))
        ).toMatchObject({ reason: { _tag: "Unreadable" } })
      }
    })
  )

  it.live("a bad tool hides no other, and a listed output schema is checked, but not on errors", () =>
    Effect.gen(function* () {
      const outputSchema = { $schema: "http://json-schema.org/draft-07/schema#", type: "object", required: ["n"] }
      const tools = [
        { name: 5 },
        tool("checked", { outputSchema }),
        tool("remote", { outputSchema: { $ref: "https://schemas.example/x" } })
      ]
      const client = yield* connect(
        scripted({ "tools/list": () => ({ tools }), "tools/call": (params) => ({ ...text(""), ...params.arguments }) })
      )
      expect((yield* Effect.provide(client.list("tools"), captureLogs().layer)).map(({ name }) => name)).toEqual([
        "checked",
        "remote"
      ])
      yield* client.callTool("checked", { structuredContent: { n: 1 } })
      yield* client.callTool("checked", { structuredContent: {}, isError: true })
      yield* client.callTool("remote", { structuredContent: {} })
      const wrong = Effect.provide(client.callTool("checked", { structuredContent: {} }), captureLogs().layer)
      expect((yield* Effect.flip(wrong)).reason._tag).toBe("Unreadable")
    })
  )

  it.live("an empty cursor is followed, and a repeated one is not", () =>
    Effect.gen(function* () {
      const client = yield* connect(
        scripted({
          "tools/list": ({ cursor }) => ({ tools: [tool(cursor === undefined ? "a" : "b")], nextCursor: "" })
        })
      )
      expect((yield* client.list("tools")).map(({ name }) => name)).toEqual(["a", "b"])
    })
  )

  it.live("a URL that is not http or https never reaches the handler", () =>
    Effect.gen(function* () {
      const client = yield* connect(scripted({}), { visit: () => Effect.die("opened") })
      const params = { mode: "url", message: "", url: "file:///etc/passwd" }
      expect((yield* Effect.flip(client.answer({ q: { method: "elicitation/create", params } }))).message).toContain(
        "http or https"
      )
    })
  )
})

describe("timeouts", () => {
  const Slow = Tool.make("slow", { input: { steps: Schema.Int } })
  const slow = Slow.toLayer(({ steps }) =>
    Effect.forEach(Array.from({ length: steps }), (_, step) => Effect.delay(Call.progress(step), "40 seconds"), {
      discard: true
    })
  )
  const outcome = <A, E extends { message: string }>(call: Effect.Effect<A, E>) =>
    Effect.gen(function* () {
      const fiber = yield* Effect.forkChild(
        Effect.match(call, { onSuccess: () => "done", onFailure: ({ message }) => message })
      )
      while (fiber.pollUnsafe() === undefined)
        yield* Effect.andThen(Effect.repeat(Effect.yieldNow, { times: 20 }), TestClock.adjust("5 seconds"))
      return yield* Fiber.join(fiber)
    })

  it.effect("progress extends one only when asked to, and only up to the ceiling", () =>
    Effect.gen(function* () {
      const client = yield* (yield* serveOn(memory, undefined, slow)).connect()
      expect(yield* outcome(client.call(Slow, { steps: 3 }, { onProgress: () => Effect.void }))).toBe(
        "No answer to tools/call within 1m"
      )
      expect(yield* outcome(client.call(Slow, { steps: 3 }, { maxTimeout: "3 minutes" }))).toBe("done")
      expect(yield* outcome(client.call(Slow, { steps: 9 }, { maxTimeout: "3 minutes" }))).toBe(
        "No answer to tools/call within 3m"
      )
    })
  )

  it.effect("one that passes cancels the call", () =>
    Effect.gen(function* () {
      const server = scripted({ "tools/call": () => undefined })
      yield* outcome((yield* connect(server)).callTool("t"))
      expect(server.seen.at(-1)).toMatchObject({
        method: "notifications/cancelled",
        params: { requestId: server.seen.at(-2).id }
      })
    })
  )

  it.effect("the time that the user takes over a question does not count", () =>
    Effect.gen(function* () {
      const Ask = Tool.make("ask")
      const server = yield* serveOn(
        memory,
        "2025-11-25",
        Ask.toLayer({
          ask: () => Input.elicit("sure", { message: "", schema: {} }),
          run: () => Effect.sleep("30 seconds")
        })
      )
      const client = yield* server.connect({
        elicit: () => Effect.delay(Effect.succeed({ action: "decline" }), "5 minutes")
      })
      expect(yield* outcome(client.call(Ask))).toBe("done")
      expect(yield* outcome(client.call(Ask, {}, { maxTimeout: "2 minutes" }))).toBe(
        "No answer to tools/call within 2m"
      )
    })
  )
})

describe("a dropped link", () => {
  it.live("fails the pending call and all later ones", () =>
    Effect.gen(function* () {
      const client = yield* connect(scripted({ "tools/call": (_, { close }) => close() }))
      for (const _ of [1, 2]) expect((yield* Effect.flip(client.callTool("t"))).reason._tag).toBe("Closed")
      expect((yield* client.ended).reason._tag).toBe("Closed")
    })
  )

  it.live("with a schedule, is opened again: the call is not repeated, and subscriptions go on", () =>
    Effect.gen(function* () {
      const again = yield* Deferred.make<void>()
      let subscriptions = 0
      const server = scripted(
        {
          "tools/call": ({ name }, { close }) => (name === "drop" ? close() : text("back")),
          "resources/subscribe": () => (++subscriptions === 2 && Deferred.doneUnsafe(again, Effect.void), {})
        },
        { reconnect: Schedule.spaced(1) }
      )
      const client = yield* connect(server)
      const changes = yield* client.subscribe({ resources: ["a://b"] })
      expect((yield* Effect.flip(client.callTool("drop"))).reason._tag).toBe("Closed")
      expect(yield* client.callTool("t")).toEqual(text("back"))
      yield* Deferred.await(again)
      expect(yield* Stream.runCollect(Stream.take(changes, 1))).toEqual([{ _tag: "ResourceUpdated", uri: "a://b" }])
      expect(server.methods().filter((method) => method === "initialize" || method === "tools/call")).toEqual([
        "initialize",
        "tools/call",
        "initialize",
        "tools/call"
      ])
    })
  )
})
