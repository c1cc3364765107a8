/**
 * Tools from the endpoints of an `HttpApi`. `make` gives definitions, which a client can share, and `layer` serves them
 * with the handlers, middleware and security that the API already has.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as HttpApi from "effect/http-api/HttpApi"
import type * as HttpApiGroup from "effect/http-api/HttpApiGroup"
import * as OpenApi from "effect/http-api/OpenApi"
import type * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import type { Registry } from "../core/Registry.ts"
import type * as Definition from "../definition/Definition.ts"
import type { Details } from "../internal/appRequest.ts"
import * as FlatInput from "../internal/flatInput.ts"
import { methodHints } from "../internal/methodHints.ts"
import { ensureNoneMissed } from "../internal/routerMiddleware.ts"
import type { JsonObject } from "../protocol/Wire.ts"
import type { Needs } from "../server/internal/handlerTypes.ts"
import type * as Validator from "../schema/Validator.ts"
import * as Tool from "../server/Tool.ts"
import * as EndpointSchemas from "./internal/endpointSchemas.ts"
import type { Source } from "./internal/endpointRouter.ts"
import * as InProcess from "./internal/inProcess.ts"
import * as PathParams from "./internal/pathParams.ts"
import type { Options } from "./internal/pathParams.ts"

export type { Details, Options }
export type { Types } from "./internal/endpointSchemas.ts"

/** An endpoint's name, as `"group.endpoint"`. */
export type EndpointName<Groups> = Groups extends HttpApiGroup.Constraint
  ? `${Groups["identifier"]}.${keyof Groups["endpoints"] & string}`
  : never

/** An endpoint by its name, alone or with details for its tool. */
export type Choice<Name extends string> = Name | (Details & { readonly endpoint: Name })

/** What `layer` needs of a derived tool. */
export interface Servable<Handlers> {
  /** For the compiler only. */
  readonly "~handlers"?: Handlers
  /** Where it comes from. */
  readonly source: Source & Pick<FlatInput.FlatInput, "split"> & { readonly fixed: Validator.Fields }
}

/** An endpoint's tool. It is an ordinary one, which also knows its endpoint. */
export interface EndpointTool<T extends Definition.Types, Handlers> extends Tool.Tool<T>, Servable<Handlers> {}

/** The tool for a choice among these groups. */
export type ToolFor<Id extends string, Groups, Chosen, Fixed = never> = Groups extends HttpApiGroup.Constraint
  ? Chosen extends Choice<`${Groups["identifier"]}.${infer Name extends keyof Groups["endpoints"] & string}`>
    ? EndpointTool<
        EndpointSchemas.Types<Groups["endpoints"][Name], Fixed>,
        HttpApiGroup.Service<Id, Groups["identifier"]>
      >
    : never
  : never

const find = (api: HttpApi.Top, name: string): Source | undefined =>
  Object.values(api.groups)
    .flatMap((group) => Object.values(group.endpoints).map((endpoint) => ({ api, group, endpoint })))
    .find(({ endpoint, group }) => `${group.identifier}.${endpoint.identifier}` === name)

const derive = (
  api: HttpApi.Top,
  choice: Choice<string>,
  name: string,
  fixedParams: ReadonlyArray<string>
): Servable<unknown> => {
  const { endpoint: endpointName, ...details }: Details & { readonly endpoint: string } =
    typeof choice === "string" ? { endpoint: choice } : choice
  const source = find(api, endpointName)
  const obstacle = source ? EndpointSchemas.obstacleIn(source.endpoint) : "the API has no such endpoint"
  if (source === undefined || obstacle) throw new TypeError(`${endpointName} cannot be the tool ${name}: ${obstacle}`)

  const { endpoint } = source
  const { fields, split } = FlatInput.make(name, EndpointSchemas.partsOf(endpoint))
  const isFixed = (key: string): boolean => fixedParams.includes(key) && PathParams.isInPath(endpoint, key)
  const summary = Context.getOrUndefined(endpoint.annotations, OpenApi.Summary)
  const tool = Tool.make(name, {
    title: summary,
    description: Context.getOrUndefined(endpoint.annotations, OpenApi.Description) ?? summary,
    ...details,
    annotations: { ...methodHints(endpoint.method), ...details.annotations },
    input: Record.filter(fields, (_, key) => !isFixed(key)),
    success: EndpointSchemas.successOf(endpoint),
    failure: EndpointSchemas.failuresOf(endpoint)
  })
  return { ...tool, source: { ...source, split, fixed: Record.filter(fields, (_, key) => isFixed(key)) } }
}

/**
 * Defines a tool for each endpoint that is named, and for no other. The keys are the tools' names.
 * A path parameter in `fixedParams` is no argument: its value comes from the MCP route, or from `params` in `layer`.
 *
 * @example
 * ```ts
 * import * as HttpApi from "effect/http-api/HttpApi"
 * import * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint"
 * import * as HttpApiGroup from "effect/http-api/HttpApiGroup"
 * import * as Schema from "effect/Schema"
 * import { HttpApiTools } from "mcp-effect/http-api"
 *
 * const get = HttpApiEndpoint.get("get", "/notes/:id", { params: { id: Schema.Int }, success: Schema.String })
 * const Api = HttpApi.make("api").add(HttpApiGroup.make("notes").add(get))
 *
 * const tools = HttpApiTools.make(Api, { get_note: "notes.get" })
 * const features = HttpApiTools.layer(tools)
 * ```
 */
export const make = <
  Id extends string,
  Groups extends HttpApiGroup.Constraint,
  const Choices extends { readonly [name: string]: Choice<EndpointName<Groups>> },
  const Fixed extends string = never
>(
  api: HttpApi.HttpApi<Id, Groups>,
  choices: Choices,
  { fixedParams = [] }: { readonly fixedParams?: ReadonlyArray<Fixed> | undefined } = {}
): { readonly [Name in keyof Choices]: ToolFor<Id, Groups, Choices[Name], Fixed> } =>
  Record.map<string, Choice<string>, unknown>(choices, (choice, name) =>
    derive(api as never, choice, name, fixedParams)
  ) as never

const unguarded =
  "The app has router middleware that HttpApiTools.layer was not given, so a tool could call an endpoint without the " +
  "guard that REST has. Provide the middleware's Layer to the tools too."

const checkMiddleware = Layer.fresh(
  Layer.effectDiscard(Effect.contextWith((own: Context.Context<never>) => ensureNoneMissed(own, unguarded)))
)

/**
 * Serves the tools for as long as the Layer lives. It needs the handlers of their groups, as `HttpApiBuilder.group`
 * provides them. Each call is a request to the endpoint's own route, with the headers of the MCP request.
 *
 * @example
 * ```ts
 * import * as HttpApi from "effect/http-api/HttpApi"
 * import * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint"
 * import * as HttpApiGroup from "effect/http-api/HttpApiGroup"
 * import { HttpApiTools } from "mcp-effect/http-api"
 *
 * const Api = HttpApi.make("api").add(HttpApiGroup.make("cache").add(HttpApiEndpoint.delete("clear", "/cache")))
 * const tools = HttpApiTools.make(Api, { clear_cache: "cache.clear" })
 *
 * // On stdio no request brings a credential.
 * const features = HttpApiTools.layer(tools, { headers: { "x-api-key": process.env.API_KEY } })
 * ```
 */
export const layer = <Tools extends { readonly [name: string]: Servable<unknown> }, R = never>(
  tools: Tools,
  options: Options<R> = {}
): Layer.Layer<never, never, Registry | Required<Tools[keyof Tools]>["~handlers"] | Needs<R>> => {
  type Untyped = EndpointTool<Definition.Plain<JsonObject, unknown, unknown>, unknown>
  const serve = ({ source, toLayer }: Untyped): Layer.Layer<never, never, Registry> =>
    Layer.unwrap(
      Effect.map(InProcess.make(source, options as Options), (invoke) =>
        toLayer(
          Effect.fnUntraced(function* (input) {
            const bound = yield* PathParams.bound(options as Options)
            const fixed = yield* PathParams.decode(source.fixed, bound)
            return yield* invoke(yield* source.split({ ...input, ...fixed }), bound)
          })
        )
      )
    )
  return Layer.mergeAll(
    options.ignoreOtherMiddleware ? Layer.empty : checkMiddleware,
    ...Object.values(tools).map((tool) => serve(tool as Untyped))
  )
}

/** A Layer's needs, with those that Effect expects from a router as those of any tool's handler. */
export type AsToolNeeds<R> = R extends HttpRouter.Request<"Requires", infer Service> ? Needs<Service> : R

/**
 * `Layer.provide` for a group's handlers. What they need for each request can then come from a Layer or from
 * `Middleware.provide`, on any transport, and not only from `HttpRouter.serve`. Only the types differ.
 *
 * @example
 * ```ts
 * import { Context, Layer, Schema } from "effect"
 * import { HttpApi, HttpApiBuilder, HttpApiEndpoint, HttpApiGroup } from "effect/http-api"
 * import { HttpApiTools } from "mcp-effect/http-api"
 *
 * class Motto extends Context.Service<Motto, string>()("Motto") {}
 *
 * const get = HttpApiEndpoint.get("get", "/motto", { success: Schema.String })
 * const Api = HttpApi.make("api").add(HttpApiGroup.make("motto").add(get))
 * const handlers = HttpApiBuilder.group(Api, "motto", (handlers) => handlers.handle("get", () => Motto))
 *
 * const features = HttpApiTools.layer(HttpApiTools.make(Api, { motto: "motto.get" })).pipe(
 *   HttpApiTools.provide(handlers),
 *   Layer.provide(Layer.succeed(Motto, "Onward"))
 * )
 * ```
 */
export const provide =
  <Handlers, E2, R2>(handlers: Layer.Layer<Handlers, E2, R2>) =>
  <A, E, R>(self: Layer.Layer<A, E, R>): Layer.Layer<A, E | E2, Exclude<R, Handlers> | AsToolNeeds<R2>> =>
    Layer.provide(self, handlers) as Layer.Layer<A, E | E2>
