/**
 * Makes the stream that answers a POST resumable. Its events go to the SessionStore behind the response's back, and a
 * GET with `Last-Event-ID` follows them there, at this replica or another.
 *
 * While the call runs, its replica keeps renewing the stored stream. If that replica dies the stream expires, and
 * whoever follows it learns that no answer will come.
 */
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import type * as Latch from "effect/Latch"
import * as Schedule from "effect/Schedule"
import type { Frame } from "../../../../core/Transport.ts"
import type { ProtocolError } from "../../../../protocol/Errors.ts"
import { type Service as Store, SessionStore, type StoredEvent } from "../../SessionStore.ts"
import type { EventStream } from "./eventStream.ts"
import type { ServerContext } from "./serverContext.ts"

/** A place in a stream, which is what an event's id names. */
export interface Cursor {
  readonly stream: string
  readonly index: number
}

export const idOf = ({ index, stream }: Cursor): string => `${stream}.${index}`

export const cursorOf = (id: string): Cursor | undefined => {
  const [, stream, index] = /^([\w-]{1,64})\.(\d{1,15})$/.exec(id) ?? []
  return stream === undefined ? undefined : { stream, index: Number(index) }
}

/** What an event log needs of its session. */
export interface EventLogOwner {
  readonly id: string
  readonly server: ServerContext
  readonly store: Store
  /** The `retry` to prime streams with. Absent when the client's revision has no polling. */
  readonly retry: number | undefined
  /** Wakes those who follow this session's streams. */
  readonly onAppended: () => void
  /** The writes to the store that are under way, which shutdown waits for. */
  readonly writes: Set<Fiber.Fiber<unknown>>
}

/** How long a client has to come back for a finished stream, in milliseconds. */
const retention = 2 * 60_000

export const keyOf = (session: string, stream: string): string => `${session}:${stream}`

export class EventLog {
  private readonly owner: EventLogOwner
  private readonly response: EventStream
  private readonly stream = crypto.randomUUID()
  private readonly stopBeats: () => void
  private unsaved: Array<StoredEvent> = []
  private count = 0
  private isSaving = false
  private isFinished = false
  private isReleased = false

  constructor(owner: EventLogOwner, response: EventStream) {
    this.owner = owner
    this.response = response
    this.stopBeats = owner.server.beats.add(this.save)
    const id = this.record({})
    if (owner.retry !== undefined) response.prime(id, owner.retry)
  }

  /** Gives the event's id. */
  add(frame: Frame): string {
    return this.record({ frame })
  }

  finish(frame: Frame | undefined): string {
    this.isFinished = true
    this.stopBeats()
    return this.record({ frame, last: true })
  }

  /** Ends the response, but only once the store has what the client will come back for. */
  release(): void {
    this.isReleased = this.owner.retry !== undefined
    this.save()
  }

  private record(event: Omit<StoredEvent, "index">): string {
    const index = this.count++
    if (this.unsaved.push({ index, ...event }) > SessionStore.maxEvents) this.unsaved.shift()
    this.save()
    return idOf({ stream: this.stream, index })
  }

  private readonly save = (): void => {
    if (this.isSaving) return
    this.isSaving = true
    const { server, writes } = this.owner
    const patiently = Effect.retry(this.saveUnsaved, { schedule: Schedule.spaced(1000), times: retention / 1000 })
    const fiber = server.fork(Effect.catch(patiently, () => Effect.sync(() => (this.isSaving = false))))
    writes.add(fiber)
    fiber.addObserver(() => writes.delete(fiber))
  }

  private readonly saveUnsaved: Effect.Effect<void, ProtocolError> = Effect.suspend(() => {
    const { id, onAppended, server, store } = this.owner
    const events = [...this.unsaved]
    const saved = this.count
    const ttl = this.isFinished ? retention : 3 * server.keepAlive
    return Effect.flatMap(store.append(keyOf(id, this.stream), events, ttl), () => {
      this.unsaved = this.unsaved.filter(({ index }) => index >= saved)
      if (this.isReleased) this.response.end()
      if (!this.response.isOpen && events.length > 0) onAppended()
      this.isSaving = this.unsaved.length > 0
      return this.isSaving ? this.saveUnsaved : Effect.void
    })
  })
}

/** Copies a stored stream to a response from the cursor on, until it is finished or can no longer be. */
export const follow: (
  read: Effect.Effect<ReadonlyArray<StoredEvent>, ProtocolError>,
  from: Cursor,
  response: EventStream,
  appended: Latch.Latch
) => Effect.Effect<void, ProtocolError> = Effect.fnUntraced(function* (read, { index, stream }, response, appended) {
  while (response.isOpen) {
    appended.closeUnsafe()
    const events = yield* read
    for (const { frame, index: next } of events) {
      if (next <= index) continue
      index = next
      if (frame !== undefined) yield* response.whenWritable(() => response.write(frame, idOf({ stream, index: next })))
    }
    if (events.length === 0 || events.at(-1)!.last) return
    // A writer that believes its own response to be alive wakes nobody.
    yield* Effect.timeoutOption(appended.await, "1 second")
  }
})
