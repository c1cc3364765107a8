import * as McpProtocol from "effect/ai/McpProtocol"
import * as McpServer from "effect/ai/McpServer"
import * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"

const toolkit = Toolkit.make(
  Tool.make("echo", { parameters: Schema.Struct({ text: Schema.String }), success: Schema.String }),
  Tool.make("add", { parameters: Schema.Struct({ a: Schema.Int, b: Schema.Int }), success: Schema.Int }),
  Tool.make("get_weather", {
    parameters: Schema.Struct({ city: Schema.String }),
    success: Schema.Struct({
      city: Schema.String,
      temperatureC: Schema.Finite,
      conditions: Schema.String,
      source: Schema.Literal("mock")
    }),
    failure: Schema.String
  })
)

const handlers = toolkit.toLayer({
  echo: ({ text }) => Effect.succeed(text),
  add: ({ a, b }) => Effect.succeed(a + b),
  get_weather: ({ city }) =>
    city === "Beijing"
      ? Effect.succeed({ city, temperatureC: 22, conditions: "clear", source: "mock" })
      : Effect.fail("Unknown city")
})

export const options = {
  name: "effect-ai",
  version: "1.0.0",
  protocols: [McpProtocol.v2026_07_28, McpProtocol.v2025_06_18],
  registrations: Layer.provide(McpServer.toolkit(toolkit), handlers)
}
