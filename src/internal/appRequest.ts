/**
 * What the HttpApi and Rpc adapters share: how a tool is chosen, and the headers that the app's own middleware sees.
 */
import * as Effect from "effect/Effect"
import * as Headers from "effect/http/Headers"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Option from "effect/Option"
import type { ToolError } from "../protocol/Errors.ts"
import type * as Tool from "../server/Tool.ts"
import * as Secrets from "./secrets.ts"

/** What a derived tool can be given, beyond or in place of what its source says. */
export type Details = Omit<Tool.Options<never, never, never>, "input" | "success" | "failure">

/** How derived tools are served. */
export interface Options<R = never> {
  /**
   * Headers for the app's middleware, over those of the MCP request. Where there is no HTTP request, as on stdio, this
   * is how a call gets its credentials. An Effect runs for each call.
   */
  readonly headers?: Secrets.Named | Effect.Effect<Secrets.Named, ToolError, R> | undefined
  /**
   * Says that the router middleware which these tools lack is meant only for other routes. Without this, an app that
   * has such middleware does not start.
   */
  readonly ignoreOtherMiddleware?: boolean | undefined
}

/** These describe the MCP message, its connection or its span, and would be false of the request that it leads to. */
const ofMessage =
  /^(content-.*|accept(-encoding)?|transfer-encoding|connection|upgrade|range|if-.*|idempotency-key|traceparent|tracestate|b3|x-b3-.*)$/

/** The HTTP request that carried the call, if one did. */
export const carrier: Effect.Effect<HttpServerRequest | undefined> = Effect.map(
  Effect.serviceOption(HttpServerRequest),
  Option.getOrUndefined
)

export const headersOf = <R>({ headers = {} }: Options<R>): Effect.Effect<Headers.Headers, ToolError, R> =>
  Effect.zipWith(carrier, Effect.isEffect(headers) ? headers : Effect.succeed(headers), (request, given) =>
    Headers.setAll(
      Headers.fromInput(Object.entries<string>(request?.headers ?? {}).filter(([name]) => !ofMessage.test(name))),
      Secrets.revealed(given)
    )
  )
