#!/usr/bin/env node
/**
 * The `mcp-effect-demo` program: the demo server on stdio.
 */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Layer from "effect/Layer"
import { Stdio } from "../index.ts"
import { DemoServer } from "./server.ts"

DemoServer.pipe(Layer.provide(Stdio.layer), Layer.launch, NodeRuntime.runMain)
