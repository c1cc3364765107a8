/**
 * Anonymous callers share a session, and may still be different people. A question does not say which call it belongs
 * to, so it is passed on only when one call alone can have asked it, and is refused otherwise.
 *
 * A question most often follows at once on the call or the answer that causes it. So these go to the upstream one at a
 * time, each until it has drawn a question or ended, or for a second at most. A tool that has shown that it asks
 * nothing waits for no turn.
 */
import type * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { ProtocolError } from "../../index.ts"

/** `Quiet` is a turn that ran out. */
type End = "Asked" | "Ended" | "Quiet"

/** What turns need to know of a call. */
interface Turning {
  readonly target?: string | undefined
  /** How many questions it has open. */
  readonly asked: number
}

// Times are in milliseconds.
const turnTime = 1000
/** For the questions that were asked together with the first to arrive. */
const restOfRound = 10
/** How long a question waits for the other calls to end, which shows that they were not waiting for its answer. */
const rivalsPatience = 5000

/**
 * An upstream may go on working for a call that has ended. No turn begins for the `pause`, and for the `doubt` a
 * question that is not prompt may be that call's.
 */
const after = {
  finished: { pause: 200, doubt: 5000 },
  cancelled: { pause: 1000, doubt: 60_000 }
} as const

const ambiguous = (): ProtocolError =>
  ProtocolError.of(
    "InvalidRequest",
    "The gateway cannot tell which call this question belongs to, as callers without a token share one session. " +
      "Call again when no other call is running, or give callers tokens."
  )

export class Turns<Call extends Turning> {
  private holder: Call | undefined
  private readonly clock: Clock.Clock
  private readonly lock = Semaphore.makeUnsafe(1)
  private readonly ends = new Map<Call, Deferred.Deferred<End>>()
  private readonly asks = new Map<string, boolean>()
  /** The calls that the upstream has, each with the time until which a question from it is prompt. */
  private readonly sent = new Map<Call, number>()
  private pausedUntil = 0
  private doubtedUntil = 0
  private cancelledAt = -Infinity

  constructor(clock: Clock.Clock) {
    this.clock = clock
  }

  /** Waits until the call may be sent. */
  enter(call: Call, canBeAsked: boolean): Effect.Effect<void> {
    return Effect.map(canBeAsked ? this.take(call, call.target) : Effect.void, () => {
      const now = this.clock.currentTimeMillisUnsafe()
      this.sent.set(call, now < this.pausedUntil ? 0 : now + turnTime)
    })
  }

  leave(call: Call, how: keyof typeof after): void {
    this.end(call, "Ended")
    if (!this.sent.delete(call)) return
    const now = this.clock.currentTimeMillisUnsafe()
    this.pausedUntil = Math.max(this.pausedUntil, now + after[how].pause)
    this.doubtedUntil = Math.max(this.doubtedUntil, now + after[how].doubt)
    if (how === "cancelled") this.cancelledAt = now
  }

  /** The call that a question which comes now belongs to. */
  get asker(): Effect.Effect<Call, ProtocolError> {
    return Effect.suspend(() => {
      const { holder, sent } = this
      const now = this.clock.currentTimeMillisUnsafe()
      const suspects = [...sent.keys()]
      // Whichever tool has asked is to wait for its turn next time.
      const remember = ({ target }: Call): unknown => target !== undefined && this.asks.set(target, true)
      const refuse = Effect.suspend(() => (suspects.forEach(remember), Effect.fail(ambiguous())))
      const only = sent.size === 1 ? suspects[0] : undefined
      const chosen = holder ?? (only && (now < sent.get(only)! || now >= this.doubtedUntil) ? only : undefined)
      if (chosen === undefined) return refuse
      this.end(chosen, "Asked")
      remember(chosen)

      // A call that waits for an answer is not working.
      const hasRivals = (): boolean => suspects.some((call) => call !== chosen && sent.has(call) && call.asked === 0)
      const decide = (waited: number): Effect.Effect<Call, ProtocolError> =>
        Effect.suspend(() => {
          const mayBeCancelled = this.cancelledAt > now - after.cancelled.pause
          if (mayBeCancelled || !sent.has(chosen) || waited >= rivalsPatience) return refuse
          return hasRivals() ? Effect.delay(decide(waited + 50), 50) : Effect.succeed(chosen)
        })
      return decide(0)
    })
  }

  /** Waits for the call's turn. `tool` is absent when what is to be sent is an answer. */
  take(call: Call, tool?: string): Effect.Effect<void> {
    const isQuiet = (): boolean => tool !== undefined && this.asks.get(tool) === false
    return Effect.suspend(() => {
      if (this.ends.has(call) || isQuiet()) return Effect.void
      const begun = Deferred.makeUnsafe<void>()
      const end = Deferred.makeUnsafe<End>()
      this.ends.set(call, end)
      const turn = Effect.gen({ self: this }, function* () {
        // What an earlier call has shown meanwhile spares this one its turn.
        if (isQuiet()) return void this.ends.delete(call)
        const pause = this.pausedUntil - this.clock.currentTimeMillisUnsafe()
        if (pause > 0) yield* Effect.sleep(pause)
        if (Deferred.isDoneUnsafe(end)) return
        this.holder = call
        yield* Deferred.succeed(begun, undefined)
        yield* Effect.timeoutOrElse(Deferred.await(end), {
          duration: turnTime,
          orElse: () => Effect.sync(() => this.end(call, "Quiet"))
        })
        const how = yield* Deferred.await(end)
        if (tool !== undefined && !this.asks.has(tool)) this.asks.set(tool, false)
        if (how === "Asked") yield* Effect.sleep(restOfRound)
        this.holder = undefined
      })
      const held = Effect.ensuring(this.lock.withPermit(turn), Deferred.succeed(begun, undefined))
      return Effect.andThen(Effect.forkDetach(held), Deferred.await(begun))
    })
  }

  private end(call: Call, how: End): void {
    const end = this.ends.get(call)
    this.ends.delete(call)
    if (end) Deferred.doneUnsafe(end, Effect.succeed(how))
  }
}
