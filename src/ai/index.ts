/**
 * mcp-effect/ai: bridges between MCP and `effect/ai`, in both directions.
 */
export * as Ai from "./Ai.ts"
