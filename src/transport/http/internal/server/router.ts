/**
 * The endpoints as routes of an app's own HttpRouter, under its prefix and behind its middleware.
 */
import type { IncomingMessage } from "node:http"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { Registry } from "../../../../core/Registry.ts"
import type { Accept, ServerTransport } from "../../../../core/Transport.ts"
import { isBun } from "../runtime.ts"
import { Connections } from "./connections.ts"
import * as Endpoint from "./endpoint.ts"
import { noParams, pathOf, withoutSlash } from "./paths.ts"
import type { AuthOptions, EndpointOptions } from "./serverOptions.ts"
import { serverTransport, transportLayer } from "./serverContext.ts"
import * as WebHandler from "./webHandler.ts"

/** Whether the app's middleware has read the body, of which only Effect's copy is then left. */
const wasRead = ({ method, source }: HttpServerRequest.HttpServerRequest): boolean =>
  method === "POST" && (source instanceof Request ? source.bodyUsed : (source as IncomingMessage).readableEnded)

const targetOf = ({ originalUrl }: HttpServerRequest.HttpServerRequest): string =>
  originalUrl.replace(/^https?:\/\/[^/]*/i, "")

const connectionsOf = ({ source }: HttpServerRequest.HttpServerRequest): Connections | undefined =>
  Connections.behind(source)

type Respond = (
  endpoint: Endpoint.Endpoint,
  request: HttpServerRequest.HttpServerRequest,
  arrival: WebHandler.Arrival
) => Effect.Effect<HttpServerResponse.HttpServerResponse, never, Scope.Scope>

const respondOnWeb: Respond = Effect.fnUntraced(function* (endpoint, request, arrival) {
  // The request's scope closes when the response is complete or the peer has gone.
  const signal = yield* Effect.abortSignal
  // A router has taken its prefix off `url`.
  const web = yield* Effect.option(HttpServerRequest.toWeb(request.modify({ url: targetOf(request) }), { signal }))
  if (web._tag === "None") return HttpServerResponse.text("The request has no valid URL\n", { status: 400 })
  const whole = wasRead(request)
    ? new Request(web.value, { method: "POST", body: yield* Effect.orDie(request.arrayBuffer), signal })
    : web.value
  return HttpServerResponse.fromWeb(yield* Effect.promise(() => WebHandler.respond(endpoint, whole, arrival)))
})

/** On Node a Request, a Response and their streams would cost several times as much as the call. */
const respondOnNode: Respond = Effect.fnUntraced(function* (endpoint, request, arrival) {
  const message = request.source as IncomingMessage
  let onGone: (() => void) | undefined
  yield* Effect.addFinalizer(() => Effect.sync(() => onGone?.()))
  const source: WebHandler.Source = {
    method: request.method,
    target: targetOf(request),
    headers: request.headers,
    read: (onChunk) =>
      new Promise((resolve, reject) => {
        const onData = (chunk: Uint8Array): unknown => onChunk(chunk) || message.off("data", onData)
        message.on("data", onData).on("end", resolve).on("error", reject)
      }),
    onAbort: (listener) => {
      onGone = listener
      return () => (onGone = undefined)
    }
  }
  const { body, headers, status } = yield* Effect.promise(() => WebHandler.handle(endpoint, source, arrival))
  if (body === undefined) return HttpServerResponse.empty({ status, headers })
  if (typeof body !== "string") return HttpServerResponse.fromWeb(new Response(body, { status, headers }))
  return HttpServerResponse.text(body, { status, headers, contentType: headers["content-type"] })
})

const respond = Effect.fnUntraced(function* (
  endpoint: Endpoint.Endpoint,
  { params = noParams, route, services }: WebHandler.Arrival
) {
  const request = yield* HttpServerRequest.HttpServerRequest
  const isUnreadOnNode = !isBun && (request.source as Partial<IncomingMessage>).readableEnded === false
  const remoteAddress = Option.getOrUndefined(request.remoteAddress)
  const isDraining = (): boolean => connectionsOf(request)?.isDraining === true
  const response = yield* (isUnreadOnNode ? respondOnNode : respondOnWeb)(endpoint, request, {
    route,
    params,
    services,
    remoteAddress,
    isDraining
  })
  return isDraining() ? HttpServerResponse.setHeader(response, "connection", "close") : response
})

/** A handler has a Scope of its own and its server's Registry, and builds its Layers apart from the app's. */
const withoutPlumbing = Context.omit(Scope.Scope, Registry, Layer.CurrentMemoMap)

/**
 * What has been provided for this request. Its context also holds what was provided to the whole app, which must not
 * displace a service that was given to this server in particular.
 */
const addedTo = (app: Context.Context<never>, request: Context.Context<never>): Context.Context<never> => {
  const added = [...withoutPlumbing(request).mapUnsafe].filter(([key, service]) => app.mapUnsafe.get(key) !== service)
  return Context.makeUnsafe(new Map(added))
}

const addRoutes = Effect.fnUntraced(function* (
  router: HttpRouter.HttpRouter,
  endpoint: Endpoint.Endpoint,
  host: Deferred.Deferred<Connections>
) {
  let appContext: Context.Context<never> | undefined

  const serve = Effect.fnUntraced(function* (route: string) {
    const connections = connectionsOf(yield* HttpServerRequest.HttpServerRequest)
    if (connections) yield* Deferred.succeed(host, connections)
    const services = addedTo(appContext ?? Context.empty(), yield* Effect.context())
    return yield* respond(endpoint, { route, services, params: yield* HttpRouter.params })
  })
  for (const path of endpoint.paths) yield* router.add("*", (path || "/") as `/${string}`, serve(path))

  // Only global middleware sees requests outside a router's prefix, and the documents belong at the origin's root.
  yield* router.addGlobalMiddleware((app) => {
    // The router first calls this from the fiber whose context every request will begin with.
    appContext ??= Fiber.getCurrent()?.context
    if (endpoint.documentPaths.length === 0) return app
    return Effect.flatMap(HttpServerRequest.HttpServerRequest, ({ url }) =>
      endpoint.documentPaths.includes(withoutSlash(pathOf(url))) ? respond(endpoint, {}) : app
    )
  })
})

export const layer = <E, R>(
  options: EndpointOptions & AuthOptions<E, R>
): Layer.Layer<ServerTransport, E, HttpRouter.HttpRouter | R> =>
  transportLayer(
    options,
    Effect.gen(function* () {
      const router = yield* HttpRouter.HttpRouter
      const listen = Effect.fnUntraced(function* (accept: Accept) {
        const scope = yield* Scope.fork(yield* Effect.scope)
        const host = yield* Deferred.make<Connections>()
        const endpoint = yield* Scope.provide(Endpoint.make(accept, options, false), scope)
        // Effect's server waits for open responses before it closes its routes' Layers, and ours must be told to end.
        const shutDown = (connections: Connections): Effect.Effect<void> =>
          Effect.andThen(
            connections.quiet.await,
            Effect.uninterruptible(Effect.andThen(Scope.close(scope, Exit.void), connections.release()))
          )
        yield* Effect.forkScoped(Effect.flatMap(Deferred.await(host), shutDown))
        yield* addRoutes(router, endpoint, host)
      })
      return yield* serverTransport(options, listen)
    })
  )
