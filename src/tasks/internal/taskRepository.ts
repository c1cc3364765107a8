/**
 * The tasks of a server, as every replica sees them. The store alone is the truth: a signal only says "read this task
 * again", and whoever waits for one also reads at intervals, so a lost signal costs time and nothing else.
 * A task that is over never changes again.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { Bus, ProtocolError, type Wire } from "../../index.ts"
import type { Ownership } from "../Ownership.ts"
import { isOver, MetaKey, type Stage, type Task } from "./taskMethods.ts"
import { type TaskRecord, TaskStore } from "../TaskStore.ts"

/** A record's `state`. */
export type State = Omit<Ownership, "owner"> & {
  readonly stage: Stage
  readonly createdAt: number
  readonly updatedAt: number
  /** Until then, some replica answers for the task. */
  readonly leasedUntil: number
  readonly progress?: Wire.Progress | undefined
  /** The answers so far in this round of questions. */
  readonly responses?: Wire.JsonObject | undefined
  readonly lost?: true | undefined
}

export interface Entry extends TaskRecord {
  readonly state: State
}

/** The fields to change, or nothing to leave the task as it is. */
export type Change = (state: State, now: number) => Partial<State> | undefined

/** Times are in milliseconds. */
export interface Settings {
  readonly idPrefix: string
  readonly ttl: number
  readonly lease: number
  readonly pollInterval: number
}

export interface TaskRepository {
  readonly create: (ownership: Ownership) => Effect.Effect<Entry, ProtocolError>
  /** A task whose lease has lapsed fails here, for good. */
  readonly read: (id: string) => Effect.Effect<Entry | undefined, ProtocolError>
  /** Changes a task that is not over, and tells those who watch it. */
  readonly change: (id: string, change: Change) => Effect.Effect<Entry | undefined, ProtocolError>
  /** Extends the lease, which no client sees and so nobody is told. */
  readonly renew: (id: string) => Effect.Effect<Entry | undefined, ProtocolError>
  /** Gives an effect that waits until the task may have changed since it last ran, and at most a third of a lease. */
  readonly watch: (id: string) => Effect.Effect<Effect.Effect<void>, never, Scope.Scope>
  readonly toWire: (entry: Entry) => Task
  /** The tasks that run in this process. They are alive even if a busy event loop has let their lease lapse. */
  readonly local: Set<string>
}

/** The end of a task that failed with this error. */
export const failure = (error: ProtocolError): Partial<State> => ({
  stage: { status: "failed", error: error.toWire(undefined) }
})

/** The end of a task that nobody runs any more. It is never started again. */
export const loss: Partial<State> = {
  ...failure(
    ProtocolError.of("InternalError", "The server stopped during this task, which may have run in whole or in part")
  ),
  lost: true
}

export const cancellation: Partial<State> = { stage: { status: "cancelled" }, responses: undefined }

const topic = "tasks"

export const make: (settings: Settings) => Effect.Effect<TaskRepository, never, Scope.Scope> = Effect.fnUntraced(
  function* ({ idPrefix, lease, pollInterval, ttl }) {
    const store = Option.getOrUndefined(yield* Effect.serviceOption(TaskStore)) ?? (yield* TaskStore.make())
    const bus = Option.getOrUndefined(yield* Effect.serviceOption(Bus))
    const clock = yield* Clock.Clock
    const scope = yield* Effect.scope
    const local = new Set<string>()
    const watchers = new Map<string, Set<Latch.Latch>>()

    const wake = (id: string): void => watchers.get(id)?.forEach((latch) => latch.openUnsafe())
    if (bus) yield* bus.subscribe(topic, { onMessage: wake, onGap: () => [...watchers.keys()].forEach(wake) })

    const signal = (id: string): Effect.Effect<unknown> => {
      wake(id)
      return bus ? Effect.forkIn(Effect.ignore(bus.publish(topic, id)), scope) : Effect.void
    }

    /** A task is kept for `ttl` after it ends, or after its lease would have lapsed. */
    const expiryOf = (state: State): number => (isOver(state.stage) ? state.updatedAt : state.leasedUntil) + ttl

    const write = (id: string, change: Change): Effect.Effect<Entry | undefined, ProtocolError> =>
      store.update(id, (record) => {
        const { state: old } = record as Entry
        const changed = isOver(old.stage) ? undefined : change(old, clock.currentTimeMillisUnsafe())
        const state = changed && { ...old, ...changed }
        return state ? { ...record, state, expiresAt: Math.max(record.expiresAt, expiryOf(state)) } : record
      }) as Effect.Effect<Entry | undefined, ProtocolError>

    const change: TaskRepository["change"] = (id, how) =>
      write(id, (state, now) => {
        const changed = how(state, now)
        return changed && { ...changed, updatedAt: now }
      }).pipe(Effect.tap(() => signal(id)))

    const hasLapsed = ({ leasedUntil, stage }: State): boolean =>
      !isOver(stage) && leasedUntil < clock.currentTimeMillisUnsafe()

    return {
      local,
      change,
      create: ({ owner, ...access }) =>
        Effect.suspend(() => {
          const now = clock.currentTimeMillisUnsafe()
          const state: State = {
            ...access,
            stage: { status: "working" },
            createdAt: now,
            updatedAt: now,
            leasedUntil: now + lease
          }
          const entry = { id: idPrefix + crypto.randomUUID(), owner, expiresAt: expiryOf(state), state }
          return Effect.as(store.create(entry), entry)
        }),
      read: Effect.fnUntraced(function* (id) {
        const entry = (yield* store.get(id)) as Entry | undefined
        if (entry === undefined || local.has(id) || !hasLapsed(entry.state)) return entry
        return yield* change(id, (state) => (hasLapsed(state) ? loss : undefined))
      }),
      renew: (id) => write(id, (_, now) => ({ leasedUntil: now + lease })),
      watch: Effect.fnUntraced(function* (id) {
        const latch = yield* Latch.make()
        watchers.set(id, (watchers.get(id) ?? new Set()).add(latch))
        yield* Effect.addFinalizer(() =>
          Effect.sync(() => watchers.get(id)!.delete(latch) && watchers.get(id)!.size === 0 && watchers.delete(id))
        )
        return Effect.asVoid(Effect.andThen(Effect.timeoutOption(latch.await, lease / 3), latch.close))
      }),
      toWire: ({ expiresAt, id, state: { createdAt, lost, progress, stage, updatedAt } }) => ({
        taskId: id,
        ...stage,
        statusMessage: stage.status === "failed" ? stage.error.message : isOver(stage) ? undefined : progress?.message,
        createdAt: new Date(createdAt).toISOString(),
        lastUpdatedAt: new Date(updatedAt).toISOString(),
        ttlMs: Math.floor(expiresAt - createdAt),
        pollIntervalMs: Math.ceil(pollInterval),
        _meta: (progress ?? lost) && { [MetaKey.progress]: progress, [MetaKey.lost]: lost }
      })
    }
  }
)
