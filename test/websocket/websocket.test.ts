import { once } from "node:events"
import { Client as Official } from "@modelcontextprotocol/sdk/client/index.js"
import { WebSocketClientTransport } from "@modelcontextprotocol/sdk/client/websocket.js"
import { Effect, Layer, ManagedRuntime, Redacted, Schedule } from "effect"
import { Client } from "mcp-effect"
import { InvalidToken } from "mcp-effect/http"
import { Verifier, WebSocket } from "mcp-effect/websocket"
import { describe, expect, onTestFinished, test, vi } from "vitest"
import { type ClientOptions, WebSocket as Socket, WebSocketServer } from "ws"
import { Echo, verify, Wait, WhoAmI } from "../http-server/features.ts"
import { bearer, call, enveloped, note, send } from "../http-server/raw.ts"
import { serve } from "../http-server/serve.ts"

const verifier = Verifier.layer(verify)

const start = (options: Partial<WebSocket.Options> = {}, services?: Layer.Layer<never>) =>
  serve({}, services, (server) => Layer.provideMerge(server, WebSocket.layer({ port: 0, ...options })))

const open = async (url: string, options: ClientOptions = {}, protocols: Array<string> = []) => {
  const socket = new Socket(url, protocols, options)
  onTestFinished(() => socket.terminate())
  const closed = new Promise<number>((resolve) => socket.on("close", resolve))
  await once(socket, "open")
  const tell = (message: ReturnType<typeof call>) => socket.send(JSON.stringify(enveloped(message)))
  const next = async () => JSON.parse(String((await once(socket, "message"))[0]))
  return { socket, closed, tell, next }
}

const connect = async (url: string, options?: WebSocket.ClientOptions) => {
  const runtime = ManagedRuntime.make(Layer.provide(Client.layer(), WebSocket.client(url, options)))
  onTestFinished(() => runtime.dispose())
  return runtime.runPromise(Client)
}

describe("the server", () => {
  test("serves the official 1.x client", async () => {
    vi.stubGlobal("WebSocket", Socket)
    onTestFinished(() => void vi.unstubAllGlobals())
    const client = new Official({ name: "official", version: "1.0.0" })
    await client.connect(new WebSocketClientTransport(new URL((await start()).url)))
    const { content } = await client.callTool({ name: "echo", arguments: { text: "北京" } })
    expect(content).toEqual([{ type: "text", text: "北京" }])
    await client.close()
  })

  test("selects the mcp subprotocol when it is offered, and does not require it", async () => {
    const { url } = await start()
    expect((await open(url, {}, ["other", "mcp"])).socket.protocol).toBe("mcp")
    expect((await open(url)).socket.protocol).toBe("")
  })

  test("checks the path, Origin, Host and token at the upgrade", async () => {
    const { url } = await start({ allowedOrigins: ["https://app.example"] }, verifier)
    const headers = bearer("ada")
    await expect(open(`${url}/more`, { headers })).rejects.toThrow("404")
    await expect(open(url, { headers, origin: "https://foreign.example" })).rejects.toThrow("403")
    await expect(open(url, { headers: { ...headers, host: "foreign.example" } })).rejects.toThrow("403")
    await expect(open(url)).rejects.toThrow("401")
    await expect(open(url, { headers: bearer("down") })).rejects.toThrow("503")
    await open(url, { headers, origin: "https://app.example" })
    expect((await send(url.replace("ws", "http"), "GET")).status).toBe(426)
  })

  test("closes a socket when its token expires", async () => {
    const { closed } = await open((await start({}, verifier)).url, { headers: bearer("ada::100") })
    expect(await closed).toBe(1008)
  })

  test("answers a bad message and carries on, but closes on one over the limit", async () => {
    const { closed, next, socket, tell } = await open((await start({ maxFrameBytes: 1000 })).url)
    socket.send("{")
    expect((await next()).error.code).toBe(-32700)
    socket.send(Buffer.from(JSON.stringify(enveloped(call("whoami")))))
    expect((await next()).result.content[0].text).toBe("nobody")
    tell(call("echo", { text: "x".repeat(1000) }))
    expect(await closed).toBe(1009)
  })

  test("cuts off a peer that stops answering pings, and interrupts its calls", async () => {
    const { until, url } = await start({ keepAlive: 50 })
    const { closed, socket, tell } = await open(url, { autoPong: false })
    const pong = setInterval(() => socket.pong(), 5)
    tell(call("wait"))
    await until("started").finally(() => clearInterval(pong))
    expect(await closed).toBe(1006)
    await until("interrupted")
  })

  test("stops reading from a peer that does not read, and loses nothing", async () => {
    const { url } = await start()
    const [slow, other] = [await open(url), await open(url)]
    slow.socket.pause()
    for (let count = 0; count < 1000; count++) slow.tell(call("echo", { text: "x".repeat(50_000) }))
    for (let count = 0; count < 100; count++) {
      other.tell(call("whoami"))
      await other.next()
    }
    expect(slow.socket.bufferedAmount).toBeGreaterThan(0)
    let answered = 0
    await new Promise((resolve) => slow.socket.on("message", () => ++answered === 1000 && resolve(0)).resume())
  })

  test("at shutdown closes idle sockets at once, and lets a running call finish", async () => {
    const { proceed, stop, until, url } = await start({ grace: "1 minute" })
    const [idle, busy] = [await open(url), await open(url)]
    busy.tell({ ...call("wait"), params: { name: "wait" } })
    await until("started")
    const stopped = stop()
    expect(await idle.closed).toBe(1001)
    proceed()
    expect((await busy.next()).result.content[0].text).toBe("done")
    expect(await busy.closed).toBe(1001)
    await stopped
  })

  test("at shutdown says that a late call did not run, and still hears a cancellation", async () => {
    const { stop, until, url } = await start({ grace: "1 minute" })
    const [idle, busy] = [await open(url), await open(url)]
    const running = { ...call("wait"), params: { name: "wait" } }
    busy.tell(running)
    await until("started")
    const stopped = stop()
    await idle.closed
    busy.tell(call("whoami"))
    expect((await busy.next()).error.message).toBe("The server is shutting down")
    busy.socket.send(JSON.stringify(note("notifications/cancelled", { requestId: running.id })))
    await until("interrupted")
    await stopped
  })
})

describe("the client", () => {
  test("takes a token with its scheme's name before it, or a header that is redacted", async () => {
    const { url } = await start({}, verifier)
    const secret = Redacted.make("Bearer ada\n")
    for (const options of [{ token: secret }, { headers: { Authorization: secret } }])
      expect(await Effect.runPromise((await connect(url, options)).call(WhoAmI))).toBe("ada")
  })

  test("keeps its token out of the error when a server repeats it", async () => {
    const repeats = Verifier.layer((token) => new InvalidToken({ message: `Unknown: ${Redacted.value(token)}` }))
    const { url } = await start({}, repeats)
    await expect(connect(url, { token: Redacted.make("s3cret-token") })).rejects.toThrow('"Unknown: <redacted>"')
  })

  test("fails a call in flight at a drop, does not send it again, and reconnects with a new token", async () => {
    const first = await start({ grace: 0 }, verifier)
    let tokens = 0
    const token = Effect.sync(() => Redacted.make(`user${++tokens}`))
    const client = await connect(first.url, { token, reconnect: Schedule.spaced(10) })
    const dropped = Effect.runPromise(Effect.flip(client.call(Wait, {})))
    await first.until("started")
    await first.stop()
    expect(await dropped).toMatchObject({ _tag: "ToolError", message: expect.stringContaining("interrupted") })
    await expect.poll(() => tokens).toBeGreaterThan(1)

    const second = await start({ port: first.port }, verifier)
    expect(await Effect.runPromise(client.call(WhoAmI, {}))).toBe(`user${tokens}`)
    expect([tokens > 1, second.seen.started.isOpen()]).toEqual([true, false])
  })

  test("stays closed when it is told not to reconnect", async () => {
    const first = await start()
    const client = await connect(first.url, { reconnect: false })
    await first.stop()
    await start({ port: first.port })
    await expect(Effect.runPromise(client.call(Echo, { text: "hi" }))).rejects.toThrow("closed")
  })

  test("says why it was refused, and never repeats the token", async () => {
    const { stop, url } = await start({}, verifier)
    await expect(connect(url, { token: Redacted.make("forged") })).rejects.toMatchObject({
      reason: { _tag: "Unauthorized", status: 401 }
    })
    await expect(connect(`${url}/more`)).rejects.toThrow("MCP is at /mcp")
    const broken = await connect(url, { token: Redacted.make("sec\nret") }).catch((error) => error)
    expect([broken.reason._tag, broken.message]).toEqual(["Unreachable", expect.not.stringContaining("sec")])
    await stop()
    await expect(connect(url)).rejects.toThrow("ECONNREFUSED")
  })

  test("sends its headers, follows no redirect, and notices a server that has gone silent", async () => {
    const { url: elsewhere } = await start()
    const server = new WebSocketServer({
      host: "127.0.0.1",
      port: 0,
      autoPong: false,
      verifyClient: ({ req }, done) => done(req.headers["x-stay"] === "yes", 307, "", { location: elsewhere })
    })
    onTestFinished(() => server.close())
    await once(server, "listening")
    const url = `ws://127.0.0.1:${(server.address() as { port: number }).port}`
    await expect(connect(url)).rejects.toMatchObject({ reason: { _tag: "Rejected", status: 307 } })
    await expect(connect(url, { headers: { "x-stay": "yes" }, keepAlive: 10 })).rejects.toThrow(
      "stopped answering pings"
    )
  })
})
