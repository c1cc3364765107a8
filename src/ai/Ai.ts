/**
 * Serves an `effect/ai` Toolkit as MCP tools, and offers a server's tools to a `LanguageModel`.
 */
export { merge } from "./Merge.ts"
export { CallFailed, discover, type DiscoverOptions, type Options, type Remote, toolkit } from "./Remote.ts"
export { Scopes, serve } from "./Serve.ts"
