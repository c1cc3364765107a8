/**
 * What all the requests of one listening transport share. Nothing that it starts outlives the scope.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import {
  type Accept,
  maxFrameBytes as defaultMaxFrameBytes,
  type Open,
  passOn,
  ServerTransport
} from "../../../../core/Transport.ts"
import { Bag } from "../../../../internal/bag.ts"
import { type Checks as VerifierService, type Verified, Verifier } from "../../Verifier.ts"
import { type Rejection, type RequestHead, unavailable } from "./exchange.ts"
import * as Guard from "./guard.ts"
import { type Lapse, untilLapsed } from "./recheck.ts"
import { type AuthOptions, type CommonOptions, timesOf } from "./serverOptions.ts"
import * as VerifierUse from "../../../internal/verifierUse.ts"

export interface ServerContext {
  readonly accept: Accept
  readonly guard: Guard.Guard
  readonly verifier: VerifierService | undefined
  /** The same, for a second path that has a Verifier of its own. */
  readonly guardedBy: (verifier: VerifierService | undefined) => ServerContext
  /** Why nobody may be served: a Verifier that was built after this transport started has not reached any. */
  readonly misconfiguration: () => Rejection | undefined
  readonly maxFrameBytes: number
  /** These two are in milliseconds. */
  readonly grace: number
  readonly keepAlive: number
  /** Each is called once in every `keepAlive`, by one timer. */
  readonly beats: Bag<() => void>
  readonly now: () => number
  readonly fork: (effect: Effect.Effect<unknown>) => Fiber.Fiber<unknown>
  /** Acts when the caller's credentials expire or are withdrawn, unless the function returned is called first. */
  readonly onLapse: (
    head: RequestHead,
    caller: Verified | undefined,
    action: (lapse: Lapse) => Effect.Effect<void>
  ) => () => void
}

export const make: (
  accept: Accept,
  options: CommonOptions & AuthOptions<unknown, unknown>,
  isBoundToLoopback: boolean
) => Effect.Effect<ServerContext, never, Scope.Scope> = Effect.fnUntraced(
  function* (accept, options, isBoundToLoopback) {
    const verifier = yield* verifierFor(options)
    if (options.auth !== "none") yield* VerifierUse.ensureAlike(accept, verifier !== undefined)
    const isMisplaced = verifier || options.auth === "none" ? undefined : yield* VerifierUse.ensureNoneMisplaced
    const fork = yield* FiberSet.makeRuntime()
    const clock = yield* Effect.clockWith(Effect.succeed)
    const now = (): number => clock.currentTimeMillisUnsafe()

    const { grace, keepAlive } = timesOf(options)
    const beats = new Bag<() => void>()
    const beat = Effect.sync(() => beats.forEach((each) => each()))
    fork(Effect.forever(Effect.delay(beat, keepAlive)))

    let hasComplained = false
    const misconfiguration = (): Rejection | undefined => {
      if (!isMisplaced?.()) return undefined
      if (!hasComplained) fork(Effect.logError(VerifierUse.misplaced))
      hasComplained = true
      return unavailable(VerifierUse.misplaced)
    }

    const { maxFrameBytes = defaultMaxFrameBytes } = options
    const shared = { accept, misconfiguration, maxFrameBytes, grace, keepAlive, beats, now, fork }
    const guardedBy = (own: VerifierService | undefined): ServerContext => {
      const guard = Guard.make(options, own, isBoundToLoopback)
      const onLapse: ServerContext["onLapse"] = (head, caller, action) => {
        const watching = caller && fork(Effect.flatMap(untilLapsed(caller, guard.authenticate!(head)), action))
        return () => watching?.interruptUnsafe()
      }
      return { ...shared, guard, verifier: own, guardedBy, onLapse }
    }
    return guardedBy(verifier)
  }
)

const verifierFor = ({
  auth
}: AuthOptions<unknown, unknown>): Effect.Effect<VerifierService | undefined, never, Scope.Scope> =>
  auth === "none"
    ? Effect.undefined
    : Effect.flatMap(Effect.serviceOption(Verifier), (found) =>
        found._tag === "Some" ? Effect.as(VerifierUse.take(found.value), found.value) : Effect.undefined
      )

/**
 * The service of a network transport. Its `listen` sees what was provided to the transport's Layer as well as what was
 * provided to the server's, so that a Verifier or a SessionStore counts in either place.
 */
export const serverTransport: (
  options: CommonOptions & AuthOptions<unknown, unknown>,
  listen: Open
) => Effect.Effect<Context.Context<ServerTransport>, never, Scope.Scope> = Effect.fnUntraced(
  function* (options, listen) {
    // It is taken now, as the server's features may take long to build.
    yield* verifierFor(options)
    const own = Context.omit(Scope.Scope)(yield* Effect.context())
    const { grace } = timesOf(options)
    return Context.make(ServerTransport, { listen: (accept) => Effect.provideContext(listen(accept), own), grace })
  }
)

/** A network transport's Layer, with the Verifier of its `auth` option. */
export const transportLayer = <A, E, R, E2, R2>(
  { auth }: AuthOptions<E2, R2>,
  make: Effect.Effect<Context.Context<ServerTransport | A>, E, R>
): Layer.Layer<ServerTransport | A, E | E2, Exclude<R, Scope.Scope> | R2> => {
  const transport = passOn(Layer.effectContext(make))
  return auth === undefined || auth === "none" ? transport : Layer.provide(transport, auth)
}
