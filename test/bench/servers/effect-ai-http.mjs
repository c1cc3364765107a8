import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as McpServer from "effect/ai/McpServer"
import * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import { options } from "./effect-ai-tools.mjs"
import { announced } from "./listen.mjs"

HttpRouter.serve(McpServer.layerHttp({ ...options, path: "/mcp" }), {
  disableLogger: true,
  disableListenLog: true
}).pipe(
  Layer.provide(NodeHttpServer.layer(() => announced(), { host: "127.0.0.1", port: 0 })),
  Layer.launch,
  NodeRuntime.runMain
)
