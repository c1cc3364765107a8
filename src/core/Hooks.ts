/**
 * The one way to extend the engine. Hooks see and wrap what a Session does, on a server or a client, and any number of
 * them compose. Telemetry, audit logs and rate limits are made of these.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { ProtocolError, RequestError, TransportError } from "../protocol/Errors.ts"
import type { Outcome } from "../protocol/machine/Inbound.ts"
import type * as Wire from "../protocol/Wire.ts"
import { Call } from "./Call.ts"
import type { Connection, Control, RequestOptions } from "./Connection.ts"
import { hooksPrefix, passOn } from "./internal/provided.ts"
import { serverHooks } from "../internal/usage.ts"
import type { Identity } from "./Transport.ts"

export type { Control, Outcome }

/** A request or notification, and the connection that it travels on. */
export interface Passing {
  readonly method: string
  readonly params: Wire.JsonObject
  readonly connection: Connection
  /** The name of its revision, where that is known. */
  readonly version: string | undefined
}

/** A request that has arrived. */
export interface Received extends Passing {
  readonly id: Wire.RequestId
  readonly identity: Identity | undefined
  /** Absent if the request was refused before it reached a handler. */
  readonly call: Control | undefined
}

/** Each hook is optional. Of two that wrap and are merged, the first is outermost. */
export interface Hooks {
  /** They guard or record a server. If they are built and no server is given them, the app fails to start. */
  readonly forServer?: boolean | undefined
  /** Runs as each connection opens, at most until it ends. Over HTTP, a request without a session has one to itself. */
  readonly onConnection?: ((connection: Connection) => Effect.Effect<void>) | undefined
  /** Wraps the handler of each request that is admitted, outside all middleware. */
  readonly serve?:
    | (<A>(next: Effect.Effect<A, ProtocolError, Call>, call: Control) => Effect.Effect<A, ProtocolError, Call>)
    | undefined
  /**
   * Learns how each request ended, once, refused ones included, in the request's own context. An `Interim` outcome is
   * not the end: after a task comes its true outcome, and after a question the caller's next request.
   */
  readonly onOutcome?: ((request: Received, outcome: Outcome) => Effect.Effect<void>) | undefined
  /** Wraps the handler of each notification. */
  readonly hear?: ((next: Effect.Effect<void>, notification: Passing) => Effect.Effect<void>) | undefined
  /** Wraps each request that is sent, and may change its options. */
  readonly request?:
    | (<A>(
        next: (options: RequestOptions<A>) => Effect.Effect<A, RequestError>,
        options: RequestOptions<A>,
        request: Passing
      ) => Effect.Effect<A, RequestError>)
    | undefined
  /** Wraps each notification that is sent outside a request, and may change its `_meta`. */
  readonly notify?:
    | ((
        next: (meta: Wire.JsonObject | undefined) => Effect.Effect<void, TransportError>,
        meta: Wire.JsonObject | undefined,
        notification: Passing
      ) => Effect.Effect<void, TransportError>)
    | undefined
}

/**
 * Gives the hooks to the servers and clients that it is provided to. Hooks with the same name replace each other.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Hooks } from "mcp-effect"
 *
 * const Logged = Hooks.layer("logged", {
 *   onOutcome: ({ method }, outcome) => Effect.log(method, outcome._tag)
 * })
 * ```
 */
export const layer = <E = never, R = never>(
  name: string,
  hooks: Hooks | Effect.Effect<Hooks, E, R>
): Layer.Layer<never, E, Exclude<R, Scope.Scope>> =>
  passOn(
    Layer.effect(
      Context.Service<never, Hooks>(hooksPrefix + name),
      Effect.tap(Effect.isEffect(hooks) ? hooks : Effect.sync(() => ({ ...hooks })), ({ forServer }) =>
        forServer ? serverHooks.expectTaken(Effect.void) : Effect.void
      )
    )
  )

/** The hooks that have been provided. A Session calls them. */
export const all: Effect.Effect<ReadonlyArray<Hooks>> = Effect.map(Effect.context(), ({ mapUnsafe }) =>
  [...mapUnsafe].filter(([key]) => key.startsWith(hooksPrefix)).map(([, hooks]) => hooks as Hooks)
)

/** The controls of the request that is being served. A Session provides each request's `Control` as its `Call`. */
export const control: Effect.Effect<Control, never, Call> = Call.useSync((call) => call as Control)
