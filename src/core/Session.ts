/**
 * Session: the one engine under both roles. It owns the negotiated revision, request ids, pending calls, running
 * handlers, cancellation, timeouts and progress, and knows neither the transport nor the role's methods.
 *
 * Its rules are the pure machines in protocol/machine. The driver in internal/driver carries out their actions.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { Connection, Control, Role } from "./Connection.ts"
import * as Hooks from "./Hooks.ts"
import { RequestControl, type Serving } from "./internal/control.ts"
import { ConnectionDriver } from "./internal/driver/connectionDriver.ts"
import { Engine } from "./internal/driver/engine.ts"
import { passOn } from "./internal/provided.ts"
import type { ExchangeLink } from "./Transport.ts"

export type { Serving }

/** What a Session does. */
export interface Service {
  /** Gives a function that opens a connection on each link. Handlers run in the current context, until the scope closes. */
  readonly serve: (role: Role) => Effect.Effect<(link: ExchangeLink) => Connection, never, Scope.Scope>
}

/** The limits of a Session. */
export interface Options {
  /** How many of one peer's requests may run at once. Further ones are refused as `Unavailable`. The default is 4,096. */
  readonly maxInFlight?: number | undefined
}

/** The service that speaks JSON-RPC with peers. Unless a Layer provides another, it is `Session.make()`. */
export class Session extends Context.Service<Session, Service>()("mcp-effect/Session") {
  /**
   * The default Session.
   *
   * @example
   * ```ts
   * import { Layer } from "effect"
   * import { Session } from "mcp-effect"
   *
   * const NoPing = Layer.succeed(Session, {
   *   serve: (role) => Session.make().serve({ ...role, route: (name) => (name === "ping" ? undefined : role.route(name)) })
   * })
   * ```
   */
  static make({ maxInFlight = 4096 }: Options = {}): Service {
    return {
      serve: Effect.fnUntraced(function* (role) {
        const engine = new Engine(role, yield* Hooks.all, maxInFlight, yield* Effect.context())
        yield* Effect.addFinalizer(() => engine.stop())
        return (link: ExchangeLink) => new ConnectionDriver(engine, link)
      })
    }
  }

  /**
   * Provides the default Session, with other limits.
   *
   * @example
   * ```ts
   * import { Session } from "mcp-effect"
   *
   * const Strict = Session.layer({ maxInFlight: 100 })
   * ```
   */
  static layer(options?: Options): Layer.Layer<Session> {
    return passOn(Layer.succeed(Session, Session.make(options)))
  }

  /** The Session that a Layer has provided, or the default. */
  static readonly current: Effect.Effect<Service> = Effect.map(
    Effect.context(),
    Context.getOrElse(Session, () => Session.make())
  )

  /** For the author of another Session: the `Call` to give the handler of a request that it is serving. */
  static control(serving: Serving): Control {
    return new RequestControl(serving)
  }
}
