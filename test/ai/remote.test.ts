import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Schema, Stream } from "effect"
import { Chat, LanguageModel, Prompt, Tool as AiTool, Toolkit } from "effect/ai"
import { Client, Content, Process, Tool, ToolError } from "mcp-effect"
import { Ai } from "mcp-effect/ai"
import { ToolSearch } from "mcp-effect/search"
import { z } from "zod"
import { memory, serveOn } from "../support/pairs.ts"
import { scripted, type Turn } from "./model.ts"

class UnknownCity extends Schema.TaggedError<UnknownCity>()("UnknownCity", { city: Schema.String }) {}

const Weather = Tool.make("get_weather", {
  description: "Forecast for a city.",
  input: { city: Schema.String, day: Schema.Date },
  success: Schema.Struct({ day: Schema.Date, degrees: Schema.Number }),
  failure: UnknownCity,
  annotations: { readOnlyHint: true }
})
const Photo = Tool.make("photo")
const Double = Tool.make("double", { input: z.object({ n: z.number() }), success: Schema.Number })
const Broken = Tool.make("broken")
const Stuck = Tool.make("stuck")
const Guarded = Tool.make("a.b", { success: Schema.String })
const day = "2027-01-01T00:00:00.000Z"

const setUp = Effect.gen(function* () {
  const ran: Array<string> = []
  const features = Layer.mergeAll(
    Weather.toLayer(({ city, day }) =>
      city === "Oslo" ? Effect.succeed({ day, degrees: -3 }) : Effect.fail(new UnknownCity({ city }))
    ),
    Photo.toLayer(() =>
      Effect.succeed([
        "A fjord",
        Content.image(Uint8Array.of(1, 2, 3), "image/png"),
        Content.link({ uri: "file:///a", name: "a" })
      ])
    ),
    Double.toLayer(({ n }) => Effect.succeed(n * 2)),
    Broken.toLayer(() => Effect.fail(new ToolError({ message: "Out of film" }))),
    Stuck.toLayer(() => Effect.never),
    Tool.make("a_b", { success: Schema.String }).toLayer(() => Effect.succeed("underscore")),
    Guarded.toLayer(() => Effect.sync(() => (ran.push("a.b"), "dot")))
  )
  const client = yield* (yield* Effect.provide(serveOn(memory, undefined, features), Logger.layer([]))).connect()
  return { ran, withClient: Effect.provideService(Client, client) }
})

const resultsOf = (toolkit: Toolkit.WithHandler<any>, calls: Turn) =>
  LanguageModel.generateText({ prompt: "Go", toolkit }).pipe(
    Effect.map(({ toolResults }) => toolResults.toSorted((a: any, b: any) => a.id.localeCompare(b.id)) as Array<any>),
    Effect.provide(scripted(calls).layer)
  ) as Effect.Effect<Array<any>, unknown>

describe("a Toolkit from shared definitions", () => {
  it.live("carries a conversation, with decoded results for the app and JSON for the model", () =>
    Effect.gen(function* () {
      const toolkit = yield* (yield* setUp).withClient(Ai.toolkit({ weather: Weather }))
      const model = scripted([{ name: "weather", params: { city: "Oslo", day } }], "Cold.")
      const chat = yield* Chat.empty
      const first = yield* Effect.provide(chat.generateText({ prompt: "Oslo?", toolkit }), model.layer)
      const second = yield* Effect.provide(chat.generateText({ prompt: [], toolkit }), model.layer)

      expect(first.toolResults[0]!.result).toEqual({ day: new Date(day), degrees: -3 })
      expect(second.text).toBe("Cold.")
      const [offered] = model.seen[0]!.tools
      expect([offered!.name, offered!.description]).toEqual(["weather", "Forecast for a city."])
      expect(AiTool.getJsonSchema(offered!)).toMatchObject({ required: ["city", "day"] })
      expect(model.seen[1]!.prompt.content.at(-1)).toMatchObject({
        role: "tool",
        content: [{ result: { day, degrees: -3 } }]
      })
    })
  )

  it.live("gives the model every kind of failure as a result", () =>
    Effect.gen(function* () {
      const definitions = { weather: Weather, broken: Broken, gone: Tool.make("gone") }
      const { withClient } = yield* setUp
      const toolkit = Ai.merge(
        yield* withClient(Ai.toolkit(definitions)),
        yield* withClient(Ai.toolkit({ stuck: Stuck }, { timeout: 1 }))
      )
      const results = yield* resultsOf(toolkit, [
        { name: "weather", params: { city: "Atlantis", day } },
        { name: "broken", params: {} },
        { name: "gone", params: {} },
        { name: "stuck", params: {} },
        { name: "weather", params: { city: 1 } }
      ])
      expect(results.map(({ isFailure }) => isFailure)).toEqual([true, true, true, true, true])
      expect(results[0].result).toEqual(new UnknownCity({ city: "Atlantis" }))
      expect(results.slice(1).map(({ encodedResult }) => encodedResult)).toMatchObject([
        { reason: "ToolError", message: "Out of film" },
        { reason: "ProtocolError", message: expect.stringContaining("did not run") },
        { reason: "TransportError", message: "The tool may or may not have run. The server did not answer in time." },
        { reason: { _tag: "ToolParameterValidationError" } }
      ])
    })
  )

  it.live("offers a tool with another library's schema, and one that returns content, while streaming", () =>
    Effect.gen(function* () {
      const toolkit = yield* (yield* setUp).withClient(Ai.toolkit({ double: Double, photo: Photo }))
      expect(AiTool.getJsonSchema(toolkit.tools.double)).toEqual(Double.listing().inputSchema)
      const model = scripted([
        { name: "double", params: { n: 21 } },
        { name: "photo", params: {} }
      ])
      const parts = yield* LanguageModel.streamText({ prompt: "Go", toolkit }).pipe(
        Stream.runCollect,
        Effect.provide(model.layer)
      )
      const resultOf = (name: string) => parts.find((part) => part.type === "tool-result" && part.name === name)
      expect(resultOf("double")).toMatchObject({ result: 42 })
      expect(resultOf("photo")).toMatchObject({ modelOutput: [{ type: "text" }, { type: "file" }, { type: "text" }] })
    })
  )
})

describe("a Toolkit from a server's list", () => {
  it.live("shows the model text and images, and a link only as text", () =>
    Effect.gen(function* () {
      const [photo] = yield* resultsOf(yield* (yield* setUp).withClient(Ai.discover()), [{ name: "photo", params: {} }])
      expect(Object.keys(photo.encodedResult)).toEqual(["content"])
      expect(photo.modelOutput).toMatchObject([
        { type: "text", text: "A fjord" },
        { type: "file", mediaType: "image/png", data: "AQID" },
        { type: "text", text: expect.stringContaining("file:///a") }
      ])
    })
  )

  it.live("lets the model mend its arguments", () =>
    Effect.gen(function* () {
      const calls = [{ n: "x" }, "21", { n: 21 }].map((params) => ({ name: "double", params }))
      const results = yield* resultsOf(yield* (yield* setUp).withClient(Ai.discover()), calls)
      expect(results).toMatchObject([
        { isFailure: true, result: { message: expect.stringContaining("n:") } },
        { isFailure: true, result: { message: expect.stringContaining("must be an object") } },
        { isFailure: false, result: { structuredContent: 42 } }
      ])
    })
  )

  it.live("gives tools distinct names that providers accept", () =>
    Effect.gen(function* () {
      const { withClient } = yield* setUp
      for (const prefix of ["x_", "x".repeat(70)]) {
        const toolkit = yield* withClient(Ai.discover({ prefix, filter: ({ name }) => name.startsWith("a") }))
        const names = Object.keys(toolkit.tools)
        expect(names).toEqual([expect.stringMatching(/^x[\w-]{1,63}$/), expect.stringMatching(/^x[\w-]{1,63}$/)])
        const results = yield* resultsOf(
          toolkit,
          names.map((name) => ({ name, params: {} }))
        )
        expect(results.map(({ result }) => result.content[0].text)).toEqual(["dot", "underscore"])
      }
    })
  )

  it.live("calls a tool that needs approval only after it is given", () =>
    Effect.gen(function* () {
      const { ran, withClient } = yield* setUp
      const toolkit = yield* withClient(Ai.discover({ needsApproval: ({ annotations }) => !annotations?.readOnlyHint }))
      expect(toolkit.tools.get_weather!.needsApproval).toBe(false)
      const model = scripted([{ name: Object.keys(toolkit.tools)[0]!, params: {} }], "Done.")
      const chat = yield* Chat.empty
      const { content } = yield* Effect.provide(chat.generateText({ prompt: "Go", toolkit }), model.layer)
      expect(ran).toEqual([])
      const { approvalId } = content.find((part) => part.type === "tool-approval-request")!
      const approval = Prompt.makeMessage("tool", {
        content: [Prompt.makePart("tool-approval-response", { approvalId, approved: true })]
      })
      yield* Effect.provide(chat.generateText({ prompt: [approval], toolkit }), model.layer)
      expect(ran).toEqual(["a.b"])
    })
  )

  it.live("applies approval and its filter to a tool behind a search", () =>
    Effect.gen(function* () {
      const ran: Array<string> = []
      const names = ["look", "erase", "secret"]
      const tools = names.map((name) =>
        Tool.make(name, { annotations: { destructiveHint: name === "erase" } }).toLayer(() =>
          Effect.sync(() => void ran.push(name))
        )
      )
      const features = Layer.mergeAll(Layer.empty, ...tools).pipe(ToolSearch.enable())
      const client = yield* (yield* serveOn(memory, undefined, features)).connect()
      const toolkit = yield* Ai.discover({
        needsApproval: ({ annotations }) => annotations?.destructiveHint === true,
        filter: ({ name }) => name !== "secret"
      }).pipe(Effect.provideService(Client, client))
      const { content } = yield* Effect.provide(
        LanguageModel.generateText({ prompt: "Go", toolkit }),
        scripted(names.map((name) => ({ name: "call_tool", params: { name } }))).layer
      )
      expect(ran).toEqual(["look"])
      expect(content.filter(({ type }) => type === "tool-approval-request")).toMatchObject([{ toolCallId: "call-1-1" }])
    })
  )

  it.live("joins local tools, and refuses a clash of names", () =>
    Effect.gen(function* () {
      const local = Toolkit.make(AiTool.make("now", { success: Schema.String }))
      const ready = yield* Effect.provide(local, local.toLayer({ now: () => Effect.succeed("noon") }))
      const remote = yield* (yield* setUp).withClient(Ai.discover())
      const results = yield* resultsOf(Ai.merge(ready, remote), [
        { name: "now", params: {} },
        { name: "double", params: { n: 1 } }
      ])
      expect(results).toMatchObject([{ result: "noon" }, { result: { structuredContent: 2 } }])
      expect(() => Ai.merge(remote, remote)).toThrow("Two toolkits have a tool named")
    })
  )

  it.live("drives the reference server", () =>
    Effect.gen(function* () {
      const [sum, image] = yield* resultsOf(yield* Ai.discover(), [
        { name: "get-sum", params: { a: 40, b: 2 } },
        { name: "get-tiny-image", params: {} }
      ])
      expect(sum.modelOutput[0].text).toContain("42")
      expect(image.modelOutput).toContainEqual(expect.objectContaining({ type: "file", mediaType: "image/png" }))
    }).pipe(
      Effect.provide(
        Layer.provide(
          Client.layer(),
          Process.layer("node node_modules/@modelcontextprotocol/server-everything/dist/index.js stdio")
        )
      )
    )
  )
})
