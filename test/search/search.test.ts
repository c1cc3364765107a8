import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Call, type Client, Content, Input, Middleware, Tool, Tools, type Wire } from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import { ToolSearch } from "mcp-effect/search"
import { Tasks } from "mcp-effect/tasks"
import { foreign, gatewayOf, stateless, toolsNamed } from "../gateway/support.ts"
import { forEachPair, memory, serveOn } from "../support/pairs.ts"

const plain = (name: string, description: string, options = {}) =>
  Tool.make(name, { description, ...options }).toLayer(() => Effect.succeed(`ran ${name}`))

const Close = Tool.make("close_ticket", {
  description: "Closes a ticket.",
  input: { id: Schema.Int },
  success: Schema.Struct({ closed: Schema.Int, by: Schema.String })
})
const close = Close.toLayer(({ id }) => Effect.as(Call.progress(1), { closed: id, by: "me" }))

const tools = Layer.mergeAll(
  close,
  plain("listDirectories", "Gives the entries under a path."),
  plain("send_invoice", "Mails a bill to a customer."),
  plain("tenki", "東京の天気予報を調べる"),
  plain("whoami", "Says who is calling.")
)

const connectTo = (features: Layer.Layer<never, unknown, any>) =>
  Effect.flatMap(serveOn(memory, undefined, features), ({ connect }) => connect({ extensions: [Tasks.client] }))

const search = (client: Client["Service"], query: string, name = "search_tools", limit?: number) =>
  Effect.map(client.callTool(name, { query, limit }), ({ structuredContent }) =>
    (structuredContent as { tools: Array<Wire.Tool> }).tools.map((tool) => tool.name)
  )
const listed = (client: Client["Service"]) => Effect.map(client.list("tools"), (all) => all.map(({ name }) => name))
const textOf = ({ content }: Wire.CallToolResult) => Content.textOf(content)

it.live("lists two tools and the pinned ones, and finds the rest by their words", () =>
  Effect.gen(function* () {
    const client = yield* connectTo(tools.pipe(ToolSearch.enable({ pinned: ["who*"], about: "the helpdesk" })))
    expect(yield* listed(client)).toEqual(["call_tool", "search_tools", "whoami"])
    expect((yield* client.list("tools"))[1]!.description).toContain("for the helpdesk")
    for (const [query, name] of Object.entries({
      "closing tickets": "close_ticket",
      "what is in this folder": "listDirectories",
      "bill the customer": "send_invoice",
      天気: "tenki",
      whoami: "whoami"
    })) {
      expect((yield* search(client, query))[0]).toBe(name)
    }
    // A host approves a pinned tool by its own name, so call_tool is no way to it.
    expect(yield* client.callTool("call_tool", { name: "whoami" })).toMatchObject({
      isError: true,
      content: [{ text: "whoami is in your list of tools. Call it directly." }]
    })
    expect(yield* search(client, "xylophone")).toEqual([])
    expect(yield* search(client, "ticket invoice folder", "search_tools", 2)).toHaveLength(2)
    expect((yield* client.callTool("search_tools", { query: "close_ticket" })).structuredContent).toEqual({
      tools: [{ name: "close_ticket", description: "Closes a ticket.", inputSchema: Close.listing().inputSchema }]
    })
    expect(yield* client.call(Close, { id: 1 })).toEqual({ closed: 1, by: "me" })
  })
)

it.live.each([
  ["initials", "list the POs", "list_purchase_orders"],
  ["a misspelling", "calemdar", "calendar"],
  ["another sense of a verb", "open an order", "create_order"],
  ["a file's name", "scan notes.txt", "scan_file"],
  ["an address", "scan https://example.com/notes.txt", "scan_url"],
  ["the title in its annotations", "payroll", "job7"],
  ["a rare object before a common verb", "get the humidity", "weather"]
])("ranks a tool first by %s", ([, query, name]) =>
  Effect.gen(function* () {
    const features = Layer.mergeAll(
      plain("list_users", "Lists users."),
      plain("list_purchase_orders", "Lists purchase orders."),
      plain("calendar", "Gives the day's events."),
      plain("get_account", "Gets an account."),
      plain("get_user", "Gets a user."),
      plain("get_order", "Gets an order."),
      plain("create_order", "Creates an order for a customer."),
      plain("scan_port", "Scans a port."),
      plain("scan_file", "Scans a file for viruses."),
      plain("scan_url", "Scans a URL."),
      plain("job7", "Runs monthly.", { annotations: { title: "Payroll" } }),
      plain("weather", "Gives the humidity.")
    )
    const client = yield* connectTo(features.pipe(ToolSearch.enable()))
    expect((yield* search(client, query))[0]).toBe(name)
  })
)

forEachPair(
  ({ connect, revision }) => {
    it.live("a call through call_tool has the result, progress, questions and refusals of a direct call", () =>
      Effect.gen(function* () {
        const confirm = Tool.make("confirm").toLayer({
          ask: () => Input.elicit("sure", { message: "Sure?", schema: {} }),
          run: (_, { action }) => Effect.succeed(action)
        })
        const client = yield* connect(Layer.merge(close, confirm).pipe(ToolSearch.enable()), {
          elicit: () => Effect.succeed({ action: "accept", content: {} })
        })
        const outcome = Effect.fnUntraced(function* (name: string, args: Wire.JsonObject) {
          const reports: Array<number> = []
          const onProgress = ({ progress }: Wire.Progress) => Effect.sync(() => void reports.push(progress))
          return { reports, result: yield* Effect.result(client.callTool(name, args, { onProgress })) }
        })
        for (const [name, args] of [
          ["close_ticket", { id: 1 }],
          ["close_ticket", { id: "x" }],
          ["confirm", {}]
        ] as const) {
          expect(yield* outcome("call_tool", { name, arguments: args })).toEqual(yield* outcome(name, args))
        }
        expect(yield* outcome("call_tool", { name: "close_ticket", arguments: { id: 1 } })).toMatchObject({
          reports: [1]
        })
        if (revision.stateless) expect(textOf(yield* client.callTool("call_tool", { name: "confirm" }))).toBe("accept")
      })
    )
  },
  ({ version }) => version >= "2025-06-18" && version !== "2025-11-25"
)

it.live("middleware inside and outside the search sees the real call, once", () =>
  Effect.gen(function* () {
    const seen: Array<unknown> = []
    const watch = (where: string) =>
      Middleware.tools((next, params) =>
        Effect.suspend(() => (seen.push([where, params.name, params.arguments]), next))
      )
    const client = yield* connectTo(close.pipe(watch("inside"), ToolSearch.enable(), watch("outside")))
    yield* client.callTool("call_tool", { name: "close_ticket", arguments: { id: 7 } })
    expect(seen).toEqual([
      ["outside", "close_ticket", { id: 7 }],
      ["inside", "close_ticket", { id: 7 }]
    ])
  })
)

it.live("what is hidden or left out, also from outside, is neither found nor called, and scopes count", () =>
  Effect.gen(function* () {
    const features = Layer.mergeAll(
      tools,
      plain("wipe", "Wipes all.", { scopes: ["admin"] }),
      plain("redraw", "Redraws a ticket.", { _meta: { ui: { visibility: ["app"] } } })
    ).pipe(
      ToolSearch.enable(),
      Tools.omit("send_invoice"),
      Middleware.visibleWhen((_, { key }) => key !== "close_ticket"),
      Tools.prefix("hd_")
    )
    const client = yield* (yield* gatewayOf(features))(stateless)
    expect(yield* search(client, "ticket invoice folder", "hd_search_tools")).toEqual(["hd_listDirectories"])
    const call = (name: string) => client.callTool("hd_call_tool", { name })
    expect(textOf(yield* call("hd_listDirectories"))).toBe("ran listDirectories")
    for (const name of ["hd_close_ticket", "hd_send_invoice", "hd_redraw", "listDirectories", "hd_call_tool"]) {
      expect(yield* call(name)).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining("Unknown tool") }]
      })
    }
    expect(yield* listed(client)).toContain("hd_redraw")
    expect((yield* Effect.flip(call("hd_wipe"))).reason).toMatchObject({
      _tag: "Forbidden",
      data: { scopes: ["admin"] }
    })
  })
)

it.live("a model's malformed call is told what is wrong, and runs nothing", () =>
  Effect.gen(function* () {
    const client = yield* connectTo(tools.pipe(ToolSearch.enable()))
    expect(textOf(yield* client.callTool("call_tool", { name: "whoami", id: 1 }))).toMatch(/id: Unexpected key/)
    expect(textOf(yield* client.callTool("call_tool", { name: "whoami", arguments: "{}" }))).toMatch(
      /arguments: Expected/
    )
    expect(textOf(yield* client.callTool("call_tool", { name: "whoami", arguments: null }))).toBe("ran whoami")
  })
)

it.live("a tool behind the search can be a task", () =>
  Effect.gen(function* () {
    const client = yield* connectTo(close.pipe(ToolSearch.enable(), Tasks.enable(), Layer.provide(Tasks.layer())))
    const Through = Tool.make("call_tool", { input: { name: Schema.String, arguments: Schema.Unknown } })
    const task = yield* Tasks.start(client, Through, { name: "close_ticket", arguments: { id: 2 } })
    expect(task.id).toBeTypeOf("string")
    expect(yield* task.result).toMatchObject([{ text: '{"closed":2,"by":"me"}' }])
  })
)

it.live("finds a tool that a gateway's upstream adds later, and two searches keep apart", () =>
  Effect.gen(function* () {
    const names = ["read_mail"]
    const upstream = foreign(
      stateless,
      { tools: {} },
      () => (method) => (method === "tools/list" ? toolsNamed(...names) : undefined)
    )
    const mail = Gateway.layer({ name: "mail" }).pipe(Layer.provide(upstream), ToolSearch.enable({ prefix: "mail_" }))
    const client = yield* connectTo(Layer.merge(mail, tools.pipe(ToolSearch.enable())))
    expect(yield* search(client, "send", "mail_search_tools")).toEqual([])
    names.push("send_mail")
    expect(yield* search(client, "send", "mail_search_tools")).toEqual(["send_mail"])
    expect(yield* search(client, "send")).toEqual(["send_invoice"])
  })
)
