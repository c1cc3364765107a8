/**
 * One endpoint's route, behind the router middleware that a REST request to it would pass.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpApi from "effect/http-api/HttpApi"
import * as HttpApiBuilder from "effect/http-api/HttpApiBuilder"
import type * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint"
import type * as HttpApiGroup from "effect/http-api/HttpApiGroup"
import * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as AppRequest from "../../internal/appRequest.ts"
import { Ambient } from "../../server/internal/handlerServices.ts"

export interface Source {
  readonly api: HttpApi.Top
  readonly group: HttpApiGroup.Top
  readonly endpoint: HttpApiEndpoint.Top
}

export type App = ReturnType<HttpRouter.HttpRouter["asHttpEffect"]>

/** Gives the app for a request whose path starts with the values of these parameters. */
export type AppFor = (prefixParams: ReadonlyArray<string>) => Effect.Effect<App>

type Route = HttpRouter.Route<unknown, unknown>

/** A route's path is its endpoint's, with some escapes for the router. */
const unescaped = (path: string): string => path.replaceAll("(.*?)", "").replaceAll("::", ":")

/**
 * A group's route begins by putting the services that its Layer was built with over the request's, and offers no hook
 * after that. So the fiber's next change of context is amended, to keep what the request has set.
 */
const withRequestFirst = (route: Route): Route => ({
  ...route,
  handler: Effect.withFiber((fiber) => {
    const { context, setContext } = fiber
    const built = Context.get(context, Ambient).built.mapUnsafe
    const ofRequest = [...context.mapUnsafe].filter(([key, service]) => built.get(key) !== service)
    fiber.setContext = (withLayers) => {
      fiber.setContext = setContext
      fiber.setContext(Context.makeUnsafe(new Map([...withLayers.mapUnsafe, ...ofRequest])))
    }
    return route.handler
  })
})

const routesOf = Effect.fnUntraced(function* ({ api, endpoint, group }: Source) {
  let routes: ReadonlyArray<Route> = []
  const addAll = (all: ReadonlyArray<Route>) => Effect.sync(() => void (routes = all))
  const collector = { ...(yield* HttpRouter.make), addAll } as HttpRouter.HttpRouter
  // The type of `HttpApiTools.layer` asks for the group's handlers, and only multipart needs the rest.
  const layer = HttpApiBuilder.layer(HttpApi.make(api.identifier).add(group)) as Layer.Layer<never>
  yield* Effect.provideService(Layer.build(layer), HttpRouter.HttpRouter, collector)
  return routes.filter(({ method, path }) => method === endpoint.method && unescaped(path) === unescaped(endpoint.path))
})

const Destination = Context.Reference<App | undefined>("mcp-effect/http-api/Destination", {
  defaultValue: () => undefined
})

const divert = (routing: Effect.Effect<unknown, unknown>) => Effect.flatMap(Destination, (app) => app ?? routing)

/**
 * A router shows its global middleware only around its own routing. So one more is added, which leads to our app
 * instead. The server is running by now: ours is the last and innermost, and the server's own chain is without it.
 */
const behindGlobalMiddleware = Effect.fnUntraced(function* (router: HttpRouter.HttpRouter, app: App) {
  yield* router.addGlobalMiddleware<never, never>(divert as never)
  return Effect.provideService(router.asHttpEffect(), Destination, app)
})

/** The endpoint has a router to itself, so that no argument can lead to another, as the id "me" might. */
export const make: (source: Source) => Effect.Effect<AppFor, never, Scope.Scope> = Effect.fnUntraced(
  function* (source) {
    const routes = (yield* routesOf(source)).map(withRequestFirst)
    const built = yield* Effect.context()
    const host = Context.getOrUndefined(built, HttpRouter.HttpRouter)
    const apps = new Map<string, App>()

    const create = Effect.fnUntraced(
      function* (prefix: string, isHosted: boolean) {
        const router = yield* HttpRouter.make
        // It takes the routes' middleware from the context.
        yield* (prefix === "" ? router : router.prefixed(prefix)).addAll(routes) as Effect.Effect<void>
        return host && isHosted ? yield* behindGlobalMiddleware(host, router.asHttpEffect()) : router.asHttpEffect()
      },
      Effect.updateContext((_request: Context.Context<never>) => built)
    )

    return Effect.fnUntraced(function* (prefixParams: ReadonlyArray<string>) {
      const prefix = prefixParams.map((name) => `/:${name}`).join("")
      const isHosted = (yield* AppRequest.carrier) !== undefined
      const key = `${isHosted}${prefix}`
      if (!apps.has(key)) apps.set(key, yield* create(prefix, isHosted))
      return apps.get(key)!
    })
  }
)
