import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as NodeStdio from "@effect/platform-node/NodeStdio"
import * as McpServer from "effect/ai/McpServer"
import * as Layer from "effect/Layer"
import { options } from "./effect-ai-tools.mjs"

McpServer.layerStdio(options).pipe(Layer.provide(NodeStdio.layer), Layer.launch, NodeRuntime.runMain)
