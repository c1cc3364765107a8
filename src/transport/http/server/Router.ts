/**
 * The endpoints as routes of an app's own HttpRouter, under its prefix and behind its middleware.
 */
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import { type Accept, ServerTransport } from "../../../core/Transport.ts"
import * as Endpoint from "./Endpoint.ts"
import { pathOf } from "./Exchange.ts"
import type { EndpointOptions } from "./Options.ts"
import { withBothContexts } from "./Site.ts"
import * as Web from "./Web.ts"

const serve = Effect.fnUntraced(function* (endpoint: Endpoint.Endpoint, path: string) {
  const request = yield* HttpServerRequest.HttpServerRequest
  // The request's scope closes when the response is complete or the peer has gone.
  const signal = yield* Effect.abortSignal
  const web = yield* Effect.option(HttpServerRequest.toWeb(request, { signal }))
  if (web._tag === "None") return HttpServerResponse.text("The request has no valid URL\n", { status: 400 })
  const target = path + request.url.slice(pathOf(request.url).length)
  return HttpServerResponse.fromWeb(yield* Effect.promise(() => Web.respond(endpoint, web.value, target)))
})

export const layer = (options: EndpointOptions): Layer.Layer<ServerTransport, never, HttpRouter.HttpRouter> =>
  Layer.effect(
    ServerTransport,
    Effect.gen(function* () {
      const [router, inContext] = [yield* HttpRouter.HttpRouter, yield* withBothContexts]
      const listen = Effect.fnUntraced(function* (accept: Accept) {
        const endpoint = yield* Endpoint.make(accept, options, false)
        for (const path of endpoint.paths) yield* router.add("*", (path || "/") as `/${string}`, serve(endpoint, path))
      }, inContext)
      return { listen }
    })
  )
