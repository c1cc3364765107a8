/**
 * Cancels a task whose id never reached its caller. The extension has no way to do that, so our client sends a random
 * ticket with each call, and sends it again in `mcp-effect/abandon` if it gives the call up before the answer.
 */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { Bus, type ClientExtension, Extension, type Incoming, type Route, type Wire } from "../../index.ts"
import { extensionId } from "./taskMethods.ts"

const key = Extension.Abandon.name
const topic = "tasks-abandoned"
const maxLength = 64
const maxHeld = 100_000

/** How long an id can be on its way, in milliseconds. */
const lifetime = 60_000

/** The client's half. */
export const around: NonNullable<ClientExtension["around"]> = (send, client) => {
  if (!client.server.capabilities.extensions?.[extensionId]) return send()
  const ticket = crypto.randomUUID()
  return Effect.onError(send({ [key]: ticket }), (cause) =>
    Cause.hasInterrupts(cause) || Option.exists(Cause.findErrorOption(cause), ({ reason }) => reason._tag === "Timeout")
      ? Effect.ignore(client.request(Extension.Abandon, { ticket }, { timeout: "2 seconds" }))
      : Effect.void
  )
}

/** Says how to cancel the task that a call is about to announce. */
export type OnAbandon = (call: Incoming, cancel: Effect.Effect<unknown, unknown>) => void

export interface Tickets {
  readonly onAbandon: OnAbandon
  readonly has: (ticket: unknown) => boolean
  readonly route: Route
}

interface Held {
  readonly subject: string | null
  readonly until: number
}

/** A ticket, and the subject that has sent it. */
const Abandoned = Schema.fromJsonString(Schema.Tuple([Schema.String, Schema.NullOr(Schema.String)]))

const subjectOf = ({ caller }: Incoming): string | null => caller.identity?.subject ?? null

/** The server's half. A ticket that is not known here goes to the other replicas. */
export const make: Effect.Effect<Tickets, never, Scope.Scope> = Effect.gen(function* () {
  const bus = Option.getOrUndefined(yield* Effect.serviceOption(Bus))
  const clock = yield* Clock.Clock
  const fork = yield* FiberSet.makeRuntime()
  const held = new Map<string, Held & { readonly cancel: Effect.Effect<unknown, unknown> }>()
  /** The tickets that came before their calls. They are apart, so that a flood of them pushes out no task's. */
  const early = new Map<string, Held>()

  /** Drops what has expired or is one too many, and gives the time until which a new entry holds. */
  const makeRoom = (table: Map<string, Held>): number => {
    const now = clock.currentTimeMillisUnsafe()
    for (const [oldest, { until }] of table) {
      if (until > now && table.size < maxHeld) break
      table.delete(oldest)
    }
    return now + lifetime
  }

  const redeem = (ticket: string, subject: string | null): Effect.Effect<void> | undefined => {
    const found = held.get(ticket)
    if (found === undefined && ticket.length <= maxLength) early.set(ticket, { subject, until: makeRoom(early) })
    if (found?.subject !== subject) return undefined
    held.delete(ticket)
    return Effect.ignore(found.cancel)
  }
  const onMessage = (text: string): void => {
    const message = Option.getOrUndefined(Schema.decodeOption(Abandoned)(text))
    const cancel = message && redeem(...message)
    if (cancel) fork(cancel)
  }
  if (bus) yield* bus.subscribe(topic, { onMessage })

  return {
    has: (ticket) => held.has(ticket as string),
    onAbandon: (call, cancel) => {
      const ticket = (call.params as Wire.WithMeta)._meta?.[key]
      if (!Predicate.isString(ticket) || ticket.length > maxLength || held.has(ticket)) return
      const subject = subjectOf(call)
      // The task is yet to be announced, and can be cancelled only then.
      if (early.get(ticket)?.subject === subject) fork(Effect.andThen(Effect.yieldNow, Effect.ignore(cancel)))
      else held.set(ticket, { cancel, subject, until: makeRoom(held) })
    },
    route: Extension.onRequest(Extension.Abandon, ({ ticket }, call) => {
      const subject = subjectOf(call)
      const passOn = ticket.length <= maxLength ? bus?.publish(topic, JSON.stringify([ticket, subject])) : undefined
      return Effect.as(redeem(ticket, subject) ?? passOn ?? Effect.void, {})
    })
  }
})
