/**
 * mcp-effect/gateway: serves another server's tools, resources and prompts as part of your own.
 */
export * as Gateway from "./Gateway.ts"
