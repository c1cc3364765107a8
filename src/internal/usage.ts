/**
 * Notices a guard that was built and that nothing took, as when its Layer is merged with a server and not provided to
 * it. Nothing says when an app's Layers have all been built, so whoever could have taken it waits a while, and then
 * fails to start.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { memoise } from "./memo.ts"

/** Keeps count of one kind of guard. */
export interface Usage {
  /** Builds one that must be taken. */
  readonly expectTaken: <A, E, R>(make: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R | Scope.Scope>
  readonly take: (guard: object) => Effect.Effect<void, never, Scope.Scope>
  /** Dies if one stays untaken. It gives a test of whether one has been misplaced since. */
  readonly ensureNoneMisplaced: Effect.Effect<() => boolean>
}

/** Routers and servers build their Layers in forks of the app's memo map. */
const rootOf = (memoMap: object): object =>
  Predicate.hasProperty(memoMap, "parent") && Predicate.isObject(memoMap.parent) ? rootOf(memoMap.parent) : memoMap

/** Layers are built by the real clock, whichever one the app has. */
const pause = Effect.callback<void>((resume) => void setTimeout(() => resume(Effect.void), 20))

/** Two seconds' worth, for a finished guard to reach another server. */
const maxPauses = 100

export const make = (misplaced: string): Usage => {
  // `count` includes those being built. An app may wrap a guard before it is taken, so they are counted, not matched.
  const countsOf = memoise((_app: object) => ({ building: 0, count: 0, taken: new Set<{ readonly guard: object }>() }))
  const current = Effect.map(Effect.context<never>(), (context) =>
    countsOf(rootOf(Context.getOrUndefined(context, Layer.CurrentMemoMap) ?? context))
  )
  return {
    expectTaken: Effect.fnUntraced(function* (build) {
      const app = yield* current
      yield* Effect.acquireRelease(
        Effect.sync(() => app.count++),
        () => Effect.sync(() => app.count--)
      )
      app.building++
      return yield* Effect.ensuring(
        build,
        Effect.sync(() => app.building--)
      )
    }),
    take: Effect.fnUntraced(function* (guard) {
      const { taken } = yield* current
      const use = { guard }
      taken.add(use)
      yield* Effect.addFinalizer(() => Effect.sync(() => taken.delete(use)))
    }),
    ensureNoneMisplaced: Effect.gen(function* () {
      const app = yield* current
      const isMisplaced = (): boolean =>
        app.count > 0 && app.count > new Set(Array.from(app.taken, ({ guard }) => guard)).size
      // Layers that are merged with this one get their turn to begin.
      yield* Effect.yieldNow
      for (let pauses = 0; isMisplaced(); pauses = app.building > 0 ? 0 : pauses + 1) {
        if (pauses === maxPauses) return yield* Effect.die(new TypeError(misplaced))
        yield* pause
      }
      return isMisplaced
    })
  }
}

/** Hooks that are meant for a server. */
export const serverHooks: Usage = make(
  "An audit log, a rate limit or other hooks for a server were built, but no server was given them. Provide their " +
    "Layer to Server.layer, or merge it into the features."
)
