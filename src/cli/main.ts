#!/usr/bin/env node
/**
 * The `mcp-effect` program.
 */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { tour } from "../demo/tour.ts"

if (process.argv[2] === "demo") NodeRuntime.runMain(tour)
else {
  console.error("Usage: mcp-effect demo")
  process.exitCode = 2
}
