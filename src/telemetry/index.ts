/**
 * mcp-effect/telemetry: spans and metrics under OpenTelemetry's conventions for MCP.
 */
export * as Telemetry from "./Telemetry.ts"
