import { NodeRuntime } from "@effect/platform-node"
import { Effect, Layer, Schema } from "effect"
import { Input, Server, Stdio, Tool } from "mcp-effect"
import { Tasks } from "mcp-effect/tasks"

const features = Tool.make("greet")
  .toLayer({
    ask: () => Input.elicit("who", { message: "Who are you?", schema: { name: Schema.String } }),
    run: (_, answer) => Effect.succeed(`Hello, ${answer.action === "accept" ? answer.content.name : "stranger"}`)
  })
  .pipe(Tasks.enable({ ask: "during" }), Layer.provide(Tasks.layer({ pollInterval: 20 })))

Server.layer({ name: "greeter", version: "1.0.0", features }).pipe(
  Layer.provide(Stdio.layer),
  Layer.launch,
  NodeRuntime.runMain
)
