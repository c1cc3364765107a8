/**
 * mcp-effect/auth: OAuth for remote servers. A stdio server never loads it.
 */
export * as ResourceServer from "./server/ResourceServer.ts"
export * as OAuth from "./client/index.ts"
