import { connect } from "node:net"
import * as consumers from "node:stream/consumers"
import { describe, expect, test } from "vitest"
import {
  alone,
  call,
  enveloped,
  initialize,
  mirrored,
  note,
  openLegacy,
  openSession,
  rpc,
  send,
  stateless
} from "./raw.ts"
import { forms, serve } from "./serve.ts"

describe.each(Object.entries(forms))("as a %s", (_, form) => {
  const start = (options?: Parameters<typeof serve>[0]) => serve(options, undefined, form)

  test("an answer with nothing ahead of it is JSON, and text of any size and script comes back intact", async () => {
    const { url } = await start()
    for (const text of ["é", "a\n\ndata: b\r\n\u2028", "北京🌍".repeat(50_000)]) {
      const reply = await alone(url, call("echo", { text }))
      expect(reply.headers["content-type"]).toBe("application/json")
      expect(reply.headers["mcp-session-id"]).toBeUndefined()
      expect(await reply.said()).toBe(text)
    }
  })

  test("many long answers at once each keep their own text", async () => {
    const { url } = await start()
    const texts = Array.from({ length: 24 }, (_, n) => `${n}北`.repeat(9000 + 700 * n))
    const said = await Promise.all(texts.map(async (text) => (await alone(url, call("echo", { text }))).said()))
    expect(said.filter((text, n) => text !== texts[n])).toHaveLength(0)
  })

  test("progress turns the answer into a stream that proxies leave unbuffered", async () => {
    const reply = await alone((await start()).url, call("count", { to: 2 }))
    expect(reply.headers).toMatchObject({ "content-type": "text/event-stream", "x-accel-buffering": "no" })
    expect((await reply.messages()).map(({ eventId, params }) => [params?.progress, eventId])).toEqual([
      [1, undefined],
      [2, undefined],
      [undefined, undefined]
    ])
  })

  test("a silent call turns into a stream of keep-alives", async () => {
    const { proceed, url } = await start({ keepAlive: 10 })
    const reply = await alone(url, call("wait"))
    for (let count = 0; count < 3; count++) expect(await reply.next()).toEqual({ comment: "" })
    proceed()
    expect(await reply.said()).toBe("done")
  })

  test.each([{}, { first: "progress" }])("disconnecting cancels a stateless call: %j", async (args) => {
    const { until, url } = await start()
    const abort = new AbortController()
    const reply = alone(url, call("wait", args), {}, abort.signal).then((opened) => opened.text())
    await until("started")
    abort.abort()
    await expect(reply).rejects.toThrow()
    await until("interrupted")
  })

  test("a client that does not read holds up its own call and nobody else's", async () => {
    const { seen, url } = await start()
    const slow = await alone(url, call("count", { to: 2000, size: 32_000 }))
    for (let n = 0; n < 20; n++) expect(await (await alone(url, call("echo", { text: "hi" }))).said()).toBe("hi")
    expect(seen.counted).toBeLessThan(1000)
    expect(await slow.messages()).toHaveLength(2001)
  })

  test("a client that never reads is cut off, which cancels its call", async () => {
    const { seen, until, url } = await start({ keepAlive: 30 })
    const stalled = await alone(url, call("count", { to: 100_000, size: 32_000 }))
    await until("interrupted")
    expect(seen.counted).toBeLessThan(100_000)
    // What had been sent is followed by a reset, and no answer.
    await expect(stalled.messages()).rejects.toThrow("aborted")
  })

  test("a session is opened, asked a question, notified and deleted", async () => {
    const session = await openSession((await start()).url)
    expect((await session.post(note("notifications/initialized"))).status).toBe(202)
    const asking = await session.post(call("confirm"))
    const { id } = await asking.message()
    expect((await session.post({ jsonrpc: "2.0", id, result: { action: "decline" } })).status).toBe(202)
    expect(await asking.said()).toBe("decline")

    const stream = await session.get()
    await session.post(rpc("resources/subscribe", { uri: "note://1" }))
    await session.post(call("touch", { uri: "note://1" }))
    expect((await stream.message()).params).toEqual({ uri: "note://1" })
    expect((await session.delete()).status).toBe(204)
    expect(await stream.messages()).toEqual([])
    expect((await session.post(rpc("ping"))).status).toBe(404)
  })

  test("legacy SSE names an endpoint under its own prefix, and answers on the stream", async () => {
    const { until, url } = await start()
    const { endpoint, first, post, stream } = await openLegacy(url)
    expect(first!.event).toBe("endpoint")
    expect(endpoint.pathname).toBe(new URL(url).pathname.replace("mcp", "sse"))
    expect((await post(initialize("2024-11-05"))).status).toBe(202)
    expect((await stream.message()).result.protocolVersion).toBe("2024-11-05")
    await post(call("wait"))
    await until("started")
    stream.drop()
    await until("interrupted")
    expect((await post(rpc("ping"))).status).toBe(404)
  })

  test("a body over the limit draws 413 and the limit, with or without a length", async () => {
    const { url } = await start({ maxFrameBytes: 1000 })
    for (const headers of [{}, { "transfer-encoding": "chunked" }] as const) {
      const reply = await alone(url, call("echo", { text: "x".repeat(1000) }), headers as {})
      expect(reply.status).toBe(413)
      expect((await reply.answer()).error.message).toContain("1000 bytes")
    }
  })

  test("a foreign Origin is refused", async () => {
    const reply = await alone((await start()).url, call("whoami"), { origin: "https://foreign.example" })
    expect(reply.status).toBe(403)
  })
})

describe("statuses", () => {
  test("an error's status depends on the era", async () => {
    const { url } = await serve()
    const session = await openSession(url)
    const outcomes = [
      await alone(url, rpc("no/such")),
      await session.post(rpc("no/such")),
      await alone(url, call("no_such")),
      await alone(url, call("confirm")),
      await alone(url, call("whoami"), { "mcp-name": "admin" }),
      await session.post(call("whoami"), { "mcp-name": "admin" }),
      await session.post(call("whoami"), { "mcp-protocol-version": "1999-01-01" }),
      await session.post("{"),
      await send(url, "POST", {}, call("whoami")),
      await alone(url, call("admin"))
    ]
    expect(await Promise.all(outcomes.map(async (reply) => [reply.status, (await reply.answer()).error.code]))).toEqual(
      [
        [404, -32601],
        [200, -32601],
        [200, -32602],
        [400, -32021],
        [400, -32020],
        [400, -32020],
        [400, -32022],
        [400, -32700],
        [400, -32602],
        [200, -31403]
      ]
    )
  })

  test("what is not an MCP request is turned away with its reason", async () => {
    const { url } = await serve()
    const session = await openSession(url)
    const outcomes = [
      await send(url, "GET"),
      await send(url, "PUT"),
      await send(url, "DELETE", { ...session.headers, "mcp-protocol-version": stateless }),
      await send(url, "GET", { "mcp-protocol-version": "2025-06-18" }),
      await send(url, "GET", { ...session.headers, accept: "application/json" }),
      await send(`${url}/more`, "POST", {}, initialize()),
      await send(url.replace("mcp", "sse"), "POST", {}, initialize()),
      await session.post(rpc("ping"), { accept: "text/html" }),
      await session.post(rpc("ping"), { "content-type": "text/plain" }),
      await session.post(rpc("ping"), { "content-encoding": "gzip" }),
      await session.get("no such id")
    ]
    expect(outcomes.map(({ status }) => status)).toEqual([405, 405, 405, 400, 406, 404, 405, 406, 415, 415, 400])
  })

  test("an untidy request gives the same result as a clean one", async () => {
    const { url } = await serve()
    const message = call("count", { to: 1 })
    const replies = [
      await alone(`${url}/?x=1`, message),
      await alone(url, message, { accept: "*/*", "content-type": "Application/JSON; charset=utf-8" }),
      await alone(url, message, { accept: "application/json" }),
      await alone(url, message, { "mcp-session-id": "left over" }),
      await send(url, "POST", mirrored(message), `\uFEFF${JSON.stringify(enveloped(message), null, 2)}`)
    ]
    for (const reply of replies) expect(await reply.said()).toBe("counted")
    const streamed = await alone(url, call("whoami"), { accept: "text/event-stream" })
    expect([streamed.headers["content-type"], await streamed.said()]).toEqual(["text/event-stream", "nobody"])
  })

  test("requests beyond the limit in flight are refused until one ends", async () => {
    const { proceed, until, url } = await serve({ maxInFlight: 1 })
    const waiting = alone(url, call("wait"))
    await until("started")
    const refused = await alone(url, call("whoami"))
    expect([refused.status, (await refused.answer()).error]).toMatchObject([
      200,
      { code: -31503, message: expect.stringContaining("maxInFlight") }
    ])
    proceed()
    await (await waiting).text()
    expect(await (await alone(url, call("whoami"))).said()).toBe("nobody")
  })
})

describe("without sessions", () => {
  test("a handshake-era client is served, and nothing is kept or offered", async () => {
    const { url } = await serve({ sessions: false })
    const opened = await send(url, "POST", {}, initialize())
    expect([opened.status, opened.headers["mcp-session-id"]]).toEqual([200, undefined])
    const headers = { "mcp-protocol-version": "2025-06-18" }
    expect(await (await send(url, "POST", headers, call("count", { to: 1 }))).said()).toBe("counted")
    expect((await send(url, "GET", headers)).status).toBe(405)
    expect((await send(url.replace("mcp", "sse"), "GET")).status).toBe(404)
  })

  test("a question fails at once, and a batch is served only where the revision has batches", async () => {
    const { url } = await serve({ sessions: false })
    const headers = { "mcp-protocol-version": "2025-11-25" }
    expect(await (await send(url, "POST", headers, call("confirm"))).text()).toContain("elicitation")
    expect(await (await send(url, "POST", {}, [rpc("ping"), rpc("ping")])).answer()).toHaveLength(2)
    expect((await send(url, "POST", headers, [rpc("ping")])).status).toBe(400)
  })
})

test("a port sends an answer that is ready to a peer that has closed its sending side", async () => {
  const { host, hostname, port } = new URL((await serve()).url)
  const body = JSON.stringify(initialize())
  const head = `POST /mcp HTTP/1.0\r\nhost: ${host}\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`
  const socket = connect(Number(port), hostname).end(`${head}\r\n\r\n${body}`)
  expect(await consumers.text(socket)).toContain("serverInfo")
})
