/**
 * A server at /mcp, beside an app's own routes. Run it with `node --import tsx examples/http-router.ts`.
 */
import { createServer } from "node:http"
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { Effect, Layer, Schema } from "effect"
import { HttpRouter, HttpServerResponse } from "effect/http"
import { Server, Tool } from "mcp-effect"
import { Http } from "mcp-effect/http"

const Greet = Tool.make("greet", {
  description: "Greets someone.",
  input: { name: Schema.String },
  success: Schema.String
})

const features = Greet.toLayer(({ name }) => Effect.succeed(`Hello, ${name}`))

const Health = HttpRouter.add("GET", "/health", HttpServerResponse.text("ok"))

const Mcp = Layer.provide(Server.layer({ name: "greeter", version: "1.0.0", features }), Http.layerRouter())

HttpRouter.serve(Layer.merge(Health, Mcp)).pipe(
  Layer.provide(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })),
  Layer.launch,
  NodeRuntime.runMain
)
