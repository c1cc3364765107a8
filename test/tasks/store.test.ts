import { assert, describe, it } from "@effect/vitest"
import { Effect } from "effect"
import { TestClock } from "effect/testing"
import { type TaskRecord, TaskStore } from "mcp-effect/tasks"
import { recordOf, taskStoreSuite } from "./store-suite.ts"

taskStoreSuite("memory", TaskStore.layer)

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
})
