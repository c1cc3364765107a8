/**
 * Anonymous callers share a session, and may still be different people. A question most often follows at once on the
 * call or the answer that causes it. So these go to the upstream one at a time, each until it has drawn a question or
 * ended, or for a second at most. A tool that has shown that it asks nothing waits for no turn.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"

/** `Quiet` is a turn that ran out. */
type End = "Asked" | "Ended" | "Quiet"

const turnTime = "1 second"

/** The time for the questions that were asked together with the first to arrive. */
const restOfRound = "10 millis"

export class Turns<Call> {
  /** The call that a question which comes now is taken to be about. */
  holder: Call | undefined
  private readonly lock = Semaphore.makeUnsafe(1)
  private readonly ends = new Map<Call, Deferred.Deferred<End>>()
  private readonly asks = new Map<string, boolean>()

  /** Waits for the call's turn. `tool` is absent when what is to be sent is an answer. */
  take(call: Call, tool?: string): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (this.ends.has(call) || (tool !== undefined && this.asks.get(tool) === false)) return Effect.void
      const begun = Deferred.makeUnsafe<void>()
      const end = Deferred.makeUnsafe<End>()
      this.ends.set(call, end)
      const turn = Effect.gen({ self: this }, function* () {
        // What an earlier call has shown meanwhile spares this one its turn.
        if (tool !== undefined && this.asks.get(tool) === false) return void this.ends.delete(call)
        this.holder = call
        yield* Deferred.succeed(begun, undefined)
        yield* Effect.timeoutOrElse(Deferred.await(end), {
          duration: turnTime,
          orElse: () => Effect.sync(() => this.end(call, "Quiet"))
        })
        const how = yield* Deferred.await(end)
        if (tool !== undefined)
          this.asks.set(tool, how === "Asked" || (how === "Ended" && this.asks.get(tool) === true))
        if (how === "Asked") yield* Effect.sleep(restOfRound)
        this.holder = undefined
      })
      const held = Effect.ensuring(this.lock.withPermit(turn), Deferred.succeed(begun, undefined))
      return Effect.andThen(Effect.forkDetach(held), Deferred.await(begun))
    })
  }

  end(call: Call, how: End): void {
    const end = this.ends.get(call)
    this.ends.delete(call)
    if (end) Deferred.doneUnsafe(end, Effect.succeed(how))
  }

  /** A tool that asks only at times is to wait for its turn again. */
  hasAsked(tool: string): void {
    this.asks.set(tool, true)
  }
}
