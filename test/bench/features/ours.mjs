import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Call, Content, Input, Resource, Server, Stdio, Tool } from "mcp-effect"
import { Order, Priced, query } from "./schemas.mjs"
import { blobOf, mode, price, thousand } from "./shared.mjs"

const hundred = thousand.slice(0, 100)
const sure = { sure: Schema.Boolean }

const features = {
  tools: () =>
    thousand.map((n) =>
      Tool.make(`tool_${n}`, { description: `Searches shelf ${n}.`, input: query() }).toLayer(() => Effect.void)
    ),
  templates: () =>
    thousand.map((n) =>
      Resource.template(`shop://shelf${n}/{id}`, { name: `shelf${n}`, params: { id: Schema.String } }).toLayer(
        ({ id }) => Effect.succeed(`${n}/${id}`)
      )
    ),
  mixed: () => [
    Tool.make("price", { input: Order, success: Priced }).toLayer((order) => Effect.succeed(price(order))),
    Tool.make("echo", { input: { text: Schema.String } }).toLayer(({ text }) => Effect.succeed(text)),
    Tool.make("image", { input: { megabytes: Schema.Int } }).toLayer(({ megabytes }) =>
      Effect.succeed(Content.image(blobOf(megabytes), "image/png"))
    ),
    Tool.make("steps").toLayer(() =>
      Effect.forEach(hundred, (n) => Call.progress(n + 1, { total: 100 }), { discard: true })
    ),
    Tool.make("touch").toLayer(() => Resource.updated("shop://stock")),
    Resource.make("shop://stock", { name: "stock" }).toLayer(() => Effect.succeed("")),
    Tool.make("confirm").toLayer({
      ask: () => Input.elicit("sure", { message: "Sure?", schema: sure }),
      run: (_, { content }) => Effect.succeed(`${content.sure}`)
    })
  ]
}

Server.layer({ name: "ours", version: "1.0.0", features: Layer.mergeAll(...features[mode]()) }).pipe(
  Layer.provide(Stdio.layer),
  Layer.launch,
  NodeRuntime.runMain
)
