/**
 * Tasks in both roles. A server provides `layer` and marks tools with `enable`; a client declares `client`.
 */
export { attach, client, type Handle, start } from "./internal/taskClient.ts"
export { Cancel, extensionId, Get, type Task, Update } from "./internal/taskMethods.ts"
export { type Found, isDeclared, serve, type Served, type Source } from "./internal/taskRoutes.ts"
export { enable, type EnableOptions, layer, type Options, TaskRunner } from "./internal/taskServer.ts"
