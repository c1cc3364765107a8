// What every TaskStore must do. It runs on the real clock, so that it suits a store in another process.
import { assert, describe, it } from "@effect/vitest"
import { Effect, type Layer, Schedule } from "effect"
import { type TaskRecord, TaskStore, type TaskStoreOptions } from "mcp-effect/tasks"

export const recordOf = (fields?: Partial<TaskRecord>): TaskRecord => ({
  id: crypto.randomUUID(),
  owner: null,
  expiresAt: Date.now() + 600_000,
  state: {},
  ...fields
})

export const taskStoreSuite = (
  name: string,
  layerOf: (limits?: TaskStoreOptions) => Layer.Layer<TaskStore, unknown>
): void => {
  const test = (
    title: string,
    body: (store: TaskStore["Service"]) => Effect.Effect<void, unknown>,
    limits?: TaskStoreOptions
  ) => it.live(title, () => Effect.provide(TaskStore.use(body), layerOf(limits)))

  const isRefused = (store: TaskStore["Service"], owner: string | null) =>
    Effect.map(Effect.flip(store.create(recordOf({ owner }))), ({ reason }) =>
      assert.strictEqual(reason._tag, "Unavailable")
    )

  const untilGone = (store: TaskStore["Service"], id: string) =>
    Effect.repeat(store.get(id), { until: (found) => found === undefined, schedule: Schedule.spaced(20) })

  describe(`TaskStore: ${name}`, () => {
    test(
      "gives back any JSON unchanged",
      Effect.fnUntraced(function* (store) {
        const state = { list: [], map: {}, none: null, big: 2 ** 53 - 1, small: 0.1, text: '😀\n\0"\\\ud800' }
        const record = recordOf({ owner: "ada", state })
        yield* store.create(record)
        assert.deepStrictEqual(yield* store.get(record.id), record)
        assert.deepStrictEqual(yield* store.update(record.id, (same) => same), record)
        assert.deepStrictEqual(yield* store.get(record.id), record)
      })
    )

    test(
      "neither finds nor makes a record for an unknown id",
      Effect.fnUntraced(function* (store) {
        yield* store.create(recordOf())
        for (const id of ["", "*", "__proto__", crypto.randomUUID()]) {
          assert.isUndefined(yield* store.update(id, () => recordOf({ id })))
          assert.isUndefined(yield* store.get(id))
        }
      })
    )

    test(
      "loses none of many concurrent updates",
      Effect.fnUntraced(function* (store) {
        const { id } = yield* Effect.tap(Effect.succeed(recordOf({ state: { count: 0 } })), store.create)
        const increment = store.update(id, (old) => ({ ...old, state: { count: Number(old.state.count) + 1 } }))
        const seen = yield* Effect.replicateEffect(increment, 25, { concurrency: "unbounded" })
        assert.strictEqual(new Set(seen.map((record) => record?.state.count)).size, 25)
        assert.deepStrictEqual((yield* store.get(id))?.state, { count: 25 })
      })
    )

    test(
      "forgets a record when it expires, and an update does not bring it back",
      Effect.fnUntraced(function* (store) {
        const record = recordOf({ expiresAt: Date.now() + 100 })
        yield* store.create(record)
        yield* untilGone(store, record.id)
        assert.isUndefined(yield* store.update(record.id, () => recordOf({ id: record.id })))
      })
    )

    test(
      "leaves room for others when one caller has used their share, and refuses all when it is full",
      Effect.fnUntraced(function* (store) {
        const first = recordOf({ owner: "a" })
        yield* store.create(first)
        yield* isRefused(store, "a")
        for (const owner of ["", null, null]) yield* store.create(recordOf({ owner }))
        yield* isRefused(store, "c")
        assert.deepStrictEqual(yield* store.get(first.id), first)
      }),
      { maxTasks: 4 }
    )

    test(
      "keeps a result that passes a size limit, and refuses new tasks until it shrinks or expires",
      Effect.fnUntraced(function* (store) {
        const { id } = yield* Effect.tap(Effect.succeed(recordOf({ owner: "a" })), store.create)
        const resize = (size: number) => store.update(id, (old) => ({ ...old, state: { result: "x".repeat(size) } }))
        yield* resize(10_000)
        assert.lengthOf((yield* store.get(id))!.state.result as string, 10_000)
        yield* isRefused(store, "b")
        yield* resize(3000)
        yield* store.create(recordOf({ owner: "b" }))
        yield* isRefused(store, "a")
        yield* store.update(id, (old) => ({ ...old, expiresAt: Date.now() + 20 }))
        yield* Effect.retry(store.create(recordOf({ owner: "a" })), Schedule.spaced(20))
      }),
      { maxSize: 10_000 }
    )

    test(
      "lets an update move the expiry",
      Effect.fnUntraced(function* (store) {
        const [moved, other] = [recordOf(), recordOf()]
        yield* Effect.forEach([moved, other], store.create)
        yield* store.update(moved.id, (old) => ({ ...old, expiresAt: Date.now() + 50 }))
        yield* untilGone(store, moved.id)
        assert.deepStrictEqual(yield* store.get(other.id), other)
      })
    )
  })
}
