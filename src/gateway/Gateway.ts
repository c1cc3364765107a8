/**
 * Mounts an upstream server into a Registry. Results, errors, progress, cancellation, questions and changes pass
 * through, whichever era each side speaks. An upstream that dies is connected again, and takes nothing else down.
 *
 * In internal/: upstream is one connection, upstreamPool says whose it is, catalog mirrors the lists, forward carries
 * a call.
 */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import {
  type ClientOptions,
  Extension,
  Registry,
  type RequestError,
  type ServerDescription,
  type Transport,
  type Wire
} from "../index.ts"
import { Tasks } from "../tasks/index.ts"
import * as Catalog from "./internal/catalog.ts"
import * as CustomMethods from "./internal/customMethods.ts"
import type { Forwarding } from "./internal/entries.ts"
import * as Forward from "./internal/forward.ts"
import * as SuspendedCalls from "./internal/suspendedCalls.ts"
import type { Status } from "./internal/upstream.ts"
import * as UpstreamPool from "./internal/upstreamPool.ts"
import { Uris } from "./internal/uris.ts"

export type { Status }

/** How an upstream is mounted. */
export interface Options extends Pick<ClientOptions, "info" | "revision" | "connectTimeout"> {
  /** What messages call it. */
  readonly name: string
  /** Put before the names of its tools, prompts and custom methods. A tool's name is then made fit for model providers. */
  readonly prefix?: string | undefined
  /** Chooses among its tools, by their own listings. The others are neither listed nor callable. */
  readonly filter?: ((tool: Wire.Tool) => boolean) | undefined
  /** Chooses among its custom methods, by their own names. By default all are passed on. */
  readonly methods?: ((name: string) => boolean) | undefined
  /** What the first connection declares. If whoever started the gateway declares the same, it is not opened again. */
  readonly capabilities?: Wire.ClientCapabilities | undefined
  /** Hears how the first connection stands. */
  readonly onStatus?: ((status: Status) => void) | undefined
  /** Fail if it cannot be reached at the start. By default that is logged, and it is mounted once it answers. */
  readonly required?: boolean | undefined
  /** How long a call may take if its caller does not cancel it. The default is an hour. */
  readonly timeout?: Duration.Input | undefined
  /** How many connections callers may hold to a handshake-era upstream. The default is 32. */
  readonly maxConnections?: number | undefined
  /** How long such a connection is kept without use, at least. By default it is kept until its room is needed. */
  readonly idleTimeout?: Duration.Input | undefined
  /** How many calls may wait for a stateless caller to come back with answers. The default is 1,024. */
  readonly maxParked?: number | undefined
}

/** The upstream has a tool or prompt whose name is already taken. */
export class NameClash extends Data.TaggedError("NameClash")<{ readonly message: string }> {}

/** How long an upstream that is not required may hold up the start. */
const startPatience = "10 seconds"

/** How long a mount's resources wait for those of the mounts before it. */
const orderPatience = "5 seconds"

/** On a mount's entry in the Registry: waits until it has started, or has given up waiting for its upstream. */
const started = Symbol("started")
type Mounting = Extension.Extension & { readonly [started]?: Effect.Effect<void> }

const keyPrefix = "mcp-effect/gateway/"

/** The mount's name as it can stand in a URI or a task's id, and unlike that of any other mount. */
const labelOf = (registry: Registry["Service"], name: string, count = 1): string => {
  const label = Extension.portableName(count === 1 ? name : `${name}-${count}`)
  return registry.get("extensions", keyPrefix + label) ? labelOf(registry, name, count + 1) : label
}

type Mounted = Effect.Effect<
  ServerDescription | undefined,
  NameClash | RequestError,
  Registry | Transport.ClientTransport | Scope.Scope
>

/** Of two mounts with one URI the first keeps it. With `inOrder`, that does not depend on which upstream answers first. */
const make: (options: Options, inOrder: boolean) => Mounted = Effect.fnUntraced(function* (options, inOrder) {
  const { connectTimeout, filter, info, methods = () => true, name, prefix = "", revision } = options
  const registry = yield* Registry
  const scope = yield* Scope.fork(yield* Effect.scope)
  const label = labelOf(registry, name)
  let clash: string | undefined
  let runner = Option.getOrUndefined(yield* Effect.serviceOption(Tasks.TaskRunner))

  const abandon = Extension.onRequest(Extension.Abandon, ({ ticket }, call) =>
    Effect.as(suspended.cancel(call, ticket), {})
  )
  const earlier = inOrder ? registry.list("extensions").flatMap((other: Mounting) => other[started] ?? []) : []
  const hasStarted = yield* Deferred.make<void>()
  const entry: Mounting = {
    key: keyPrefix + label,
    [started]: Deferred.await(hasStarted),
    refresh: (list) => catalog.refresh(list),
    routeOf: (method) => (method === Extension.Abandon.name ? abandon : undefined),
    accepts: ({ ticket }) => suspended.has(ticket)
  }
  yield* registry.add("extensions", entry)

  /** Declares what the upstream does, where its methods can be called by their own names. */
  const declare = Effect.fnUntraced(
    function* ({ capabilities: { extensions = {} } }: ServerDescription) {
      for (const [id, settings] of Object.entries(extensions)) {
        const key = `${keyPrefix}${label}/${id}`
        if (id === Tasks.extensionId) {
          runner ??= Context.get(yield* Layer.build(Tasks.layer({ name: `gateway.${label}` })), Tasks.TaskRunner)
        } else if (prefix === "" && !registry.get("extensions", key)) {
          yield* registry.add("extensions", { key, id, settings: settings as Wire.JsonObject })
        }
      }
    },
    Effect.provideService(Registry, registry),
    Scope.provide(scope),
    Effect.uninterruptible
  )

  const catalog: Catalog.Catalog = yield* Catalog.make({
    name,
    prefix,
    filter,
    forwarding: () => forwarding,
    onClash: (message) => (clash ??= message)
  })
  const suspended: SuspendedCalls.SuspendedCalls = yield* SuspendedCalls.make(options.maxParked ?? 1024)
  const pool: UpstreamPool.UpstreamPool = yield* UpstreamPool.make({
    name,
    client: { info, revision, connectTimeout },
    mirror: (upstream, client) =>
      Effect.gen(function* () {
        if (upstream === pool.primary) yield* declare(client.server)
        if (client.server.capabilities.resources) yield* Effect.timeoutOption(Effect.all(earlier), orderPatience)
        yield* catalog.mirror(upstream, client)
      }),
    onStatus: options.onStatus,
    capabilities: options.capabilities,
    maxConnections: options.maxConnections ?? 32,
    idleTimeout: options.idleTimeout
  })
  const send = Forward.make({ name, pool, suspended, runner: () => runner, timeout: options.timeout ?? "1 hour" })
  const forwarding: Forwarding = { pool, send, registry, uris: new Uris(registry, label), prefix, names: new Map() }
  yield* CustomMethods.add({ label, prefix, registry, send, allows: methods })

  const first = options.required
    ? pool.primary.client
    : Effect.orElseSucceed(Effect.timeout(pool.primary.client, startPatience), () => undefined)
  const client = yield* Effect.ensuring(first, Deferred.succeed(hasStarted, undefined))
  if (clash) return yield* new NameClash({ message: clash })
  return client?.server
})

/**
 * Mounts the server behind the transport until the scope closes, and says what it is, if it has answered yet.
 *
 * @example
 * ```ts
 * import { Effect, Layer } from "effect"
 * import { Process } from "mcp-effect"
 * import { Gateway } from "mcp-effect/gateway"
 *
 * const files = Gateway.mount({ name: "files", required: true }).pipe(
 *   Effect.tap((server) => Effect.log(server?.instructions)),
 *   Layer.effectDiscard,
 *   Layer.provide(Process.layer("node files.js"))
 * )
 * ```
 */
export const mount = (
  options: Options
): Effect.Effect<
  ServerDescription | undefined,
  NameClash | RequestError,
  Registry | Transport.ClientTransport | Scope.Scope
> => make(options, false)

/**
 * A server's features, taken from the server behind the transport that is provided.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Process } from "mcp-effect"
 * import { Gateway } from "mcp-effect/gateway"
 *
 * const files = Layer.provide(Gateway.layer({ name: "files", prefix: "files_" }), Process.layer("node files.js"))
 * ```
 */
export const layer = (
  options: Options
): Layer.Layer<never, NameClash | RequestError, Registry | Transport.ClientTransport> =>
  Layer.effectDiscard(make(options, true))
