/**
 * Tasks in both roles. A server provides `layer` and marks tools with `enable`; a client declares `client`.
 */
export { attach, client, type Handle, start } from "./Following.ts"
export type { Task } from "./Protocol.ts"
export { enable, type EnableOptions, layer, type Options, TaskRunner } from "./Serving.ts"
