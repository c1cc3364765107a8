/**
 * Middleware: a function from a Layer of features to the same features, wrapped. It applies to whatever that Layer
 * registers, then or later, and the last one applied runs first.
 */
import * as Effect from "effect/Effect"
import type * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { Call, type Caller } from "../core/Call.ts"
import { type Entries, type Entry, type Kind, Registry, type Work } from "../core/Registry.ts"
import { withoutCallSite } from "../internal/callSite.ts"
import { type ProtocolError, ToolError } from "../protocol/Errors.ts"
import type * as Wire from "../protocol/Wire.ts"
import { failIfError, onOwnError, toProtocolError, toResult, Undeclared } from "./internal/failures.ts"
import { capture } from "./internal/handlerServices.ts"
import type { Needs, Unmapped } from "./internal/handlerTypes.ts"

/** Wraps features. It needs the services `Requires`, and gives their handlers `Provides`. */
export type Middleware<Requires = never, Provides = never> = <A, E, R>(
  features: Layer.Layer<A, E, R>
) => Layer.Layer<A, E, Registry | Exclude<R, Needs<Provides>> | Needs<Requires>>

/** What a request is about. */
export interface Target {
  readonly kind: Kind
  /** The name of a tool, prompt or method, or the URI or template of a resource. */
  readonly key: string
}

declare const opaque: unique symbol

/** The result of whichever request is being wrapped. It can be passed on, but not read or made up. */
export interface Outcome {
  readonly [opaque]: true
}

/** How a request fails. Whatever will be an `isError` result is a `ToolError`, with any declared failure as its `cause`. */
export type Failure = ProtocolError | ToolError | Undeclared

/** Middleware that needs `R`, and `catchError` for any error of its own among `E`. */
type Failing<E, R, Provides = never> = Middleware<R | Unmapped<E, Failure>, Provides>

interface Decoration {
  readonly around?: (next: Work<never>, target: Target) => Effect.Effect<unknown, unknown, unknown>
  readonly visible?: (caller: Caller, target: Target) => boolean
  readonly sets?: string
}

/** Middleware is a Registry that changes each entry on its way to the real one. */
const decorate =
  ({ around, sets, visible }: Decoration) =>
  <A, E, R>(features: Layer.Layer<A, E, R>): never => {
    const decorated = Effect.gen(function* () {
      const registry = yield* Registry
      const provide = yield* capture(sets)
      const change = (inner: Entry, target: Target): Partial<Entry> => {
        const answer = onOwnError((cause): Effect.Effect<unknown, unknown> => {
          if (!(cause instanceof ToolError))
            return new Undeclared({ message: `Middleware of ${target.key} failed`, cause })
          return target.kind === "tools" ? Effect.succeed(toResult(cause)) : toProtocolError(cause)
        })
        const wrapped = <B>(work: Work<B>): Work<B> => {
          const next = inner.around ? Effect.suspend(() => inner.around!(work)) : work
          return Effect.catchCause(
            provide(() => around!(next as Work<never>, target)),
            answer
          ) as Work<B>
        }
        return {
          visible: visible ? (caller) => visible(caller, target) && (inner.visible?.(caller) ?? true) : inner.visible,
          around: around ? wrapped : inner.around
        }
      }
      const add = <K extends Kind>(kind: K, entry: Entries[K]): Effect.Effect<void, never, Scope.Scope> =>
        "route" in entry && entry.route._tag === "Notification"
          ? Effect.die(
              new TypeError(`Middleware cannot guard the notification ${entry.key}, which has no caller to refuse`)
            )
          : registry.add(kind, { ...entry, ...change(entry, { kind, key: entry.key }) })
      return { ...registry, add }
    })
    return Layer.provide(features, Layer.effect(Registry, decorated)) as never
  }

/**
 * Wraps every call, read, list of a template, prompt, completion and subscription. A tool's failure is a failure here,
 * and becomes `isError` only outside all middleware. Fail with a `ProtocolError` to refuse a request. Once a tool's
 * body has started, that too reaches the client as `isError`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { SqlClient } from "effect/sql"
 * import { Middleware } from "mcp-effect"
 *
 * const inTransaction = Middleware.wrap((next) => SqlClient.SqlClient.use((sql) => sql.withTransaction(next)))
 * const logged = Middleware.wrap((next, { key }) => Effect.tapError(next, (error) => Effect.log(key, error.message)))
 * ```
 */
export const wrap = <R = never, E = never>(
  around: (next: Effect.Effect<Outcome, Failure, Call>, target: Target) => Effect.Effect<Outcome, E, R>
): Failing<E, R> => {
  const run = withoutCallSite(around)
  return decorate({
    around: (next, target) => run(target.kind === "tools" ? (Effect.flatMap(next, failIfError) as never) : next, target)
  })
}

/**
 * Wraps tool calls alone, and so can read their arguments and change their result, an `isError` one included.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Middleware } from "mcp-effect"
 *
 * const signed = Middleware.tools((next) => Effect.map(next, (result) => ({ ...result, _meta: { ...result._meta, by: "acme" } })))
 * ```
 */
export const tools = <R = never, E = never>(
  around: (
    next: Effect.Effect<Wire.CallToolResult, ProtocolError | Undeclared, Call>,
    params: Wire.CallParams
  ) => Effect.Effect<Wire.CallToolResult, E, R>
): Failing<E, R> =>
  decorate({
    around: (next, { key, kind }) =>
      kind === "tools" ? Call.use(({ params }) => around(next, { ...params, name: key })) : next
  })

/**
 * Makes a service anew for each request, such as the user behind a token, and gives it to the handlers.
 * A Layer that needs the service while it is built still has that need.
 *
 * @example
 * ```ts
 * import { Context, Effect } from "effect"
 * import { Call, Middleware } from "mcp-effect"
 *
 * class User extends Context.Service<User, string | undefined>()("User") {}
 *
 * const withUser = Middleware.provide(User, Effect.map(Call.caller, ({ identity }) => identity?.subject))
 * ```
 */
export const provide = <I, S, R = never, E = never>(
  service: Context.Key<I, S>,
  make: Effect.Effect<NoInfer<S>, E, R>
): Failing<E, R, I> =>
  decorate({ sets: service.key, around: (next) => Effect.provideServiceEffect(next, service, make) })

/**
 * Says once what an error means, for all the handlers and middleware within that fail with it and do not declare it.
 * A `ToolError` reaches the caller of a resource or a prompt as an `InternalError` with the same message.
 *
 * @example
 * ```ts
 * import { SqlError } from "effect/sql"
 * import { Middleware, ToolError } from "mcp-effect"
 *
 * const hideSql = Middleware.catchError(SqlError.SqlError, () => new ToolError({ message: "The database is down." }))
 * ```
 */
export const catchError = <Caught, R = never, E = never>(
  type: abstract new (...args: never) => Caught,
  handle: (error: Caught, target: Target) => Effect.Effect<never, E, R>
): Failing<E, R, Undeclared<Caught>> =>
  decorate({
    around: (next, target) =>
      Effect.catch(next, (error: unknown): Effect.Effect<never, unknown, R> =>
        error instanceof Undeclared && error.cause instanceof type ? handle(error.cause, target) : Effect.fail(error)
      )
  })

/**
 * Hides the features from callers who fail the test. For them the features are neither listed nor found.
 *
 * @example
 * ```ts
 * import { Middleware } from "mcp-effect"
 *
 * const adminsOnly = Middleware.visibleWhen((caller) => caller.hasScope("admin"))
 * ```
 */
export const visibleWhen = (test: (caller: Caller, target: Target) => boolean): Middleware =>
  decorate({ visible: test })
