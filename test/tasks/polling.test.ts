// Our client against a server of another make: it pushes nothing, and gives a script of answers to tasks/get.
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Call, Method, ProtocolError, Tool, type Wire } from "mcp-effect"
import { Tasks } from "mcp-effect/tasks"
import { memory, serveOn } from "../support/pairs.ts"

const Job = Tool.make("job", { success: Schema.String })
const common = {
  taskId: "t",
  createdAt: "2026-01-01T00:00:00Z",
  lastUpdatedAt: "2026-01-01T00:00:00Z",
  ttlMs: null,
  pollIntervalMs: 1
}
const anything = Schema.optional(Schema.Unknown)
const fields = { status: anything, inputRequests: anything, result: anything, error: anything }
const Get = Method.request("tasks/get", {
  params: {},
  result: { ...fields, ...Object.fromEntries(Object.keys(common).map((key) => [key, anything])) }
})

const calling = Effect.fnUntraced(function* (script: Array<Wire.JsonObject | ProtocolError>) {
  const heard: Array<string> = []
  const hearing = (name: string) =>
    Method.request(name, { params: {}, result: {} }).toLayer(() => Effect.sync(() => (heard.push(name), {})))
  const features = Layer.mergeAll(
    Job.toLayer(() => Call.use((call) => call.suspend({ resultType: "task", status: "working", ...common }))),
    Get.toLayer((): Effect.Effect<{}, ProtocolError> => {
      const next = script.shift()!
      return next instanceof ProtocolError ? Effect.fail(next) : Effect.succeed({ ...common, ...next })
    }),
    hearing("tasks/update"),
    hearing("tasks/cancel")
  )
  const { connect } = yield* serveOn(memory, "2026-07-28", features)
  const client = yield* connect({ extensions: [Tasks.client], roots: Effect.succeed([]) })
  return { call: client.call(Job), heard }
})

it.live("polls through an outage, and answers a question once however often it is shown", () =>
  Effect.gen(function* () {
    const asking = { status: "input_required", inputRequests: { where: { method: "roots/list" } } }
    const { call, heard } = yield* calling([
      asking,
      ProtocolError.of("Unavailable", "Back soon"),
      { status: "working" },
      asking,
      { status: "working" },
      { status: "completed", result: { content: [{ type: "text", text: "done" }] } }
    ])
    expect(yield* call).toBe("done")
    expect(heard).toEqual(["tasks/update"])
  })
)

it.live.each([
  ["failed", { status: "failed", error: { code: -32602, message: "No" } }, "ToolError"],
  ["forgotten", ProtocolError.of("InvalidParams", "No such task"), "TransportError"],
  ["completed without a result", { status: "completed" }, "TransportError"],
  ["completed with a broken result", { status: "completed", result: { content: 5 } }, "TransportError"]
] as const)("a task that is %s is no ProtocolError", ([, answer, tag]) =>
  Effect.gen(function* () {
    const { call } = yield* calling([answer])
    expect((yield* Effect.flip(call))._tag).toBe(tag)
  })
)
