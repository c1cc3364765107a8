import { once } from "node:events"
import { connect } from "node:net"
import { Effect, Layer } from "effect"
import { Http, Verifier } from "mcp-effect/http"
import { describe, expect, test } from "vitest"
import { verify } from "./features.ts"
import { alone, bearer, call, enveloped, initialize, mirrored, openLegacy, openSession, rpc, send } from "./raw.ts"
import { forms, serve } from "./serve.ts"

const whoami = call("whoami")
const verifier = Verifier.layer(verify)
const listen = rpc("subscriptions/listen", { notifications: { toolsListChanged: true } })

describe("Origin and Host", () => {
  test("foreign ones are refused on both endpoints, and the refusal names the option", async () => {
    const { url } = await serve()
    const cases = [
      [{ origin: "https://foreign.example" }, "allowedOrigins"],
      [{ origin: "http://localhost.foreign.example" }, "allowedOrigins"],
      [{ origin: "null" }, "allowedOrigins"],
      [{ host: "foreign.example" }, "allowedHosts"],
      [{ host: "127.0.0.1.foreign.example" }, "allowedHosts"]
    ] as const
    for (const [headers, option] of cases) {
      for (const reply of [await alone(url, whoami, headers), await send(url.replace("mcp", "sse"), "GET", headers)]) {
        expect([reply.status, await reply.text()]).toEqual([403, expect.stringContaining(option)])
      }
    }
  })

  test("a local page passes its preflight to a local server, and can read the answer", async () => {
    const [{ url }, origin] = [await serve(), "http://localhost:5173"]
    const asked = await send(url, "OPTIONS", { origin, "access-control-request-headers": "content-type" })
    expect([asked.status, asked.headers["access-control-allow-origin"]]).toEqual([204, origin])
    const reply = await alone(url, whoami, { origin, host: "LOCALHOST:1" })
    expect([reply.status, reply.headers["access-control-allow-origin"]]).toEqual([200, origin])
  })

  test("a local page may not call a server by a public name", async () => {
    const { url } = await serve({ allowedHosts: ["mcp.example"] })
    const headers = { origin: "http://localhost:5173", host: "mcp.example" }
    for (const reply of [await alone(url, whoami, headers), await send(url, "OPTIONS", headers)]) {
      expect([reply.status, reply.headers["access-control-allow-origin"]]).toEqual([403, undefined])
    }
  })

  test("listed hosts pass, with any port unless one is given, but are no origins", async () => {
    const { url } = await serve({ allowedHosts: ["MCP.example", "other.example:8443"] })
    const status = async (headers: {}) => (await alone(url, whoami, headers)).status
    expect(await status({ host: "mcp.example:443" })).toBe(200)
    expect(await status({ host: "other.example:8443" })).toBe(200)
    expect(await status({ host: "other.example:1" })).toBe(403)
    expect(await status({ host: "mcp.example", origin: "http://mcp.example" })).toBe(403)
  })

  test("a listed origin gets its preflight before any token, and can read the session and the challenge", async () => {
    const { url } = await serve({ allowedOrigins: ["https://App.example:443/"] }, verifier)
    const origin = "https://app.example"
    const asked = await send(url, "OPTIONS", { origin, "access-control-request-headers": "mcp-param-region" })
    expect([asked.status, asked.headers["access-control-allow-headers"]]).toEqual([204, "mcp-param-region"])
    const { headers, status } = await send(url, "POST", { origin }, initialize())
    expect([status, headers["access-control-allow-origin"]]).toEqual([401, origin])
    expect(headers["access-control-expose-headers"]).toMatch(/mcp-session-id.*www-authenticate/)
  })

  test("an allowed origin that is not an origin stops the server from starting", async () => {
    await expect(serve({ allowedOrigins: ["localhost:3000"] })).rejects.toThrow("allowedOrigins")
  })
})

describe("bearer tokens", () => {
  test.each(Object.entries(forms))(
    "as a %s, a handler sees the verified caller and nobody else gets in",
    async (_, form) => {
      const { url } = await serve({}, verifier, form)
      expect(await (await alone(url, whoami, { authorization: "bearer  ada" })).said()).toBe("ada")
      expect((await alone(url, whoami)).status).toBe(401)
      expect((await send(url.replace("mcp", "sse"), "GET")).status).toBe(401)
    }
  )

  test("a Verifier counts when it is provided to the transport alone", async () => {
    const { url } = await serve({}, Layer.empty, (server) =>
      Layer.provideMerge(server, Layer.provide(Http.layer({ port: 0 }), verifier))
    )
    expect((await alone(url, whoami)).status).toBe(401)
  })

  test("each refusal has its status and challenge, and leaks nothing", async () => {
    const challenge = { resource_metadata: "https://mcp.example/meta", scope: "read" }
    const { url } = await serve({}, Layer.succeed(Verifier, { verify, challenge, requiredScopes: ["read"] }))
    const outcome = async (headers: {}, message = whoami) => {
      const reply = await alone(url, message, headers)
      expect(await reply.text()).not.toContain("secret")
      expect(reply.headers["x-injected"]).toBeUndefined()
      return `${reply.status} ${reply.headers["www-authenticate"]}`
    }
    expect(await outcome({})).toBe('401 Bearer resource_metadata="https://mcp.example/meta", scope="read"')
    expect(await outcome(bearer("forged"))).toMatch(
      /^401 Bearer error="invalid_token", error_description="Not \\"ours\\"\?\?x/
    )
    expect(await outcome(bearer("ada:read:-1"))).toMatch(/^401 .*expired/)
    expect(await outcome(bearer("a b"))).toMatch(/^400 .*invalid_request/)
    expect(await outcome(bearer("ada"))).toMatch(/^403 .*insufficient_scope", scope="read", resource_metadata/)
    expect(await outcome(bearer("ada:read"), call("admin"))).toMatch(/^403 .*insufficient_scope", scope="read admin"/)
    expect(await outcome(bearer("down"))).toBe("503 undefined")
    expect(await outcome(bearer("crash"))).toBe("503 undefined")
  })

  test("a caller needs every one of the required scopes", async () => {
    const { url } = await serve({ auth: Verifier.layer(verify, { requiredScopes: ["read", "write"] }) })
    const replies = await Promise.all(
      ["read", "write", "read,write"].map((has) => alone(url, whoami, bearer(`a:${has}`)))
    )
    expect(replies.map(({ status }) => status)).toEqual([403, 403, 200])
  })

  test.each(["port", "router", "web handler"] as const)("as a %s, documents are public, at the root", async (form) => {
    const auth = Verifier.layer(verify, { documents: { "/.well-known/x": { a: 1 } } })
    const { url } = await serve({ auth }, Layer.empty, forms[form])
    const reply = await send(new URL("/.well-known/x", url), "GET", { origin: "https://foreign.example" })
    expect([await reply.answer(), reply.headers["access-control-allow-origin"]]).toEqual([{ a: 1 }, "*"])
  })

  test("a session belongs to the caller who opened it, with the scopes of each request's token", async () => {
    const { url } = await serve({}, verifier)
    const [session, legacy] = [await openSession(url, bearer("ada")), await openLegacy(url, bearer("ada"))]
    for (const method of ["GET", "DELETE"]) {
      expect((await send(url, method, { ...session.headers, ...bearer("bob") })).status).toBe(404)
    }
    expect((await session.post(whoami, bearer("bob"))).status).toBe(404)
    expect((await legacy.post(initialize(), bearer("bob"))).status).toBe(404)
    expect((await session.post(call("admin"))).status).toBe(403)
    expect(await (await session.post(call("admin"), bearer("ada:admin"))).said()).toBe("in")
  })

  test("streams end when their token expires, but a call that has begun finishes", async () => {
    const { proceed, url } = await serve({}, verifier)
    const brief = bearer("ada::300")
    const running = await alone(url, call("wait", { first: "progress" }), brief)
    const streams = [
      await alone(url, listen, brief),
      await (await openSession(url, brief)).get(),
      (await openLegacy(url, brief)).stream
    ]
    expect((await Promise.all(streams.map((stream) => stream.messages()))).map(({ length }) => length)).toEqual([
      2, 0, 0
    ])
    proceed()
    expect(await running.said()).toBe("done")
  })
})

describe("the port", () => {
  test.each(Object.entries(forms))("as a %s, shutdown ends a subscription with its result", async (_, form) => {
    const { stop, url } = await serve({}, Layer.empty, form)
    const stream = await alone(url, listen)
    const stopped = stop()
    expect(await stream.answer()).toHaveProperty("result")
    await stopped
  })

  test("shutdown stops accepting, closes idle streams at once, and lets running calls finish", async () => {
    const { proceed, stop, until, url } = await serve({ grace: "1 minute" })
    const session = await openSession(url)
    const idle = [await session.get(), await alone(url, listen), (await openLegacy(url)).stream]
    const running = [
      await alone(url, call("wait", { first: "progress" })),
      await session.post(call("wait", { first: "progress" }))
    ]
    await until("started")
    const stopped = stop()
    await Promise.all(idle.map((stream) => stream.messages()))
    await expect(alone(url, whoami)).rejects.toThrow("ECONNREFUSED")
    proceed()
    for (const reply of running) expect(await reply.said()).toBe("done")
    await stopped
  })

  test("shutdown does not cut off a long answer that is being read", async () => {
    const { stop, url } = await serve({ grace: "1 minute" })
    const text = "x".repeat(16_000_000)
    const reply = await alone(url, call("echo", { text }))
    const stopped = stop()
    await expect.poll(() => alone(url, whoami).catch(() => "refused")).toBe("refused")
    expect((await reply.said())!.length).toBe(text.length)
    await stopped
  })

  test("shutdown interrupts a call that outlasts the grace", async () => {
    const { stop, until, url } = await serve({ grace: 20 })
    const reply = await alone(url, call("wait", { first: "progress" }))
    await until("started")
    await Promise.all([stop(), until("interrupted")])
    expect((await reply.answer()).result.isError).toBe(true)
  })

  test("a port in use gives a one-line error", async () => {
    const { port } = await serve()
    const error = await Effect.runPromise(Effect.flip(Layer.launch(Http.layer({ port }))))
    expect(error.stack).toBe(`TransportError: Cannot listen on 127.0.0.1:${port}: the port is in use`)
  })

  test("a connection beyond the limit is closed", async () => {
    const { url } = await serve({ maxConnections: 1 })
    await alone(url, listen)
    await expect(alone(url, whoami)).rejects.toThrow()
  })

  test("pipelined calls are all cancelled when their connection drops", async () => {
    const { port, url } = await serve({ maxInFlight: 3 })
    const body = JSON.stringify(enveloped(call("wait")))
    const headers = {
      ...mirrored(call("wait")),
      host: "localhost",
      "content-type": "application/json",
      "content-length": body.length
    }
    const head = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`)
    const socket = connect(port, "127.0.0.1")
    await once(socket, "connect")
    socket.write(`POST /mcp HTTP/1.1\r\n${head.join("")}\r\n${body}`.repeat(3))
    const said = async () => (await alone(url, whoami)).said()
    await expect.poll(said, { timeout: 30_000 }).toBeUndefined()
    socket.destroy()
    await expect.poll(said, { timeout: 30_000 }).toBe("nobody")
    for (let count = 0; count < 3; count++) expect(await (await alone(url, listen)).message()).toHaveProperty("method")
  })
})
