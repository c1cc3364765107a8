/**
 * Where Streamable HTTP keeps handshake-era sessions, and the events that a client may come back for. By default that
 * is the transport's own memory. Replicas that are given one store, and one Bus, serve each other's sessions.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Frame, SessionState } from "../../core/Transport.ts"
import { ProtocolError } from "../../protocol/Errors.ts"
import * as Revision from "../../protocol/Revision.ts"
import { expiring, maxEvents, maxEventsSize, sizeOfEvent } from "./internal/server/retention.ts"
import { Shares } from "./internal/server/shares.ts"

/** A session, as plain JSON. */
export interface StoredSession {
  /** Starts at 1 and rises by 1 with each change. */
  readonly serial: number
  /** The subject of the caller who opened it. */
  readonly owner?: string | undefined
  readonly state: SessionState
}

const isState = (state: unknown): state is SessionState =>
  Predicate.isObject(state) && Revision.find(state.version) !== undefined

/** Checks a session that another process wrote. Whatever a later release adds to the state is kept. */
export const StoredSession: Schema.Codec<StoredSession> = Schema.Struct({
  serial: Schema.Int,
  owner: Schema.optional(Schema.String),
  state: Schema.declare(isState)
})

/** One event in the stream that answers a POST, as plain JSON. */
export interface StoredEvent {
  readonly index: number
  readonly frame?: Frame | undefined
  /** Nothing follows it. */
  readonly last?: boolean | undefined
}

/** Checks an event that another process wrote. */
export const StoredEvent: Schema.Codec<StoredEvent> = Schema.Struct({
  index: Schema.Int,
  frame: Schema.optional(Schema.String),
  last: Schema.optional(Schema.Boolean)
})

type Stored<A> = Effect.Effect<A, ProtocolError>

/**
 * What a SessionStore does. Each `ttl` is how many milliseconds the item lives from now. A store that cannot be
 * reached fails as `Unavailable`, and never answers that something is missing.
 */
export interface Service {
  /** Stores a session if the stored one has the serial before it, or if it is the first. Says whether it did. */
  readonly save: (id: string, session: StoredSession, ttl: number) => Stored<boolean>
  readonly load: (id: string, ttl: number) => Stored<StoredSession | undefined>
  readonly remove: (id: string) => Stored<void>
  /** Adds to a stream, which keeps its last `SessionStore.maxEvents`. With no events it only renews the stream. */
  readonly append: (stream: string, events: ReadonlyArray<StoredEvent>, ttl: number) => Stored<void>
  /** A stream's events, oldest first. There are none if it is unknown. */
  readonly read: (stream: string) => Stored<ReadonlyArray<StoredEvent>>
}

const sizeOf = (events: ReadonlyArray<StoredEvent>): number =>
  events.reduce((size, event) => size + sizeOfEvent(event), 0)

const make = (maxSessions: number): Effect.Effect<Service> =>
  Effect.clockWith((clock) => {
    const now = (): number => clock.currentTimeMillisUnsafe()
    const shares = new Shares<string>("stored sessions", maxSessions)
    const sessions = expiring<StoredSession>(
      now,
      () => 1,
      Infinity,
      (id) => shares.delete(id)
    )
    const keep = (id: string, session: StoredSession, ttl: number): void => {
      sessions.set(id, session, ttl)
      shares.delete(id)
      shares.add(id, session.owner)
    }
    const streams = expiring(now, sizeOf, maxEventsSize)
    return Effect.succeed<Service>({
      save: (id, session, ttl) =>
        Effect.suspend(() => {
          if (session.serial !== (sessions.get(id)?.serial ?? 0) + 1) return Effect.succeed(false)
          sessions.sweep()
          const refusal = session.serial === 1 && shares.refusalFor(session.owner)
          if (refusal) return Effect.fail(ProtocolError.of("Unavailable", refusal))
          keep(id, session, ttl)
          return Effect.succeed(true)
        }),
      load: (id, ttl) =>
        Effect.sync(() => {
          const session = sessions.get(id)
          if (session) keep(id, session, ttl)
          return session
        }),
      remove: (id) => Effect.sync(() => sessions.remove(id)),
      append: (stream, events, ttl) =>
        Effect.sync(() => streams.set(stream, [...(streams.get(stream) ?? []), ...events].slice(-maxEvents), ttl)),
      read: (stream) => Effect.sync(() => streams.get(stream) ?? [])
    })
  })

/** The store of a transport that shares none, which limits the sessions itself. */
export const makeUnlimited: Effect.Effect<Service> = make(Infinity)

/** The service that keeps HTTP sessions. */
export class SessionStore extends Context.Service<SessionStore, Service>()("mcp-effect/SessionStore") {
  /** How many events of one stream are kept. */
  static readonly maxEvents: number = maxEvents

  /** A new store in memory. It keeps 100,000 sessions, and a quarter of that for one verified caller. */
  static readonly make: Effect.Effect<Service> = make(100_000)

  /**
   * Provides a store in memory, for transports in one process to share.
   *
   * @example
   * ```ts
   * import { Layer } from "effect"
   * import { Transport } from "mcp-effect"
   * import { Http, SessionStore } from "mcp-effect/http"
   *
   * export const Ports = Layer.provide(
   *   Transport.all(Http.layer({ port: 8080 }), Http.layer({ port: 8081 })),
   *   SessionStore.layer
   * )
   * ```
   */
  static readonly layer: Layer.Layer<SessionStore> = Layer.effect(SessionStore, SessionStore.make)
}
