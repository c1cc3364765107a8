/**
 * The calls that are running on one connection, and which of them gets what the upstream sends.
 *
 * A server's questions and log messages do not say which call they belong to. So they are passed on only while all
 * the calls that listen are one caller's. A question goes to the call that most likely caused it, and to another if
 * that one ends first.
 */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import { type Methods, ProtocolError, type Wire } from "../../index.ts"
import type { Turns } from "./turns.ts"

/** Puts one of the upstream's questions to a caller. */
export type Ask = <P extends object, R>(method: Methods.Request<P, R>, params: P) => Effect.Effect<R, ProtocolError>

let arrivals = 0

/** Whether a request of the caller's is waiting for the call, and so could carry a question back. */
export class Presence {
  readonly latch: Latch.Latch = Latch.makeUnsafe(true)
  /** Orders the calls by when their caller last sent something. */
  since: number = ++arrivals

  arrive(): void {
    this.since = ++arrivals
    this.latch.openUnsafe()
  }
}

/** How a call hears from the upstream while it runs. */
export interface Listener {
  readonly ask?: Ask | undefined
  readonly log?: ((message: Wire.LogMessage) => Effect.Effect<void>) | undefined
  readonly presence?: Presence | undefined
  /** The tool or prompt that is called, or else the method. */
  readonly target?: string | undefined
}

/** A call or a subscription that is running on a connection. */
export interface ActiveCall extends Listener {
  /** The same for all of one caller's calls. */
  readonly caller: unknown
  readonly capabilities: Wire.ClientCapabilities
  readonly presence: Presence
  /** Present if it takes turns with the other calls. */
  readonly turns: Turns<ActiveCall> | undefined
  /** How many questions it has open. */
  asked: number
}

/** Whether a client takes forms. An elicitation capability that names no mode means that it does. */
export const takesForms = ({ elicitation }: Wire.ClientCapabilities): boolean =>
  elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined)

/** The calls that pass the test, unless they are of several callers. */
export const audience = (
  calls: ReadonlySet<ActiveCall>,
  test: (call: ActiveCall) => unknown
): ReadonlyArray<ActiveCall> => {
  const listening = [...calls].filter(test)
  return listening.every(({ caller }) => caller === listening[0]!.caller) ? listening : []
}

export const nobodyToAsk = (): ProtocolError =>
  ProtocolError.of("InvalidRequest", "No call is running whose caller could answer")

/** The time for an upstream to withdraw the question of a call that was cancelled, before another call shows it. */
const withdrawalTime = "250 millis"

/** Asks through one of the `suspects`, the calls that were running when the question came. */
export const askAmong =
  (calls: ReadonlySet<ActiveCall>, suspects: ReadonlyArray<ActiveCall>): Ask =>
  <P extends object, R>(method: Methods.Request<P, R>, params: P) => {
    const stillRunning = (): ReadonlyArray<ActiveCall> => suspects.filter((call) => calls.has(call))
    const attempt: Effect.Effect<R, ProtocolError> = Effect.suspend(() => {
      const running = stillRunning()
      if (running.length === 0) return Effect.fail(nobodyToAsk())
      const [likeliest] = running
        .filter((call) => call.presence.latch.isOpen())
        .toSorted((a, b) => a.asked - b.asked || b.presence.since - a.presence.since)
      const chosen = running.find((call) => call.turns?.holder === call) ?? likeliest
      if (chosen === undefined) {
        return Effect.andThen(Effect.raceAll(running.map((call) => call.presence.latch.await)), attempt)
      }
      const { presence, target, turns } = chosen
      turns?.end(chosen, "Asked")
      if (target !== undefined) turns?.hasAsked(target)
      chosen.asked++
      return chosen.ask!(method, params).pipe(
        Effect.tap(() => turns?.take(chosen) ?? Effect.void),
        Effect.tap(() => Effect.sync(() => (presence.since = ++arrivals))),
        Effect.ensuring(Effect.sync(() => chosen.asked--)),
        Effect.catch((error) =>
          calls.has(chosen) || stillRunning().length === 0 ? Effect.fail(error) : Effect.delay(attempt, withdrawalTime)
        )
      )
    })
    return attempt
  }
