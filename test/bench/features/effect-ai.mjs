import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as NodeStdio from "@effect/platform-node/NodeStdio"
import * as McpProtocol from "effect/ai/McpProtocol"
import * as McpSchema from "effect/ai/McpSchema"
import * as McpServer from "effect/ai/McpServer"
import * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Order, Priced, query } from "./schemas.mjs"
import { blobOf, maxBytes, mode, price, thousand } from "./shared.mjs"

const serve = (...tools) => {
  const toolkit = Toolkit.make(...tools.map(([tool]) => tool))
  return Layer.provide(
    McpServer.toolkit(toolkit),
    toolkit.toLayer(Object.fromEntries(tools.map(([{ name }, handler]) => [name, handler])))
  )
}
const notify = (method, params) => McpServer.McpServer.use((server) => server.notifications[method](params))

const steps = Effect.gen(function* () {
  const { progressToken } = (yield* McpSchema.McpRequestContext).requestMetadata
  for (let progress = 1; progress <= 100; progress++)
    yield* notify("notifications/progress", { progressToken, progress, total: 100 })
})

// A Toolkit's results are JSON, so an image needs a tool at the lower level.
const image = McpServer.McpServer.use((server) =>
  server.addTool({
    tool: new McpSchema.Tool({ name: "image", inputSchema: { type: "object" } }),
    annotations: Tool.make("image").annotations,
    handle: ({ megabytes }) =>
      Effect.succeed(
        new McpSchema.CallToolResult({ content: [{ type: "image", mimeType: "image/png", data: blobOf(megabytes) }] })
      )
  })
)

const features = {
  tools: () => [
    serve(
      ...thousand.map((n) => [
        Tool.make(`tool_${n}`, { description: `Searches shelf ${n}.`, parameters: query() }),
        () => Effect.void
      ])
    )
  ],
  templates: () =>
    thousand.map((n) =>
      McpServer.resource(
        [`shop://shelf${n}/`, ""],
        McpSchema.param("id", Schema.String)
      )({ name: `shelf${n}`, content: (_uri, id) => Effect.succeed(`${n}/${id}`) })
    ),
  mixed: () => [
    serve(
      [Tool.make("price", { parameters: Order, success: Priced }), (order) => Effect.succeed(price(order))],
      [
        Tool.make("echo", { parameters: Schema.Struct({ text: Schema.String }), success: Schema.String }),
        ({ text }) => Effect.succeed(text)
      ],
      [Tool.make("steps"), () => steps],
      [Tool.make("touch"), () => notify("notifications/resources/updated", { uri: "shop://stock" })],
      [
        Tool.make("confirm", { success: Schema.String }),
        () =>
          Effect.map(
            McpServer.elicit({ message: "Sure?", schema: Schema.Struct({ sure: Schema.Boolean }) }),
            ({ sure }) => `${sure}`
          )
      ]
    ),
    Layer.effectDiscard(image),
    McpServer.resource({ uri: "shop://stock", name: "stock", content: Effect.succeed("") })
  ]
}

McpServer.layerStdio({
  name: "effect-ai",
  version: "1.0.0",
  protocols: [McpProtocol.v2026_07_28, McpProtocol.v2025_06_18],
  maxBufferSize: maxBytes,
  registrations: Layer.provide(Layer.mergeAll(...features[mode]()), McpServer.McpServer.layer)
}).pipe(Layer.provide(NodeStdio.layer), Layer.launch, NodeRuntime.runMain)
