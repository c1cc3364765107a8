// What every SessionStore must do. It runs on the real clock, so that it suits a store in another process.
import { assert, describe, it } from "@effect/vitest"
import { Effect, type Layer, Schedule } from "effect"
import { SessionStore, type StoredSession } from "mcp-effect/http"

const long = 600_000
const state = { version: "2025-11-25", capabilities: { roots: {} }, subscriptions: ['😀\n\0"\\'] } as const
const sessionOf = (serial: number, owner = "ada"): StoredSession => ({ serial, owner, state })
const events = (from: number, count: number) =>
  Array.from({ length: count }, (_, n) => ({ index: from + n, frame: "é{}" }))

export const sessionStoreSuite = (name: string, layer: Layer.Layer<SessionStore, unknown>): void => {
  const test = (title: string, body: (store: SessionStore["Service"], id: string) => Generator<any, void, any>) =>
    it.live(title, () =>
      Effect.provide(
        SessionStore.use((store) => Effect.gen(() => body(store, crypto.randomUUID()))),
        layer
      )
    )

  describe(`SessionStore: ${name}`, () => {
    test("gives a session back unchanged until it is removed, after which no change brings it back", function* (store, id) {
      assert.isUndefined(yield* store.load(id, long))
      assert.isTrue(yield* store.save(id, sessionOf(1), long))
      assert.deepStrictEqual(yield* store.load(id, long), sessionOf(1))
      yield* store.remove(id)
      assert.isFalse(yield* store.save(id, sessionOf(2), long))
      assert.isUndefined(yield* store.load(id, long))
    })

    test("takes only one of several changes to the same serial", function* (store, id) {
      yield* store.save(id, sessionOf(1), long)
      const owners = ["a", "b", "c"]
      const saved = yield* Effect.forEach(owners, (owner) => store.save(id, sessionOf(2, owner), long), {
        concurrency: 3
      })
      assert.deepStrictEqual(
        owners.filter((_, at) => saved[at]),
        [(yield* store.load(id, long))?.owner]
      )
      assert.isFalse(yield* store.save(id, sessionOf(4), long))
    })

    test("keeps a stream's last events in order, apart from other streams", function* (store, id) {
      yield* store.append(id, events(0, 200), long)
      yield* store.append(`${id}:other`, [{ index: 0, last: true }], long)
      yield* store.append(id, events(200, 200), long)
      assert.deepStrictEqual(yield* store.read(id), events(400 - SessionStore.maxEvents, SessionStore.maxEvents))
      assert.deepStrictEqual(yield* store.read(`${id}:other`), [{ index: 0, last: true }])
      assert.deepStrictEqual(yield* store.read("*"), [])
    })

    test("forgets the quietest streams when all together grow too large", function* (store, id) {
      const large = [{ index: 0, frame: "x".repeat(23 * 1024 * 1024) }]
      for (const stream of ["a", "b"]) yield* store.append(id + stream, large, long)
      yield* store.append(`${id}a`, events(1, 1), long)
      yield* store.append(`${id}c`, large, long)
      const kept = yield* Effect.forEach("abc", (stream) => Effect.map(store.read(id + stream), ({ length }) => length))
      assert.deepStrictEqual(kept, [2, 0, 1])
    })

    test("lets the latest ttl decide when a session or a stream expires", function* (store, id) {
      yield* store.save(id, sessionOf(1), long)
      yield* store.append(id, events(0, 1), long)
      assert.isDefined(yield* store.load(id, 20))
      yield* store.append(id, [], 40)
      yield* Effect.repeat(store.read(id), { until: (found) => found.length === 0, schedule: Schedule.spaced(10) })
      assert.isUndefined(yield* store.load(id, long))
    })
  })
}
