import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Client, Memory, Server, Tool, ToolError, type Wire } from "mcp-effect"
import { Budget } from "mcp-effect/budget"
import { ToolSearch } from "mcp-effect/search"
import { Tasks, TaskStore } from "mcp-effect/tasks"

const long = "añ😀\n".repeat(1500)
const image: Wire.Content = { type: "image", data: "AAAA".repeat(2000), mimeType: "image/png" }
const Rows = Tool.make("rows", {
  input: { count: Schema.Int },
  success: Schema.Struct({ rows: Schema.Array(Schema.Int) })
})
const rowsOf = (count: number) => ({ rows: Array.from({ length: count }, (_, index) => index) })

const tools = Layer.mergeAll(
  Tool.make("cat", { scopes: ["files"] }).toLayer(() => Effect.succeed(["head", long, image, "tail"])),
  Tool.make("fail").toLayer(() => Effect.fail(new ToolError({ message: long }))),
  Rows.toLayer(({ count }) => Effect.succeed(rowsOf(count))),
  ...[undefined, { ui: { resourceUri: "ui://chart" } }].map((_meta) =>
    Tool.make(_meta ? "chart" : "summary", { success: Rows.options.success, _meta }).toLayer(() =>
      Effect.succeed(Tool.result(rowsOf(900), { content: "900 rows" }))
    )
  )
)
const limited = Budget.limit({ maxChars: 1001 })

const connect = (subject = "ada", scopes = ["files"], features: Layer.Layer<never, never, any> = limited(tools)) =>
  Layer.provideMerge(
    Server.layer({ name: "test", version: "1", features }),
    Memory.layer({ identity: { subject, scopes } })
  ).pipe(
    Layer.fresh,
    Layer.build,
    Effect.flatMap((pair) => Effect.provide(Client.make({ extensions: [Tasks.client] }), pair))
  ) as Effect.Effect<Client["Service"], unknown, never>

const textsOf = ({ content }: Wire.CallToolResult) =>
  content.flatMap((block) => (block.type === "text" ? block.text : []))
const nextOf = (result: Wire.CallToolResult) =>
  JSON.parse(/call read_result with (\{.*\})/.exec(textsOf(result).at(-1)!)?.[1] ?? "null")

/** Follows the notes as a model would. */
const pagesAfter = Effect.fnUntraced(function* (client: Client["Service"], first: Wire.CallToolResult) {
  const pages: Array<string> = []
  for (let next = nextOf(first); next;) {
    const page = yield* client.callTool("read_result", next)
    expect(textsOf(page).join("").length).toBeLessThanOrEqual(1001)
    expect(textsOf(page)[0]).not.toMatch(/\p{Surrogate}/u)
    pages.push(textsOf(page)[0]!)
    next = nextOf(page)
  }
  return pages.join("")
})

it.effect("a long result is cut with a note, and its pages make up the whole", () =>
  Effect.gen(function* () {
    const client = yield* connect()
    const result = yield* client.callTool("cat")
    const [head, start, note] = textsOf(result)
    expect(textsOf(result).join("").length).toBeLessThanOrEqual(1001)
    expect(note).toMatch(/^\[7,0\d\d of the 7,510 characters of this result are left out/)
    expect(result.content).toContainEqual(image)
    expect(`${head}\n${start}${yield* pagesAfter(client, result)}`).toBe(`head\n${long}\ntail`)

    const failure = yield* client.callTool("fail")
    expect(failure.isError).toBe(true)
    expect(textsOf(failure)[0] + (yield* pagesAfter(client, failure))).toBe(long)
  })
)

it.effect("a typed call gets its whole value or an error, and never a part", () =>
  Effect.gen(function* () {
    const Text = Tool.make("text", { success: Schema.String })
    const Report = Tool.make("report", { success: Rows.options.success })
    const more = Layer.merge(
      Text.toLayer(() => Effect.succeed(long)),
      Report.toLayer(() => Effect.succeed(Tool.result(rowsOf(2), { content: long })))
    )
    const client = yield* connect("ada", ["files"], limited(Layer.merge(tools, more)))
    for (const call of [client.call(Text), client.call(Tool.make("cat")), client.call(Rows, { count: 900 })]) {
      expect((yield* Effect.flip(call as Effect.Effect<unknown, Error>)).message).toContain(
        "cut to the server's budget"
      )
    }
    expect(yield* client.call(Report)).toEqual(rowsOf(2))
  })
)

it.effect("structured content is passed on while it fits, and is otherwise read in pages", () =>
  Effect.gen(function* () {
    const client = yield* connect()
    // Once it has the list, a client insists on structured content wherever a schema is listed.
    yield* client.list("tools")
    expect(yield* client.call(Rows, { count: 3 })).toEqual(rowsOf(3))
    const rows = yield* client.callTool("rows", { count: 900 })
    expect([rows.structuredContent, rows.content.length]).toEqual([undefined, 2])
    expect(JSON.parse(textsOf(rows)[0] + (yield* pagesAfter(client, rows)))).toEqual(rowsOf(900))

    const summary = yield* client.callTool("summary")
    expect([summary.structuredContent, textsOf(summary)[0]]).toEqual([undefined, "900 rows"])
    expect(JSON.parse(yield* pagesAfter(client, summary))).toEqual(rowsOf(900))
    expect((yield* client.callTool("chart")).structuredContent).toEqual(rowsOf(900))
  })
)

it.effect("structured content that only wraps the text is not offered to be read again", () =>
  Effect.gen(function* () {
    const read = Tool.make("read", { success: Schema.Struct({ content: Schema.String }) }).toLayer(() =>
      Effect.succeed(Tool.result({ content: long }, { content: long }))
    )
    const client = yield* connect("ada", [], limited(read))
    const result = yield* client.callTool("read")
    expect([result.structuredContent, result.content.length]).toEqual([undefined, 2])
    expect(textsOf(result)[0] + (yield* pagesAfter(client, result))).toBe(long)
  })
)

it.effect("the rest is for the same caller with the tool's scopes, at any replica, until it expires", () =>
  Effect.gen(function* () {
    const next = nextOf(yield* (yield* connect()).callTool("cat"))
    const read = (client: Client["Service"]) =>
      Effect.map(client.callTool("read_result", next), (page) => textsOf(page)[0])
    const replica = yield* connect()
    expect(yield* read(replica)).toContain("añ😀")
    expect(yield* read(yield* connect("eve"))).toBe("There is no such result, or it has expired")
    expect(yield* read(yield* connect("ada", []))).toBe("cat needs the scopes: files")
    const withTasks = yield* connect("ada", ["files"], Layer.merge(limited(tools), Tasks.layer()) as Layer.Layer<never>)
    expect((yield* Effect.flip(withTasks.request(Tasks.Get, { taskId: `result:${next.id}` }))).message).toContain(
      "Unknown"
    )
    yield* TestClock.adjust("16 minutes")
    expect(yield* read(replica)).toBe("There is no such result, or it has expired")
  }).pipe(Effect.provide(TaskStore.layer()))
)

it.effect("a full store still gives the start, and says that the rest was not kept", () =>
  Effect.gen(function* () {
    const client = yield* connect()
    yield* client.callTool("cat")
    expect(textsOf(yield* client.callTool("cat")).at(-1)).toContain("They could not be kept")
    expect(nextOf(yield* (yield* connect("bob")).callTool("cat"))).not.toBeNull()
  }).pipe(Effect.provide(TaskStore.layer({ maxTasks: 4 })))
)

it.effect("applies to a call through tool search", () =>
  Effect.gen(function* () {
    const client = yield* connect("ada", ["files"], tools.pipe(ToolSearch.enable(), limited))
    expect((yield* client.list("tools")).map(({ name }) => name)).toEqual([
      "call_tool",
      "chart",
      "read_result",
      "search_tools"
    ])
    expect(yield* pagesAfter(client, yield* client.callTool("call_tool", { name: "cat" }))).toMatch(/tail$/)
  })
)
