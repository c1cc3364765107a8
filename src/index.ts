/**
 * mcp-effect: a Model Context Protocol server and client, as Effect services.
 * HTTP, WebSocket, authorization, tasks and the rest have entry points of their own, which this one does not load.
 */

// What a server offers
export * as Content from "./protocol/Content.ts"
export type * as Definition from "./definition/Definition.ts"
export type { Undeclared } from "./server/internal/failures.ts"
export type { PerRequest } from "./server/internal/handlerTypes.ts"
export * as Method from "./server/Method.ts"
export * as Middleware from "./server/Middleware.ts"
export * as Prompt from "./server/Prompt.ts"
export * as Resource from "./server/Resource.ts"
export * as Tool from "./server/Tool.ts"
export * as Tools from "./extension/Tools.ts"

// What a handler can use
export { Call } from "./core/Call.ts"
export type { Caller, Incoming } from "./core/Call.ts"
export * as ClientLogger from "./server/ClientLogger.ts"
export { type Answer, Input } from "./server/Input.ts"

// The two roles
export { Client, type Extension as ClientExtension, type Options as ClientOptions } from "./client/Client.ts"
export type { Arguments as CallArguments } from "./client/internal/features.ts"
export type { ServerDescription } from "./client/internal/negotiation.ts"
export type { CallOptions } from "./client/internal/requests.ts"
export { type Options as ServerOptions, Server } from "./server/Server.ts"

// The error model
export { ProtocolError, type RequestError, ToolError, TransportError } from "./protocol/Errors.ts"

// The four services, and the two that replicas share
export { Bus } from "./core/Bus.ts"
export { Codec } from "./core/Codec.ts"
export * as Extension from "./extension/Extension.ts"
export * as Hooks from "./core/Hooks.ts"
export { Registry } from "./core/Registry.ts"
export { type Serving, Session } from "./core/Session.ts"
export type { Connection, Observer, RequestOptions, RequestRoute, Role, Route } from "./core/Connection.ts"
export * as Transport from "./core/Transport.ts"
export { Seal } from "./server/Seal.ts"

// Transports
export * as Adapters from "./transport/Adapters.ts"
export * as Memory from "./transport/Memory.ts"
export * as Net from "./transport/Net.ts"
export * as Process from "./transport/Process.ts"
export * as Stdio from "./transport/Stdio.ts"

// The protocol itself
export * as Json from "./schema/Json.ts"
export * as Methods from "./protocol/Methods.ts"
export * as Revision from "./protocol/Revision.ts"
export * as UriTemplate from "./definition/UriTemplate.ts"
export * as Validator from "./schema/Validator.ts"
export * as Wire from "./protocol/Wire.ts"
