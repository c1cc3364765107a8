// What two servers that share a SessionStore and a Bus must do, with each request sent to a chosen one.
import { describe, expect, test } from "vitest"
import { call, note, openSession, rpc } from "./raw.ts"
import type { serve } from "./serve.ts"

export const replicaSuite = (
  name: string,
  start: () => Promise<ReadonlyArray<Awaited<ReturnType<typeof serve>>>>
): void => {
  const setUp = async () => {
    const [a, b] = await start()
    const atA = await openSession(a.url)
    return { a, atA, atB: atA.at(b.url) }
  }

  describe(`replicas ${name}`, () => {
    test("a session opened at one is served and deleted at the other", async () => {
      const { atA, atB } = await setUp()
      const stream = await atA.get()
      expect(await (await atB.post(call("echo", { text: "hi" }))).said()).toBe("hi")
      expect((await atB.delete()).status).toBe(204)
      expect(await stream.messages()).toEqual([])
      expect((await atA.post(rpc("ping"))).status).toBe(404)
    })

    test("an answer and a cancellation reach the replica that runs the call", async () => {
      const { a, atA, atB } = await setUp()
      const asking = await atA.post(call("confirm"))
      await atB.post({ jsonrpc: "2.0", id: (await asking.message()).id, result: { action: "decline" } })
      expect(await asking.said()).toBe("decline")

      const message = call("wait", { first: "progress" })
      await atA.post(message)
      await a.until("started")
      await atB.post(note("notifications/cancelled", { requestId: message.id }))
      await a.until("interrupted")
    })

    test("a stream is resumed at the other, even after its own has shut down", async () => {
      const { a, atA, atB } = await setUp()
      const released = await atA.post(call("wait", { first: "release" }))
      const { id } = (await released.next())!
      await released.next()
      const resumed = await atB.get(id)
      const stopped = a.stop()
      a.proceed()
      expect(await resumed.said()).toBe("done")
      await stopped
      expect(await (await atB.get(id)).said()).toBe("done")
    })

    test("subscriptions made at both at once are all kept, and heard where the stream is", async () => {
      const { atA, atB } = await setUp()
      const stream = await atA.get()
      const uris = Array.from({ length: 20 }, (_, n) => `note://${n}`)
      await Promise.all(uris.map((uri, n) => (n % 2 ? atA : atB).post(rpc("resources/subscribe", { uri }))))
      await atB.post(rpc("resources/unsubscribe", { uri: uris[0] }))
      for (const uri of uris) await atB.post(call("touch", { uri }))
      for (const uri of uris.slice(1)) expect((await stream.message()).params.uri).toBe(uri)
    })

    test("a client that subscribed at one and opens its stream at the other misses no update", async () => {
      const { atA, atB } = await setUp()
      await atA.post(rpc("resources/subscribe", { uri: "note://1" }))
      await atA.post(call("touch", { uri: "note://1" }))
      const stream = await atB.get()
      const told = [await stream.message(), await stream.message(), await stream.message()]
      expect(told.map(({ params }) => params?.uri)).toContain("note://1")
    })

    test("a client whose stream moves to the other is told to read everything again", async () => {
      const { atA, atB } = await setUp()
      const old = await atA.get()
      const moved = await atB.get((await old.next())!.id)
      expect((await moved.message()).method).toBe("notifications/tools/list_changed")
      expect(await old.messages()).toEqual([])
    })
  })
}
