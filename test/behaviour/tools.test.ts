import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Option, Schema } from "effect"
import { Call, Content, Method, Tool, ToolError } from "mcp-effect"
import { z } from "zod"
import { captureLogs } from "../support/logs.ts"
import { forEachPair } from "../support/pairs.ts"

class UnknownCity extends Schema.TaggedError<UnknownCity>()("UnknownCity", { city: Schema.String, at: Schema.Date }) {}
class Forecast extends Schema.Class<Forecast>("Forecast")({
  degrees: Schema.Number,
  day: Schema.Date,
  note: Schema.optional(Schema.String)
}) {}

const day = new Date("2027-01-02T00:00:00Z")
const Weather = Tool.make("weather", { input: { city: Schema.String }, success: Forecast, failure: UnknownCity })
const weather = Weather.toLayer(({ city }) =>
  city === "Oslo"
    ? Effect.succeed(new Forecast({ degrees: 6, day, note: undefined }))
    : Effect.fail(new UnknownCity({ city, at: day }))
)
const Echo = Tool.make("echo", { input: { text: Schema.String }, success: Schema.String })
const echo = Echo.toLayer(({ text }) => Effect.succeed(text))

forEachPair(({ connect, revision, serve }) => {
  it.live("agrees on the revision, and declares only what is registered", () =>
    Effect.gen(function* () {
      const client = yield* (yield* serve(echo, { instructions: "Say things." })).connect()
      expect(client.server).toMatchObject({
        revision: revision.version,
        info: { name: "test" },
        instructions: "Say things."
      })
      expect(Object.keys(client.server.capabilities).sort()).toEqual(["logging", "tools"])
      expect(yield* client.list("prompts")).toEqual([])
      yield* client.ping
    })
  )

  it.live("returns a typed result, and a declared failure as that same error", () =>
    Effect.gen(function* () {
      const client = yield* connect(weather)
      expect(yield* client.call(Weather, { city: "Oslo" })).toStrictEqual(new Forecast({ degrees: 6, day }))
      const failure = yield* Effect.flip(client.call(Weather, { city: "Atlantis" }))
      expect(failure).toBeInstanceOf(UnknownCity)
      expect(failure).toMatchObject({ city: "Atlantis", at: day })

      const raw = yield* client.callTool("weather", { city: "Atlantis" })
      expect(raw.isError).toBe(true)
      expect(raw.structuredContent).toBeUndefined()
      expect(Content.textOf(raw.content)).toContain('UnknownCity: {"city":"Atlantis"')
    })
  )

  it.live("sends structured content only where the revision has room for it", () =>
    Effect.gen(function* () {
      const Digits = Tool.make("digits", { success: Schema.Array(Schema.Int) })
      const client = yield* connect(
        Layer.mergeAll(
          weather,
          echo,
          Digits.toLayer(() => Effect.succeed([1, 2]))
        )
      )
      const listed = (yield* client.list("tools")).filter((tool) => tool.outputSchema).map(({ name }) => name)
      expect(listed).toEqual({ nothing: [], object: ["weather"], any: ["digits", "weather"] }[revision.structured])
      expect((yield* client.callTool("digits")).structuredContent).toEqual(
        revision.structured === "any" ? [1, 2] : undefined
      )
      expect((yield* client.callTool("echo", { text: "x" })).structuredContent).toBeUndefined()
      expect(yield* client.call(Digits)).toEqual([1, 2])
    })
  )

  it.live("refuses bad arguments before the body runs, naming the field, what was expected and what came", () =>
    Effect.gen(function* () {
      let runs = 0
      const count = () => Effect.sync(() => `${++runs}`)
      const raw = {
        type: "object",
        properties: { n: { type: "integer" } },
        required: ["n"],
        additionalProperties: false
      } as const
      const client = yield* connect(
        Layer.mergeAll(
          Tool.make("effect", { input: { n: Schema.Int } }).toLayer(count),
          Tool.make("zod", { input: z.object({ n: z.int() }) }).toLayer(count),
          Tool.make("raw", { input: raw }).toLayer(count)
        )
      )
      const refusal = (name: string, args: Record<string, unknown>) =>
        revision.badArguments === "result"
          ? Effect.map(client.callTool(name, args), (result) => result.isError && Content.textOf(result.content))
          : Effect.map(
              Effect.flip(client.callTool(name, args)),
              ({ reason }) => reason._tag === "InvalidParams" && reason.message
            )
      for (const name of ["effect", "zod", "raw"]) {
        expect(yield* refusal(name, { n: "2" })).toMatch(/n: .*(number|integer)/)
        expect(yield* refusal(name, { n: 2, unit: "C" })).toContain("unit")
        expect(yield* refusal(name, {})).toMatch(/\bn\b/)
      }
      expect(yield* refusal("effect", { n: "2" })).toContain('n: Expected number, got "2"')
      expect(runs).toBe(0)
      for (const name of ["effect", "zod", "raw"]) yield* client.callTool(name, { n: 2 })
      expect(runs).toBe(3)
    })
  )

  it.live("answers an unknown tool with a protocol error", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip((yield* connect(echo)).call(Weather, { city: "Oslo" }))
      expect(error).toMatchObject({ _tag: "ProtocolError", reason: { _tag: "InvalidParams", code: -32602 } })
    })
  )

  it.live("reports a defect or a broken result as isError, with a reference and nothing of the cause", () => {
    const logs = captureLogs()
    return Effect.gen(function* () {
      const Broken = Tool.make("broken", {
        input: { how: Schema.String },
        success: Schema.Struct({ n: Schema.Number })
      })
      const client = yield* connect(
        Broken.toLayer(({ how }) => {
          if (how === "throw") throw new Error("password hunter2")
          if (how === "interrupt") return Effect.interrupt
          return how === "die" ? Effect.die("password hunter2") : Effect.succeed({ n: NaN })
        })
      )
      for (const how of ["throw", "die", "interrupt", "NaN"]) {
        const error = yield* Effect.flip(client.call(Broken, { how }))
        expect(error._tag).toBe("ToolError")
        expect(JSON.stringify(error)).not.toContain("hunter2")
        expect(logs.lines.at(-1)).toContain(/reference (\w+)/.exec(error.message)![1])
      }
      expect(logs.lines[0]).toContain("hunter2")
    }).pipe(Effect.provide(logs.layer))
  })

  it.live("passes a handler's ToolError on", () =>
    Effect.gen(function* () {
      const client = yield* connect(Echo.toLayer(() => Effect.fail(new ToolError({ message: "Try later" }))))
      expect(yield* Effect.flip(client.call(Echo, { text: "" }))).toMatchObject({
        _tag: "ToolError",
        message: "Try later"
      })
    })
  )

  it.live("carries every kind of content, in the forms that the revision has", () =>
    Effect.gen(function* () {
      const bytes = Uint8Array.of(1, 2, 3)
      const Mixed = Tool.make("mixed")
      const blocks = [
        "hi",
        Content.image(bytes, "image/png"),
        Content.audio(bytes, "audio/wav"),
        Content.link({ uri: "a://b", name: "b" }),
        Content.embed("a://c", bytes)
      ]
      const got = yield* (yield* connect(Mixed.toLayer(() => Effect.succeed(blocks)))).call(Mixed)
      const lacks = (type: "audio" | "resource_link") => revision.lacksContent.includes(type)
      expect(got.map(({ type }) => type)).toEqual([
        "text",
        "image",
        lacks("audio") ? "resource" : "audio",
        lacks("resource_link") ? "text" : "resource_link",
        "resource"
      ])
      expect(JSON.stringify(got[2])).toContain("AQID")
      expect(JSON.stringify(got[3])).toContain("a://b")
    })
  )

  it.live("carries 300 KiB and awkward text intact", () =>
    Effect.gen(function* () {
      const client = yield* connect(echo)
      for (const text of ["é北🌍".repeat(35_000), "a\r\n\ndata: x\n\nevent: y\u2028\0", ""])
        expect(yield* client.call(Echo, { text })).toBe(text)
    })
  )

  it.live("runs calls concurrently, and gives each client its own answers", () =>
    Effect.gen(function* () {
      const all = yield* Deferred.make<void>()
      let waiting = 0
      const server = yield* serve(
        Echo.toLayer(({ text }) =>
          Effect.as(++waiting === 12 ? Deferred.succeed(all, undefined) : Deferred.await(all), text)
        )
      )
      const clients = [yield* server.connect(), yield* server.connect()]
      const texts = Array.from({ length: 12 }, (_, index) => `${index}`)
      expect(
        yield* Effect.forEach(texts, (text, index) => clients[index % 2]!.call(Echo, { text }), {
          concurrency: "unbounded"
        })
      ).toEqual(texts)
    })
  )

  const hanging = Effect.gen(function* () {
    const [started, released] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
    const hang = Effect.acquireRelease(Deferred.succeed(started, undefined), () =>
      Deferred.succeed(released, undefined)
    )
    const client = yield* connect(
      Echo.toLayer(({ text }) => (text === "hang" ? Effect.andThen(hang, Effect.never) : Effect.succeed(text)))
    )
    return { client, started: Deferred.await(started), released: Deferred.await(released) }
  })

  it.live("interrupts the handler and runs its finalizers when the call is interrupted", () =>
    Effect.gen(function* () {
      const { client, released, started } = yield* hanging
      const call = yield* Effect.forkChild(client.call(Echo, { text: "hang" }))
      yield* started
      yield* Fiber.interrupt(call)
      yield* released
      expect(yield* client.call(Echo, { text: "still here" })).toBe("still here")
    })
  )

  it.live("times out with a TransportError", () =>
    Effect.gen(function* () {
      const { client } = yield* hanging
      const error = yield* Effect.flip(client.call(Echo, { text: "hang" }, { timeout: 20 }))
      expect(error).toMatchObject({ _tag: "TransportError", reason: { _tag: "Timeout" } })
    })
  )

  it.live("delivers a notification that is sent just before the client closes", () =>
    Effect.gen(function* () {
      const Bye = Method.notification("test/bye", { params: {} })
      const heard = yield* Deferred.make<void>()
      const served = yield* serve(Bye.toLayer(() => Effect.asVoid(Deferred.succeed(heard, undefined))))
      yield* Effect.scoped(Effect.flatMap(served.connect(), (client) => client.notify(Bye, {})))
      expect(Option.isSome(yield* Effect.timeoutOption(Deferred.await(heard), "10 seconds"))).toBe(true)
    })
  )

  it.live("delivers rising progress, in order, before the result", () =>
    Effect.gen(function* () {
      const steps = Effect.forEach([1, 2, 2, 1, NaN, 3], (step) => Call.progress(step, { total: 3 }))
      const client = yield* connect(Echo.toLayer(({ text }) => Effect.as(steps, text)))
      const seen: Array<unknown> = []
      const onProgress = (report: unknown) => Effect.map(Effect.yieldNow, () => void seen.push(report))
      expect(yield* client.call(Echo, { text: "done" }, { onProgress })).toBe("done")
      expect(seen).toMatchObject([1, 2, 3].map((progress) => ({ progress, total: 3 })))
      expect(yield* client.call(Echo, { text: "unfollowed" })).toBe("unfollowed")
    })
  )

  it.live("sends a handler's log messages at the level asked for, and never the app's own", () =>
    Effect.gen(function* () {
      const say = Effect.all([Call.log("debug", "fine"), Call.log("error", { code: 7 }), Effect.logError("private")])
      const server = yield* serve(Echo.toLayer(({ text }) => Effect.as(say, text)))
      const heard: Array<unknown> = []
      const client = yield* server.connect({
        logLevel: "warning",
        onLog: ({ data }) => Effect.sync(() => void heard.push(data))
      })
      yield* client.call(Echo, { text: "" })
      expect(heard).toEqual([{ code: 7 }])
    }).pipe(Effect.provide(captureLogs().layer))
  )
})
