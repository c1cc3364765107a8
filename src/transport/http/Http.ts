/**
 * MCP over HTTP: Streamable HTTP for both eras at `/mcp`, and the legacy HTTP+SSE transport at `/sse`.
 * The client's code is loaded when a client is built.
 * A server can have a port of its own, join an app's router, or be a handler for another framework.
 */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import { Call } from "../../core/Call.ts"
import type * as Transport from "../../core/Transport.ts"
import type { TransportError } from "../../protocol/Errors.ts"
import type { Needs } from "../../server/internal/handlerTypes.ts"
import type { Options as ClientOptions } from "./internal/client/clientOptions.ts"
import * as Embedded from "./internal/server/embedded.ts"
import * as Endpoint from "./internal/server/endpoint.ts"
import * as NodeRequests from "./internal/server/nodeHandler.ts"
import * as NodeServer from "./internal/server/nodeServer.ts"
import { CurrentRequest, type RequestInfo } from "./internal/server/requestInfo.ts"
import type { AuthOptions, EndpointOptions, PortOptions } from "./internal/server/serverOptions.ts"
import * as Web from "./internal/server/webHandler.ts"

export type { ClientOptions }
export type { NodeHandler } from "./internal/server/nodeHandler.ts"
export { Address } from "./internal/server/nodeServer.ts"
export type { RequestInfo, UnverifiedRequest } from "./internal/server/requestInfo.ts"
export type { AuthOptions, EndpointOptions, SessionOptions } from "./internal/server/serverOptions.ts"

/** How a server with a port of its own behaves. */
export interface Options<E = never, R = never> extends PortOptions, EndpointOptions, AuthOptions<E, R> {}

/**
 * Serves on a port of its own. This is the fastest form.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Server } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * export const Weather = Layer.provide(Server.layer({ name: "weather", version: "1.0.0" }), Http.layer({ port: 8080 }))
 * ```
 */
export const layer = <E = never, R = never>(
  options: Options<E, R>
): Layer.Layer<Transport.ServerTransport | NodeServer.Address, TransportError | E, R> =>
  NodeServer.layer("http", options, (accept, isBoundToLoopback) =>
    Effect.map(Endpoint.make(accept, options, isBoundToLoopback), ({ handle }) => ({ onRequest: handle }))
  )

/**
 * Serves as routes of the app's `HttpRouter`. Handlers get all that its middleware provides for their request.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { HttpRouter } from "effect/http"
 * import { Server } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * const Mcp = Layer.provide(Server.layer({ name: "weather", version: "1.0.0" }), Http.layerRouter())
 *
 * export const App = HttpRouter.serve(Mcp)
 * ```
 */
export const layerRouter = <E = never, R = never>(
  options: EndpointOptions & AuthOptions<E, R> = {}
): Layer.Layer<Transport.ServerTransport, E, HttpRouter.HttpRouter | R> =>
  Layer.unwrap(Effect.promise(async () => (await import("./internal/server/router.ts")).layer(options)))

/** What a Layer needs once the router is to provide the services `I`. Some it provides with no middleware. */
export type FromRouter<R, I> =
  | Exclude<R, Needs<I>>
  | HttpRouter.Request.From<"Requires", Exclude<NeededBy<R, I>, HttpRouter.Provided>>

type NeededBy<R, I> = I extends unknown ? (Needs<I> extends R ? I : never) : never

/**
 * Declares that the handlers or the Verifier in a Layer get these services from the router's middleware, as a route
 * does. Only the types change. A service that is needed while the Layer is built must still come from a Layer.
 *
 * @example
 * ```ts
 * import { Context, Effect, Layer, Schema } from "effect"
 * import { HttpRouter } from "effect/http"
 * import { Server, Tool } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * class Tenant extends Context.Service<Tenant, string>()("Tenant") {}
 *
 * const Tenants = HttpRouter.middleware<{ provides: Tenant }>()(Effect.provideService(Tenant, "acme"))
 *
 * const features = Tool.make("tenant", { success: Schema.String }).toLayer(() => Tenant)
 *
 * export const Mcp = Server.layer({ name: "desk", version: "1.0.0", features }).pipe(
 *   Http.perRequest(Tenant),
 *   Layer.provide(Http.layerRouter()),
 *   Layer.provide(Tenants.layer)
 * )
 * ```
 */
export const perRequest =
  <const Keys extends ReadonlyArray<Context.Key<unknown, unknown>>>(..._services: Keys) =>
  <A, E, R>(self: Layer.Layer<A, E, R>): Layer.Layer<A, E, FromRouter<R, Context.Service.Identifier<Keys[number]>>> =>
    self as Layer.Layer<A, E>

/**
 * The HTTP request that brought the current call, without its credentials. It is absent on other transports than HTTP
 * and WebSocket.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Tool } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * export const Language = Tool.make("language", { success: Schema.String }).toLayer(() =>
 *   Effect.map(Http.request, (request) => request?.headers["accept-language"] ?? "en")
 * )
 * ```
 */
export const request: Effect.Effect<RequestInfo | undefined, never, Call> =
  // Reading the caller keeps a result that depends on the request out of shared caches.
  Effect.andThen(
    Call.caller,
    CurrentRequest.useSync((current) => current())
  )

/** A server as a function from a Request to a Response. */
export interface WebHandler {
  /**
   * The first request starts the server. If that fails, the promise rejects with the cause.
   * `host` tells the peer's address. It is `{ remoteAddress }`, or what `Deno.serve` and `Bun.serve` pass.
   */
  readonly handler: (request: Request, host?: object) => Promise<Response>
  /** Shuts the server down. */
  readonly dispose: () => Promise<void>
}

/**
 * Turns a server's Layer into a web-standard handler, for hosts and frameworks that take one.
 *
 * @example
 * ```ts
 * import { Server } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * const { handler } = Http.toWebHandler(Server.layer({ name: "weather", version: "1.0.0" }))
 *
 * export default { fetch: handler }
 * ```
 */
export const toWebHandler = <A, E, E2 = never>(
  server: Layer.Layer<A, E, Transport.ServerTransport>,
  options: EndpointOptions & AuthOptions<E2> = {}
): WebHandler => {
  const { dispose, start } = Embedded.make(server, options)
  const handler: WebHandler["handler"] = async (given, host) => {
    const remoteAddress = Web.addressOf(given, host)
    return Web.respond(await start(), given, { remoteAddress })
  }
  return { handler, dispose }
}

/**
 * Turns a server's Layer into a handler for Express, Fastify or `node:http`. It serves whatever path it is mounted at,
 * and takes a body that the app has parsed.
 *
 * @example
 * ```ts
 * import express from "express"
 * import { Server } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * const { handler } = Http.toNodeHandler(Server.layer({ name: "weather", version: "1.0.0" }))
 *
 * express().use(express.json()).all("/api/mcp", handler).listen(8080, "127.0.0.1")
 * ```
 */
export const toNodeHandler = <A, E, E2 = never>(
  server: Layer.Layer<A, E, Transport.ServerTransport>,
  options: EndpointOptions & AuthOptions<E2> = {}
): NodeRequests.NodeHandler => NodeRequests.make(Embedded.make(server, options), options)

/**
 * Reaches a server over Streamable HTTP, in either era, or over HTTP+SSE if that is all that the URL offers.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Client } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * export const Weather = Layer.provide(Client.layer(), Http.client("https://weather.example/mcp"))
 * ```
 */
export const client = <R = never>(
  url: string | URL,
  options?: ClientOptions<R>
): Layer.Layer<Transport.ClientTransport, never, R> =>
  Layer.unwrap(Effect.promise(async () => (await import("./internal/client/clientTransport.ts")).client(url, options)))

/**
 * Reaches a server over HTTP+SSE, the transport with two endpoints. The URL is that of the event stream.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Client } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * export const Weather = Layer.provide(Client.layer(), Http.sseClient("https://weather.example/sse"))
 * ```
 */
export const sseClient = <R = never>(
  url: string | URL,
  options?: ClientOptions<R>
): Layer.Layer<Transport.ClientTransport, never, R> =>
  Layer.unwrap(
    Effect.promise(async () => (await import("./internal/client/clientTransport.ts")).sseClient(url, options))
  )
