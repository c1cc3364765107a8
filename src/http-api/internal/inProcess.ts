/**
 * Calls one endpoint without a network: Effect's own client writes the request and reads the response, and the app's
 * own route handles it. So a tool gets what a REST client would, and is refused where one would be.
 */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpApi from "effect/http-api/HttpApi"
import * as HttpApiClient from "effect/http-api/HttpApiClient"
import { HttpApiSchemaError } from "effect/http-api/HttpApiError"
import * as HttpApiGroup from "effect/http-api/HttpApiGroup"
import * as HttpApiSchema from "effect/http-api/HttpApiSchema"
import * as Headers from "effect/http/Headers"
import * as HttpClient from "effect/http/HttpClient"
import { isHttpClientError } from "effect/http/HttpClientError"
import type { HttpClientRequest } from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as HttpEffect from "effect/http/HttpEffect"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as AppRequest from "../../internal/appRequest.ts"
import { brief, ToolError } from "../../protocol/Errors.ts"
import type { JsonObject } from "../../protocol/Wire.ts"
import * as EndpointRouter from "./endpointRouter.ts"
import * as PathParams from "./pathParams.ts"

/** Takes `params`, `query` and `payload`, and the path parameters that are set for this call. */
export type Invoke = (parts: JsonObject, bound: PathParams.Params) => Effect.Effect<unknown, unknown>

/** The bound parameters that the endpoint's own path lacks. They go before it, as under a router with a prefix. */
const Prefix = Context.Reference<PathParams.Params>("mcp-effect/http-api/Prefix", { defaultValue: () => ({}) })

const exchange = Effect.fnUntraced(function* (
  appFor: EndpointRouter.AppFor,
  request: HttpClientRequest,
  options: AppRequest.Options
) {
  const carrier = yield* AppRequest.carrier
  const prefix = yield* Prefix
  const app = yield* appFor(Object.keys(prefix))
  const own = HttpServerRequest.fromClientRequest(request)
  const incoming = own.modify({
    url:
      Object.values(prefix)
        .map((value) => `/${encodeURIComponent(value)}`)
        .join("") + own.url,
    headers: Headers.merge(yield* AppRequest.headersOf(options), request.headers),
    remoteAddress: carrier?.remoteAddress ?? Option.none(),
    peerAddress: carrier?.peerAddress ?? Option.none(),
    protocol: carrier?.protocol ?? "http"
  })
  let response: HttpClientResponse | undefined
  const receive = (_: unknown, sent: HttpServerResponse.HttpServerResponse) => {
    response = HttpServerResponse.toClientResponse(sent, { request })
    // A body may need the request's Scope, which closes after this.
    return Effect.interruptible(response.arrayBuffer)
  }
  const handled = Effect.provideService(
    HttpEffect.toHandled(app, receive),
    HttpServerRequest.HttpServerRequest,
    incoming
  )
  const exit = yield* Effect.exit(handled)
  if (exit._tag === "Success") return response!
  // A crash is reported as any tool's is.
  if (response === undefined || response.status >= 500) return yield* Effect.failCause(exit.cause).pipe(Effect.orDie)
  const error = Cause.squash(exit.cause)
  if (!HttpApiSchemaError.is(error)) return response
  return yield* new ToolError({
    message: `The endpoint refused its ${error.kind.toLowerCase()}: ${error.cause.message}`
  })
})

type Send = (parts: JsonObject) => Effect.Effect<unknown, unknown>

/** Headers come from the caller's request and are not arguments, so the client must not ask for them. */
const clientOf = (
  { api, endpoint, group }: EndpointRouter.Source,
  httpClient: HttpClient.HttpClient.With<ToolError>
) => {
  const alone = HttpApiGroup.make("group")
    .add({ ...endpoint, headers: undefined })
    .annotateMerge(group.annotations)
  return HttpApiClient.makeWith(HttpApi.make(api.identifier).add(alone).annotateMerge(api.annotations), {
    httpClient,
    baseUrl: "http://localhost"
  }).pipe(
    // A client middleware that the app has for its own calls would lend the caller the app's credentials.
    Effect.updateContext((_context: Context.Context<never>) => Context.empty() as Context.Context<unknown>),
    Effect.map((client: object) => (client as { group: Record<string, Send> }).group[endpoint.identifier]!)
  )
}

const hasHeaders = (value: unknown): value is HttpApiSchema.withHeaders<unknown, unknown> =>
  Predicate.hasProperty(value, HttpApiSchema.WithHeadersValueTypeId)

const maxErrorLength = 4096

/** An error that the endpoint does not declare. */
const explain = (error: unknown): Effect.Effect<never, unknown> => {
  if (Schema.isSchemaError(error)) return Effect.fail(new ToolError({ message: error.message }))
  const response = isHttpClientError(error) ? error.response : undefined
  if (response === undefined) return Effect.fail(error)
  return Effect.flatMap(Effect.orDie(response.text), (text) =>
    Effect.fail(new ToolError({ message: `HTTP ${response.status}\n${brief(text, maxErrorLength)}`.trimEnd() }))
  )
}

export const make: (
  source: EndpointRouter.Source,
  options: AppRequest.Options
) => Effect.Effect<Invoke, never, Scope.Scope> = Effect.fnUntraced(function* (source, options) {
  const { endpoint } = source
  const appFor = yield* EndpointRouter.make(source)
  const httpClient = HttpClient.makeWith<ToolError, never, ToolError, never>(
    Effect.flatMap((request) => exchange(appFor, request, options)),
    Effect.succeed
  )
  const send = yield* clientOf(source, httpClient)
  return (parts: JsonObject, bound: PathParams.Params) =>
    PathParams.check(endpoint, parts.params, bound).pipe(
      Effect.andThen(send(parts)),
      Effect.provideService(
        Prefix,
        Record.filter(bound, (_, name) => !PathParams.isInPath(endpoint, name))
      ),
      Effect.map((value) => (hasHeaders(value) ? value.body : value)),
      Effect.catch(explain)
    )
})
