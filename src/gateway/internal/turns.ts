/**
 * Anonymous callers share a session, and may still be different people. A question does not say which call it belongs
 * to, so it is passed on only when one call alone can have asked it, and is refused otherwise.
 *
 * To make that the usual case, calls and answers go to the upstream one at a time, each until it has drawn a question
 * or ended, or its turn has run out. A tool that has shown that it asks nothing waits for no turn.
 */
import type * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { ProtocolError } from "../../index.ts"

/** What turns need to know of a call. */
interface Turning {
  readonly target?: string | undefined
  /** How many questions it has open. */
  readonly asked: number
}

// Times are in milliseconds.
const shortestTurn = 1000
const longestTurn = 10_000
/** For what the upstream has sent together with a question or a result. */
const settling = 20
/** How long a question waits for other calls to end, which shows that they were not waiting for its answer. */
const patience = 30_000
/** The same when there are as many questions as calls, so that probably none will end. */
const patienceIfStuck = 2000
/** How long an upstream may go on asking for a call that has ended. */
const afterEnd = 1000
/** The same for a late question, where the upstream may have ignored a cancellation. */
const afterCancel = 60_000

const ambiguous = (): ProtocolError =>
  ProtocolError.of(
    "InvalidRequest",
    "The gateway cannot tell which call this question belongs to, as callers without a token share one session. " +
      "Call again, or give callers tokens."
  )

export class Turns<Call extends Turning> {
  private holder: Call | undefined
  private readonly clock: Clock.Clock
  private readonly lock = Semaphore.makeUnsafe(1)
  /** For each call that has a turn or waits for one: whether a question ended it. */
  private readonly ends = new Map<Call, Deferred.Deferred<boolean>>()
  /** The length of each tool's turn, which is 0 if it asks nothing. */
  private readonly lengths = new Map<string, number>()
  private readonly haveAsked = new Set<string>()
  /** The calls that the upstream has, each with the time at which it or its last answer was sent. */
  private readonly sent = new Map<Call, number>()
  /** How many questions wait for their call to be known. No turn begins meanwhile. */
  private undecided = 0
  private refusals = 0
  private finishedAt = -Infinity
  private cancelledAt = -Infinity

  constructor(clock: Clock.Clock) {
    this.clock = clock
  }

  /** Waits until the call may be sent. */
  enter(call: Call, canBeAsked: boolean): Effect.Effect<void> {
    return Effect.map(canBeAsked ? this.take(call) : Effect.void, () => {
      this.sent.set(call, this.clock.currentTimeMillisUnsafe())
    })
  }

  /** Waits until an answer may be sent. */
  answer(call: Call): Effect.Effect<void> {
    return Effect.suspend(() =>
      Effect.map(this.sent.has(call) ? this.take(call) : Effect.void, () => {
        if (this.sent.has(call)) this.sent.set(call, this.clock.currentTimeMillisUnsafe())
      })
    )
  }

  leave(call: Call, isCancelled: boolean): void {
    this.end(call, false)
    if (this.sent.delete(call)) this[isCancelled ? "cancelledAt" : "finishedAt"] = this.clock.currentTimeMillisUnsafe()
  }

  /** The call that a question which comes now belongs to. */
  get asker(): Effect.Effect<Call, ProtocolError> {
    return Effect.suspend(() => {
      const { finishedAt, holder, refusals, sent } = this
      const now = this.clock.currentTimeMillisUnsafe()
      // A call that waits for an answer is not working.
      const working = (calls: Array<[Call, number]>): Array<[Call, number]> =>
        calls.length === 1 ? calls : calls.filter(([call]) => call.asked === 0 || call === holder)
      const suspects = working([...sent])
      if (holder) this.end(holder, true)
      const lengthen = ([{ target }, since]: [Call, number]): void => {
        const length = Math.min(Math.max(2 * (now - since), shortestTurn), longestTurn)
        if (target !== undefined && length > (this.lengths.get(target) ?? 0)) this.lengths.set(target, length)
      }
      const mayBeStray = ([call, since]: [Call, number]): boolean =>
        call !== holder &&
        now - since >= shortestTurn &&
        (now - this.cancelledAt < afterCancel || (finishedAt > since && now - finishedAt < afterEnd))

      const decide = (waited: number): Effect.Effect<Call, ProtocolError> =>
        Effect.suspend(() => {
          const left = working(suspects.filter(([call]) => sent.has(call)))
          // A call may end because of a refusal, and that does not show that it had no other question.
          const isDoubtful = this.refusals > refusals || this.cancelledAt > now - afterEnd
          const limit = left.length > this.undecided ? patience : patienceIfStuck
          if (!isDoubtful && left.length > 1 && waited < limit) return Effect.delay(decide(waited + 50), 50)
          left.forEach(lengthen)
          if (isDoubtful || left.length !== 1 || mayBeStray(left[0]!)) {
            this.refusals++
            return Effect.fail(ambiguous())
          }
          const [chosen] = left[0]!
          if (chosen.target !== undefined) this.haveAsked.add(chosen.target)
          return Effect.succeed(chosen)
        })
      this.undecided++
      return Effect.ensuring(
        decide(0),
        Effect.sync(() => this.undecided--)
      )
    })
  }

  /** Waits for the call's turn. */
  private take(call: Call): Effect.Effect<void> {
    const tool = call.target
    const length = (): number => (tool === undefined ? undefined : this.lengths.get(tool)) ?? shortestTurn
    return Effect.suspend(() => {
      if (this.ends.has(call) || length() === 0) return Effect.void
      const begun = Deferred.makeUnsafe<void>()
      const end = Deferred.makeUnsafe<boolean>()
      this.ends.set(call, end)
      const turn = Effect.gen({ self: this }, function* () {
        // What an earlier call has shown meanwhile spares this one its turn.
        if (length() === 0) return void this.ends.delete(call)
        while (this.undecided > 0) yield* Effect.sleep(50)
        const begins = Math.max(this.finishedAt + settling, this.cancelledAt + afterEnd)
        const pause = begins - this.clock.currentTimeMillisUnsafe()
        if (pause > 0) yield* Effect.sleep(pause)
        if (Deferred.isDoneUnsafe(end)) return
        this.holder = call
        yield* Deferred.succeed(begun, undefined)
        yield* Effect.timeoutOrElse(Deferred.await(end), {
          duration: length(),
          orElse: () => Effect.sync(() => this.end(call, false))
        })
        if (yield* Deferred.await(end)) yield* Effect.sleep(settling)
        else if (tool !== undefined && !this.haveAsked.has(tool)) this.lengths.set(tool, 0)
        this.holder = undefined
      })
      const held = Effect.ensuring(this.lock.withPermit(turn), Deferred.succeed(begun, undefined))
      return Effect.andThen(Effect.forkDetach(held), Deferred.await(begun))
    })
  }

  private end(call: Call, hasAsked: boolean): void {
    const end = this.ends.get(call)
    this.ends.delete(call)
    if (end) Deferred.doneUnsafe(end, Effect.succeed(hasAsked))
  }
}
