/**
 * What all the connections of one server or client share. No fiber that it starts outlives the Session's scope.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Tracer from "effect/Tracer"
import type * as Wire from "../../../protocol/Wire.ts"
import { Call } from "../../Call.ts"
import { Codec } from "../../Codec.ts"
import type { Role } from "../../Connection.ts"
import type { Hooks, Outcome, Received } from "../../Hooks.ts"
import type { ExchangeReply } from "../../Transport.ts"
import { Bag } from "../../../internal/bag.ts"

type AnyFiber = Fiber.Fiber<unknown, unknown>

const reportGrace = "5 seconds"

const logged = (effect: () => Effect.Effect<void>): Effect.Effect<void> =>
  Effect.catchDefect(Effect.suspend(effect), Effect.logError)

export class Engine {
  readonly role: Role
  readonly codec: Codec["Service"]
  readonly maxInFlight: number
  /** The outermost is first. */
  readonly hooks: ReadonlyArray<Hooks>
  /** The name and version alone, since every stateless result repeats them. */
  readonly info: Wire.Implementation
  readonly context: Context.Context<never>
  private readonly fibers = new Bag<AnyFiber>()
  private readonly reports = new Bag<AnyFiber>()
  private stopped = false

  constructor(role: Role, hooks: ReadonlyArray<Hooks>, maxInFlight: number, context: Context.Context<never>) {
    this.role = role
    this.codec = Context.getOrElse(context, Codec, () => Codec.json)
    this.maxInFlight = maxInFlight
    this.hooks = hooks
    this.info = { name: role.info.name, version: role.info.version }
    // A request belongs to none of the span, the call or the Layer graph in which its server happened to be built.
    this.context = Context.omit(Tracer.ParentSpan, Call, Layer.CurrentMemoMap)(context)
  }

  /** The services of whatever handles a frame with this reply. */
  contextOf({ context }: ExchangeReply): Context.Context<never> {
    return context ? Context.merge(this.context, context) : this.context
  }

  /** Runs an effect at once, up to its first wait. Most handlers finish within that, and so cost no bookkeeping. */
  fork<A, E>(effect: Effect.Effect<A, E>, context: Context.Context<never> = this.context): Fiber.Fiber<A, E> {
    const fiber = Effect.runForkWith(context)(this.stopped ? Effect.interrupt : effect)
    if (fiber.pollUnsafe() === undefined) fiber.addObserver(this.fibers.add(fiber))
    return fiber
  }

  /** Runs what nobody waits for, and logs its defect. */
  forkLogged(effect: () => Effect.Effect<void>, context?: Context.Context<never>): Fiber.Fiber<void> {
    return this.fork(logged(effect), context)
  }

  /** Tells the hooks how a request ended. One that breaks or waits holds up neither the answer nor the others. */
  report(request: Received, outcome: Outcome, reply: ExchangeReply): void {
    for (const { onOutcome } of this.hooks) {
      if (onOutcome === undefined) continue
      const fiber = Effect.runForkWith(this.contextOf(reply))(logged(() => onOutcome(request, outcome)))
      if (fiber.pollUnsafe() === undefined) fiber.addObserver(this.reports.add(fiber))
    }
  }

  /** Starts nothing more and interrupts what runs. The reports of that, such as an audit log's, get time to finish. */
  stop(): Effect.Effect<void> {
    this.stopped = true
    const reported = Effect.suspend(() =>
      this.reports.size === 0
        ? Effect.void
        : Effect.timeoutOption(Effect.interruptible(Fiber.awaitAll(this.reports.values())), reportGrace)
    )
    return Fiber.interruptAll(this.fibers.values()).pipe(
      Effect.andThen(reported),
      Effect.andThen(() => Fiber.interruptAll(this.reports.values()))
    )
  }
}
