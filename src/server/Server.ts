/**
 * The server: a Registry of features, a table of handlers over it, and a Session for each link that a transport
 * brings. One definition serves all five revisions, and its capabilities follow from what is registered.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { onRequest, type Role, type Route } from "../core/Connection.ts"
import * as Hooks from "../core/Hooks.ts"
import * as Provided from "../core/internal/provided.ts"
import { serverHooks } from "../internal/usage.ts"
import { Registry, type Service as RegistryService } from "../core/Registry.ts"
import { Session } from "../core/Session.ts"
import { ServerTransport } from "../core/Transport.ts"
import { ProtocolError, type TransportError } from "../protocol/Errors.ts"
import * as Methods from "../protocol/Methods.ts"
import * as Revision from "../protocol/Revision.ts"
import * as Wire from "../protocol/Wire.ts"
import { cacheFields } from "./internal/cache.ts"
import * as Extensions from "./internal/extensions.ts"
import * as FeatureRoutes from "./internal/featureRoutes.ts"
import * as ChangeFanout from "./internal/changeFanout.ts"
import { Seal } from "./Seal.ts"
import { Ambient } from "./internal/handlerServices.ts"
import type { ListOptions } from "./internal/listRoutes.ts"
import * as SubscriptionRoutes from "./internal/subscriptionRoutes.ts"

/** What describes a server. */
export interface Options<E, R> extends Wire.Implementation, ListOptions {
  /** Its tools, resources, prompts and methods: their Layers, merged. */
  readonly features?: Layer.Layer<never, E, R> | undefined
  /** Tells the model how to use it. */
  readonly instructions?: string | undefined
  /** The revisions that it speaks. The default is all. */
  readonly revisions?: ReadonlyArray<Revision.Version> | undefined
  /** What it declares although nothing of the kind is registered yet. A client learns capabilities only once. */
  readonly offers?: ReadonlyArray<Wire.Watchable | "completions"> | undefined
}

/** The most that a session remembers of `initialize`, in characters of JSON. */
const maxHandshakeSize = 65_536

const makeRole = (
  options: Options<unknown, unknown>,
  registry: RegistryService,
  fanout: ChangeFanout.ChangeFanout
): Role => {
  const {
    cache,
    features: _features,
    instructions,
    offers = [],
    pageSize: _pageSize,
    revisions: versions,
    ...info
  } = options
  const revisions = Revision.all.filter(({ version }) => versions?.includes(version) ?? true)

  const isOffered = (capability: Wire.Watchable | "completions"): boolean =>
    offers.includes(capability) ||
    (capability === "completions"
      ? registry.offers("prompts") || registry.offers("resourceTemplates")
      : registry.offers(capability) || (capability === "resources" && registry.offers("resourceTemplates")))

  const capabilities = (): Wire.ServerCapabilities => ({
    tools: isOffered("tools") ? { listChanged: true } : undefined,
    resources: isOffered("resources") ? { listChanged: true, subscribe: true } : undefined,
    prompts: isOffered("prompts") ? { listChanged: true } : undefined,
    completions: isOffered("completions") ? {} : undefined,
    logging: {},
    extensions: Extensions.declared(registry)
  })

  const initialize = onRequest(
    Methods.Initialize,
    ({ capabilities: declared, clientInfo, protocolVersion }, { connection }) => {
      // Admission has refused a second one, unless a hook held the first back until both were in.
      if (connection.state) return Effect.fail(ProtocolError.of("InvalidRequest", "The session is already initialized"))
      const offerable = revisions.filter(({ stateless }) => !stateless)
      const revision = Revision.find(protocolVersion, offerable) ?? offerable[0]
      if (revision === undefined) return Effect.fail(ProtocolError.unsupportedVersion(protocolVersion, revisions))
      const state = {
        version: revision.version,
        capabilities: declared,
        client: clientInfo && { ...clientInfo, icons: undefined }
      }
      if (JSON.stringify(state).length > maxHandshakeSize) {
        return Effect.fail(
          ProtocolError.of("InvalidParams", `The client's capabilities and info exceed ${maxHandshakeSize} characters`)
        )
      }
      const result = { protocolVersion: revision.version, capabilities: capabilities(), serverInfo: info, instructions }
      return Effect.as(connection.update(state), result)
    }
  )

  const discover = onRequest(Methods.Discover, () =>
    Effect.succeed({
      supportedVersions: revisions.map(({ version }) => version),
      capabilities: capabilities(),
      instructions,
      ...cacheFields(cache),
      _meta: { [Wire.MetaKey.server]: info }
    })
  )

  const { listen, onRefresh, onState, subscribe, unsubscribe } = SubscriptionRoutes.make(registry, fanout, capabilities)
  const ping = onRequest(Methods.Ping, () => Effect.succeed({}))
  const setLevel = onRequest(Methods.SetLevel, ({ level }, call) =>
    SubscriptionRoutes.amend(call, () => ({ logLevel: level }))
  )
  const features = FeatureRoutes.routes(registry, options)

  const table = new Map<string, { readonly route: Route; readonly needs?: keyof typeof features }>()
  for (const route of [initialize, discover, ping, setLevel, listen]) table.set(route.method.name, { route })
  for (const route of [subscribe, unsubscribe]) table.set(route.method.name, { route, needs: "resources" })
  for (const needs of ["tools", "resources", "prompts", "completions"] as const) {
    for (const route of features[needs]) table.set(route.method.name, { route, needs })
  }

  const route = (method: string): Route | undefined => {
    const row = table.get(method)
    if (row === undefined) return Extensions.route(registry, method)
    return row.needs === undefined || isOffered(row.needs) ? row.route : undefined
  }
  return { side: "server", info, revisions, route, onState, onRefresh }
}

const takeHooks = Effect.flatMap(Hooks.all, (all) =>
  Effect.forEach(all, (hooks) => (hooks.forServer ? serverHooks.take(hooks) : Effect.void))
)

/** A running server. */
export class Server extends Context.Service<Server, { readonly registry: RegistryService }>()("mcp-effect/Server") {
  /**
   * Serves the features on the transport that is provided, for as long as the Layer lives.
   *
   * @example
   * ```ts
   * import { Effect, Layer } from "effect"
   * import { Server, Stdio, Tool } from "mcp-effect"
   *
   * const features = Tool.make("hello").toLayer(() => Effect.succeed("Hello"))
   * const main = Layer.launch(Layer.provide(Server.layer({ name: "greeter", version: "1.0.0", features }), Stdio.layer))
   * ```
   */
  static layer<E = never, R = never>(
    options: Options<E, R>
  ): Layer.Layer<Server, E | TransportError, ServerTransport | Exclude<R, Registry>> {
    const start = Effect.gen(function* () {
      const provided = Option.getOrUndefined(yield* Effect.serviceOption(Registry))
      // A server that is built inside another must not take that one's Registry for one that was meant for it.
      const enclosing = Context.getOrUndefined((yield* Ambient).built, Registry)
      const isShared = provided !== undefined && provided.watch !== enclosing?.watch
      const registry = isShared ? provided : yield* Registry.make
      const own = (yield* Effect.context()).pipe(
        Context.add(Registry, registry),
        Context.add(Seal, yield* Seal.current)
      )
      // A flat context, to which each request can add without copying it.
      const services = Context.makeUnsafe<unknown>(Context.add(own, Ambient, { built: own, entered: own }).mapUnsafe)
      // Its features may take long to build, while another server waits to see these taken.
      yield* takeHooks
      // `Layer.build` keeps what it memoises from other servers, but sees what an enclosing one has built.
      const { features = Layer.empty } = options
      const built = yield* Effect.provideContext(Layer.build(enclosing ? Layer.fresh(features) : features), services)

      const role = makeRole(options, registry, yield* ChangeFanout.make(registry, options.name))
      const hooked = Provided.withHooksOf(built, services)
      yield* Effect.provideContext(takeHooks, hooked)
      // A server within another's features starts before the hooks beside it can have been taken.
      if (!enclosing) yield* serverHooks.ensureNoneMisplaced
      const accept = yield* Effect.provideContext((yield* Session.current).serve(role), hooked)
      const { grace, listen } = yield* ServerTransport
      yield* grace === undefined ? listen(accept) : Extensions.withGrace(registry, grace, listen(accept))
      return { registry }
    })
    return Layer.effect(Server, Provided.resolving("server", start)) as Layer.Layer<
      Server,
      E | TransportError,
      ServerTransport | Exclude<R, Registry>
    >
  }
}
