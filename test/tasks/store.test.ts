import { assert, describe, it } from "@effect/vitest"
import { Effect } from "effect"
import { TestClock } from "effect/testing"
import { type TaskRecord, TaskStore } from "mcp-effect/tasks"
import { recordOf, taskStoreSuite } from "./store-suite.ts"

taskStoreSuite("memory", TaskStore.layer())

const refusal = (store: TaskStore["Service"], record: TaskRecord) =>
  Effect.map(Effect.flip(store.create(record)), ({ reason }) => reason._tag)

describe("the limits of the store in memory", () => {
  it.effect("refuses new tasks while full, drops none, and has room again once one expires", () =>
    Effect.gen(function* () {
      const store = yield* TaskStore.make({ maxTasks: 2 })
      const [brief, lasting] = [recordOf({ expiresAt: 1000 }), recordOf()]
      yield* Effect.forEach([brief, lasting], store.create)
      assert.strictEqual(yield* refusal(store, recordOf()), "Unavailable")
      assert.deepStrictEqual(yield* store.get(brief.id), brief)
      yield* TestClock.adjust(1000)
      yield* store.create(recordOf())
      assert.deepStrictEqual(yield* store.get(lasting.id), lasting)
    })
  )

  it.effect("keeps a result that passes the size limit, and refuses the next task", () =>
    Effect.gen(function* () {
      const [store, record] = [yield* TaskStore.make({ maxSize: 1000 }), recordOf()]
      const state = { result: "x".repeat(2000) }
      yield* store.create(record)
      yield* store.update(record.id, (old) => ({ ...old, state }))
      assert.deepStrictEqual((yield* store.get(record.id))?.state, state)
      assert.strictEqual(yield* refusal(store, recordOf()), "Unavailable")
    })
  )

  it.effect("leaves room for others when one caller has used their share", () =>
    Effect.gen(function* () {
      const store = yield* TaskStore.make({ maxTasks: 4 })
      yield* store.create(recordOf({ owner: "a" }))
      assert.strictEqual(yield* refusal(store, recordOf({ owner: "a" })), "Unavailable")
      yield* store.create(recordOf({ owner: "b" }))
    })
  )
})
