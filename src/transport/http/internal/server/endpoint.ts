/**
 * The way of every HTTP request, whichever server brought it: path, Host and Origin, CORS, Verifier, and then
 * Streamable HTTP or legacy SSE. Closing the scope turns new requests away and lets running ones finish.
 */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Accept } from "../../../../core/Transport.ts"
import type { Checks as Verifier } from "../../Verifier.ts"
import { notRunHeader } from "../notRun.ts"
import * as Body from "./body.ts"
import { type Exchange, notAllowed, reject, rejectLate, setHeaders } from "./exchange.ts"
import { matcher, noParams, pathOf, withoutSlash } from "./paths.ts"
import * as SseServer from "./sseServer.ts"
import { type AuthOptions, type EndpointOptions, pathsOf, sessionHeaderOf, timesOf } from "./serverOptions.ts"
import * as ServerContext from "./serverContext.ts"
import * as StreamableServer from "./streamableServer.ts"

export interface Endpoint {
  /** `path` is what to route by, where an app has routed the request already. */
  readonly handle: (exchange: Exchange, path?: string) => void
  /** Where it serves MCP. */
  readonly paths: ReadonlyArray<string>
  /** Where it serves the Verifier's documents, from the root of the origin. */
  readonly documentPaths: ReadonlyArray<string>
  /** How many milliseconds a peer may leave a response unread. */
  readonly patience: number
}

const preflight = (exchange: Exchange, methods: string): void => {
  setHeaders(exchange, {
    "access-control-allow-methods": methods,
    // The names of `Mcp-Param-*` headers depend on the tool, so no list would do.
    "access-control-allow-headers": exchange.headers["access-control-request-headers"] ?? "",
    "access-control-max-age": "600"
  })
  exchange.respond(204)
}

/** Answers a request for a path that no route serves. */
export const serveDocument = (documents: Verifier["documents"] = {}, exchange: Exchange, mcpPath: string): void => {
  const path = withoutSlash(pathOf(exchange.target))
  const document = Object.entries(documents).find(([at]) => withoutSlash(at) === path)?.[1]
  if (document === undefined) return reject(exchange, { status: 404, message: `Not found. MCP is at ${mcpPath}` })
  exchange.setHeader("access-control-allow-origin", "*")
  if (exchange.method === "OPTIONS") return preflight(exchange, "GET")
  if (exchange.method !== "GET") return reject(exchange, notAllowed("GET", "This document is read with GET"))
  exchange.respond(200, { type: "application/json", text: JSON.stringify(document) })
}

export const make: (
  accept: Accept,
  options: EndpointOptions & AuthOptions<unknown, unknown>,
  isBoundToLoopback: boolean
) => Effect.Effect<Endpoint, never, Scope.Scope> = Effect.fnUntraced(function* (accept, options, isBoundToLoopback) {
  const server = yield* ServerContext.make(accept, options, isBoundToLoopback)
  const { guard, verifier } = server
  const { isNamed, screen } = guard
  const documents = { ...verifier?.documents }
  const { path, ssePath } = pathsOf(options)
  const exposed = `${sessionHeaderOf(options)}, www-authenticate, retry-after, ${notRunHeader}`
  let isClosing = false

  const read = Body.reader(server.maxFrameBytes)
  const readBody: Body.ReadBody = (exchange, onFrame) =>
    read(exchange, (frame) => (isClosing ? rejectLate(exchange) : onFrame(frame)))
  const routes = [{ path, match: matcher(path), guard, ...(yield* StreamableServer.make(server, readBody, options)) }]
  if (ssePath !== undefined) {
    const own = verifier?.alsoAt && (yield* verifier.alsoAt(withoutSlash(ssePath), withoutSlash(path)))
    // Whatever is checked beside the token is checked on both paths.
    const legacy = own ? server.guardedBy({ ...own, verifyRequest: verifier?.verifyRequest }) : server
    const route = SseServer.make(legacy, readBody, options)
    routes.push({ path: ssePath, match: matcher(ssePath), guard: legacy.guard, ...route })
    Object.assign(documents, own?.documents)
  }

  yield* Effect.addFinalizer(() => {
    isClosing = true
    return Effect.forEach(routes, ({ shutDown }) => shutDown, { concurrency: "unbounded", discard: true })
  })

  const routeOf = (exchange: Exchange, requested: string): (typeof routes)[number] | undefined => {
    for (const route of routes) {
      const params = route.match(requested)
      if (params === undefined) continue
      if (params !== noParams) exchange.params = { ...params, ...exchange.params }
      return route
    }
    return undefined
  }

  const handle: Endpoint["handle"] = (exchange, requested = pathOf(exchange.target)) => {
    const { headers } = exchange
    const route = routeOf(exchange, requested)
    if (route === undefined) return serveDocument(documents, exchange, path)
    const foreign = screen(headers)
    if (foreign) return reject(exchange, foreign)

    if (headers.origin !== undefined) {
      const origin = { "access-control-allow-origin": headers.origin, vary: "origin" }
      setHeaders(exchange, { ...origin, "access-control-expose-headers": exposed })
      if (isNamed(headers.origin)) exchange.setHeader("access-control-allow-credentials", "true")
      if (exchange.method === "OPTIONS") return preflight(exchange, "GET, POST, DELETE")
    }

    if (isClosing) return rejectLate(exchange)
    const refusal = server.misconfiguration()
    if (refusal) return reject(exchange, refusal)
    const { authenticate } = route.guard
    if (authenticate === undefined) return route.handle(exchange, undefined)
    const verifying = server.fork(
      Effect.match(authenticate(exchange), {
        onFailure: (rejection) => reject(exchange, rejection),
        onSuccess: (caller) => (isClosing ? rejectLate(exchange) : route.handle(exchange, caller))
      })
    )
    if (verifying.pollUnsafe() === undefined) exchange.onGone(() => verifying.interruptUnsafe())
  }

  return {
    handle,
    patience: timesOf(options).patience,
    paths: routes.map((route) => withoutSlash(route.path)),
    documentPaths: Object.keys(documents).map(withoutSlash)
  }
})
