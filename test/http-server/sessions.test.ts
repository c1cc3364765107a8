import { Clock, Effect, Latch, Layer, ManagedRuntime } from "effect"
import { TestClock } from "effect/testing"
import { Bus } from "mcp-effect"
import { SessionStore } from "mcp-effect/http"
import { describe, expect, onTestFinished, test } from "vitest"
import { call, initialize, note, openLegacy, openSession, rpc, send } from "./raw.ts"
import { replicaSuite } from "./replica-suite.ts"
import { serve } from "./serve.ts"
import { sessionStoreSuite } from "./store-suite.ts"

const virtualTime = async () => {
  const runtime = ManagedRuntime.make(TestClock.layer())
  onTestFinished(() => runtime.dispose())
  const clock = await runtime.runPromise(Clock.Clock)
  return {
    layer: Layer.succeed(Clock.Clock, clock),
    pass: (minutes: number) => runtime.runPromise(TestClock.adjust(minutes * 60_000))
  }
}

describe("lifetime", () => {
  test.each([
    ["its own store", Layer.empty],
    ["a shared store", SessionStore.layer]
  ])("with %s, a session expires when idle, but not during a call or while its stream is open", async (_, store) => {
    const time = await virtualTime()
    const options = { sessions: { idleTimeout: "10 minutes" }, keepAlive: "1 day" } as const
    const { proceed, until, url } = await serve(options, Layer.provideMerge(store as Layer.Layer<never>, time.layer))
    const [idle, used, calling, listening] = await Promise.all([0, 0, 0, 0].map(() => openSession(url)))
    const waiting = calling.post(call("wait"))
    await Promise.all([until("started"), listening.get()])
    for (let round = 0; round < 3; round++) {
      await time.pass(9)
      expect((await used.post(rpc("ping"))).status).toBe(200)
    }
    proceed()
    expect(await (await waiting).said()).toBe("done")
    const pings = await Promise.all([idle, calling, listening].map((session) => session.post(rpc("ping"))))
    expect(pings.map(({ status }) => status)).toEqual([404, 200, 200])
  })

  test("at the limit the session that has been idle longest goes, and a busy one never does", async () => {
    const { url } = await serve({ sessions: { max: 2 } })
    const [busy, idle] = [await openSession(url), await openSession(url)]
    await busy.get()
    const newest = await openSession(url)
    expect((await idle.post(rpc("ping"))).status).toBe(404)
    await newest.get()
    const refused = await send(url, "POST", {}, initialize())
    expect([refused.status, await refused.text()]).toEqual([200, expect.stringContaining("sessions.max")])
    expect((await busy.post(rpc("ping"))).status).toBe(200)
  })

  test("legacy streams are limited too", async () => {
    const { url } = await serve({ sessions: { max: 1 } })
    await openLegacy(url)
    expect((await send(url.replace("mcp", "sse"), "GET")).status).toBe(503)
  })

  test("the header's name is an option", async () => {
    const { url } = await serve({ sessions: { header: "X-Session" } })
    const id = (await send(url, "POST", {}, initialize())).headers["x-session"] as string
    expect(await (await send(url, "POST", { "X-SESSION": id }, call("whoami"))).said()).toBe("nobody")
  })

  test("deleting a session interrupts its calls", async () => {
    const { until, url } = await serve()
    const session = await openSession(url)
    const waiting = session.post(call("wait"))
    await until("started")
    await session.delete()
    await until("interrupted")
    expect(await (await waiting).messages()).toEqual([])
  })

  test("a cancellation that overtakes its request still stops it, on both transports", async () => {
    const { seen, url } = await serve()
    const [session, legacy, message] = [await openSession(url), await openLegacy(url), call("wait")]
    await legacy.post(initialize())
    for (const { post } of [session, legacy]) {
      await post(note("notifications/cancelled", { requestId: message.id }))
      await post(message)
    }
    expect(seen.started.isOpen()).toBe(false)
  })

  test("a stream that ends without an answer takes its last id back", async () => {
    const [session, message] = [await openSession((await serve()).url), call("wait", { first: "progress" })]
    const reply = await session.post(message)
    const { eventId } = await reply.message()
    await session.post(note("notifications/cancelled", { requestId: message.id }))
    expect([await reply.next(), await reply.next()]).toEqual([{ id: "" }, undefined])
    expect((await session.get(eventId)).status).toBe(410)
  })

  test("a request whose session is still being loaded when shutdown begins is refused, and does not run", async () => {
    const [store, loading, loaded] = [Effect.runSync(SessionStore.make), Latch.makeUnsafe(), Latch.makeUnsafe(true)]
    const load: typeof store.load = (id, ttl) =>
      loading.open.pipe(Effect.andThen(loaded.await), Effect.andThen(store.load(id, ttl)))
    const { proceed, stop, url } = await serve({ grace: "1 minute" }, Layer.succeed(SessionStore, { ...store, load }))
    const session = await openSession(url)
    const [stream] = [await session.get(), await session.post(call("wait", { first: "progress" }))]
    for (const latch of [loading, loaded]) latch.closeUnsafe()
    const late = session.post(call("whoami"))
    await Effect.runPromise(loading.await)
    const stopped = stop()
    await stream.messages()
    loaded.openUnsafe()
    expect((await late).status).toBe(307)
    proceed()
    await stopped
  })

  test("a cancelled call's response is an empty stream", async () => {
    const { until, url } = await serve()
    const [session, message] = [await openSession(url), call("wait")]
    const waiting = session.post(message)
    await until("started")
    await session.post(note("notifications/cancelled", { requestId: message.id }))
    expect([(await waiting).status, await (await waiting).messages()]).toEqual([200, []])
  })
})

describe("resumption", () => {
  test("a dropped call goes on, and its stream is resumed after the last event seen", async () => {
    const { proceed, until, url } = await serve()
    const session = await openSession(url)
    const reply = await session.post(call("wait", { first: "progress" }))
    const { eventId } = await reply.message()
    reply.drop()
    await session.post(call("count", { to: 3 }))
    proceed()
    await until("finished")
    const rest = await (await session.get(eventId)).messages()
    expect(rest.map(({ params, result }) => params?.progress ?? result.content[0].text)).toEqual([2, "done"])
    expect((await session.get(rest[1].eventId)).status).toBe(410)
    expect((await (await openSession(url)).get(eventId)).status).toBe(410)
  })

  test("release primes the stream and ends it, and the client polls for the result", async () => {
    const { proceed, url } = await serve({ sessions: { retry: 250 } })
    const session = await openSession(url)
    const reply = await session.post(call("wait", { first: "release" }))
    const priming = await reply.next()
    expect(priming).toEqual({ id: expect.any(String), retry: "250", data: "" })
    expect(await reply.next()).toBeUndefined()
    const resumed = await session.get(priming!.id)
    proceed()
    expect(await resumed.said()).toBe("done")
  })

  test("a client of an earlier revision gets no empty event and is not let go of", async () => {
    const { proceed, url } = await serve()
    const reply = await (await openSession(url, {}, "2025-06-18")).post(call("wait", { first: "release" }))
    proceed()
    expect((await reply.next())!.data).toContain("notifications/progress")
    expect(await reply.said()).toBe("done")
  })

  test("only a stream's last events are kept, and the result is among them", async () => {
    const session = await openSession((await serve()).url)
    const all = await (await session.post(call("count", { to: 1000 }))).messages()
    expect(await (await session.get(all[0].eventId)).messages()).toEqual(all.slice(-SessionStore.maxEvents))
  })

  test("notifications are replayed, once, and a new GET replaces the old", async () => {
    const session = await openSession((await serve()).url)
    const touch = (uri: string) => session.post(call("touch", { uri }))
    for (const uri of ["note://1", "note://2", "note://3"]) await session.post(rpc("resources/subscribe", { uri }))
    await touch("note://1")
    const first = await session.get()
    const { eventId, params } = await first.message()
    await touch("note://2")
    const second = await session.get(eventId)
    await touch("note://3")
    expect([params.uri, (await second.message()).params.uri, (await second.message()).params.uri]).toEqual([
      "note://1",
      "note://2",
      "note://3"
    ])
    expect(await first.messages()).toHaveLength(1)
  })

  test("a client that missed more notifications than are kept is told to read everything again", async () => {
    const session = await openSession((await serve()).url)
    for (const uri of ["note://rare", "note://busy"]) await session.post(rpc("resources/subscribe", { uri }))
    await session.post(call("touch", { uri: "note://rare" }))
    for (let count = 0; count < 70; count++) await session.post(call("touch", { uri: "note://busy" }))
    const stream = await session.get()
    const told = [await stream.message(), await stream.message(), await stream.message(), await stream.message()]
    expect(told.map(({ method, params }) => params?.uri ?? method)).toEqual([
      "notifications/tools/list_changed",
      "notifications/resources/list_changed",
      "note://rare",
      "note://busy"
    ])
  })
})

sessionStoreSuite("memory", SessionStore.layer)

replicaSuite("in one process", async () => {
  const shared = Layer.succeedContext(
    await Effect.runPromise(Effect.scoped(Layer.build(Layer.merge(SessionStore.layer, Bus.layer))))
  )
  return [await serve({}, shared), await serve({}, shared)]
})
