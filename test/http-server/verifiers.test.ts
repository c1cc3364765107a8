// Where a Verifier is put, what it may read, and how long its word holds.
import { once } from "node:events"
import { Context, Deferred, Effect, Layer, Logger, Redacted } from "effect"
import { HttpRouter } from "effect/http"
import { Net, Server, Transport } from "mcp-effect"
import { Http, InvalidToken, type Verification, Verifier, VerifierUnavailable } from "mcp-effect/http"
import { WebSocket } from "mcp-effect/websocket"
import { describe, expect, onTestFinished, test } from "vitest"
import { type ClientOptions, WebSocket as Socket } from "ws"
import { makeFeatures, verify } from "./features.ts"
import { alone, bearer, call, enveloped, openLegacy, openSession, rpc, send } from "./raw.ts"
import { type Form, forms, onNode, serve } from "./serve.ts"

const whoami = call("whoami")
const auth = Verifier.layer(verify)
const info = { name: "test", version: "1" }
const onSocket: Form = (server, options) => Layer.provideMerge(server, WebSocket.layer({ port: 0, ...options }))

const connect = async (url: string, options: ClientOptions) => {
  const socket = new Socket(url, options)
  onTestFinished(() => socket.terminate())
  const closed = new Promise<number>((resolve) => socket.on("close", resolve))
  await once(socket, "open")
  const said = async (name: string) => {
    socket.send(JSON.stringify(enveloped(call(name))))
    return JSON.parse(String((await once(socket, "message"))[0])).result.content[0].text
  }
  return { closed, said }
}

describe("the auth option", () => {
  test.each(Object.entries(forms))("guards a %s", async (_, form) => {
    const { url } = await serve({ auth }, Layer.empty, form)
    expect((await alone(url, whoami)).status).toBe(401)
    expect(await (await alone(url, whoami, bearer("ada"))).said()).toBe("ada")
  })

  test("guards a WebSocket", async () => {
    const { url } = await serve({ auth }, Layer.empty, onSocket)
    await expect(connect(url, {})).rejects.toThrow("401")
    expect(await (await connect(url, { headers: bearer("ada") })).said("whoami")).toBe("ada")
  })

  test("has the last word over a Verifier that is provided", async () => {
    const nobody = Verifier.layer(() => new InvalidToken({ message: "No" }))
    expect((await alone((await serve({ auth: nobody }, auth)).url, whoami, bearer("ada"))).status).toBe(401)
    expect(await (await alone((await serve({ auth: "none" }, auth)).url, whoami)).said()).toBe("nobody")
  })
})

describe("a Verifier that no transport took", () => {
  const server = Server.layer(info)
  const port = Http.layer({ port: 0 })
  const onPort = Layer.provide(server, port)
  const inRouter = onNode(HttpRouter.serve(Layer.provide(server, Http.layerRouter()), { disableListenLog: true }), "")
  const misplaced: Record<string, Layer.Layer<never, unknown>> = {
    "merged after the server": Layer.merge(onPort, auth),
    "merged before it": Layer.merge(auth, onPort),
    "provided to the features": Layer.provide(
      Server.layer({ ...info, features: Layer.provide(makeFeatures().features, auth) }),
      port
    ),
    "merged with a router": Layer.merge(inRouter, auth),
    "merged with several transports": Layer.merge(Layer.provide(server, Transport.all(port)), auth),
    "merged with a WebSocket server": Layer.merge(Layer.provide(server, WebSocket.layer({ port: 0 })), auth),
    "given to only one of a server's transports": Layer.provide(
      server,
      Transport.all(port, WebSocket.layer({ port: 0, auth }))
    ),
    "given to HTTP, beside TCP": Layer.provide(
      server,
      Transport.all(Http.layer({ port: 0, auth }), Net.layer({ port: 0 }))
    ),
    "merged with a TCP server": Layer.merge(Layer.provide(server, Net.layer({ port: 0 })), auth),
    "given to TCP, which cannot use it": server.pipe(Layer.provide(Net.layer({ port: 0 })), Layer.provide(auth))
  }

  test.concurrent.each(Object.entries(misplaced))("stops the start when it is %s", async (_, app) => {
    await expect(Effect.runPromise(Effect.scoped(Layer.build(app)))).rejects.toThrow('auth: "none"')
  })

  test.concurrent("stops a web handler", async () => {
    const { dispose, handler } = Http.toWebHandler(Layer.merge(server, auth))
    await expect(handler(new Request("http://localhost/mcp")).finally(dispose)).rejects.toThrow("`auth` option")
  })

  test("stops the serving, and says why, if it is built after the server has started", async () => {
    const [ready, logged] = [Deferred.makeUnsafe<number>(), [] as Array<unknown>]
    const logger = Logger.layer([Logger.make(({ message }) => logged.push(message))])
    const started = Layer.effectDiscard(Http.Address.use((address) => Deferred.succeed(ready, address.port)))
    const late = Layer.provide(auth, Layer.effectDiscard(Deferred.await(ready)))
    const { url } = await serve({}, Layer.empty, () =>
      Layer.merge(started.pipe(Layer.provide(server), Layer.provideMerge(port), Layer.provide(logger)), late)
    )
    const reply = await alone(url, whoami)
    expect([reply.status, await reply.text()]).toEqual([503, expect.stringContaining("`auth` option")])
    expect(String(logged)).toContain("`auth` option")
  })

  test("is no fault of an open server beside a guarded one", async () => {
    const { url } = await serve({}, Layer.empty, (open) => {
      const admin = Server.layer(info).pipe(Layer.provide(Http.layerRouter({ path: "/a/mcp" })), Layer.provide(auth))
      return onNode(HttpRouter.serve(Layer.merge(Layer.provide(open, Http.layerRouter()), admin)), "/mcp")
    })
    expect(await (await alone(url, whoami)).said()).toBe("nobody")
    expect((await alone(url.replace("mcp", "a/mcp"), whoami)).status).toBe(401)
  })
})

describe("Verifier.fromRequest", () => {
  class Keys extends Context.Service<Keys, Record<string, string>>()("Keys") {}
  const byKey = Verifier.fromRequest(
    Effect.fnUntraced(function* ({ cookie, params, remoteAddress, secret }) {
      const key = secret("X-Door") ?? cookie("door")
      const user = key && (yield* Keys)[Redacted.value(key)]
      if (!user) return yield* new InvalidToken({ message: "Unknown key" })
      return { subject: `${params.tenant}/${user}@${remoteAddress}`, scopes: [] }
    })
  ).pipe(Layer.provide(Layer.succeed(Keys, { k1: "ada", k2: "bob" })))
  const options = { auth: byKey, path: "/t/:tenant/mcp" } as const
  const at = (url: string, tenant: string) => url.replace(/(\/v1|\/t\/:tenant)?\/mcp$/, `/t/${tenant}/mcp`)

  test.each(Object.entries(forms))("as a %s, reads a header, a cookie, the path and the address", async (_, form) => {
    const url = at((await serve(options, Layer.empty, form)).url, "caf%C3%A9")
    expect(await (await alone(url, whoami, { "x-door": "k1" })).said()).toBe("café/ada@127.0.0.1")
    expect(await (await alone(url, whoami, { cookie: "a=1; door=k2" })).said()).toBe("café/bob@127.0.0.1")
    for (const headers of [{}, { "x-door": "k3" }, bearer("k1")]) {
      expect((await alone(url, whoami, headers as {})).status).toBe(401)
    }
  })

  test("gives sessions the same owners as a token does", async () => {
    const url = at((await serve(options)).url, "acme")
    const [session, legacy] = [await openSession(url, { "x-door": "k1" }), await openLegacy(url, { "x-door": "k1" })]
    expect((await session.post(whoami, { "x-door": "k2" })).status).toBe(404)
    expect((await legacy.post(whoami, { "x-door": "k2" })).status).toBe(404)
    expect((await session.at(url.replace("acme", "globex")).post(whoami)).status).toBe(404)
    expect(await (await session.post(whoami)).said()).toBe("acme/ada@127.0.0.1")
  })

  test("refuses a missing scope without a challenge, which a holder of a key could not meet", async () => {
    const reply = await alone(at((await serve(options)).url, "acme"), call("admin"), { "x-door": "k1" })
    expect([reply.status, (await reply.answer()).error.code]).toEqual([200, -31403])
  })

  test("takes cookies only from a page whose origin is named", async () => {
    const allowedOrigins = ["*", "https://app.example"]
    const url = at((await serve({ ...options, allowedOrigins }, Layer.empty, onSocket)).url, "acme")
    const headers = { cookie: "door=k1" }
    await expect(connect(url, { headers, origin: "https://foreign.example" })).rejects.toThrow("401")
    const { said } = await connect(url, { headers, origin: "https://app.example" })
    expect(await said("whoami")).toBe("acme/ada@127.0.0.1")

    const http = at((await serve({ ...options, allowedOrigins })).url, "acme")
    const allows = async (origin: string) =>
      (await send(http, "OPTIONS", { origin })).headers["access-control-allow-credentials"]
    expect([await allows("https://app.example"), await allows("https://foreign.example")]).toEqual(["true", undefined])
  })

  test("adds a check to another Verifier's, on both paths", async () => {
    const tokens = Layer.succeed(Verifier, {
      verify,
      challenge: { realm: "r" },
      alsoAt: () => Effect.succeed({ verify })
    })
    const ownTenant = Verifier.fromRequest(
      ({ params }, token) =>
        Effect.filterOrFail(
          token,
          ({ subject }) => subject === params.tenant,
          () => new InvalidToken({ message: "Not yours" })
        ),
      { bearer: tokens }
    )
    const url = at((await serve({ ...options, auth: ownTenant })).url, "ada")
    expect(await (await alone(url, whoami, bearer("ada"))).said()).toBe("ada")
    expect((await alone(url, whoami)).headers["www-authenticate"]).toBe('Bearer realm="r"')
    expect((await alone(url, whoami, bearer("bob"))).status).toBe(401)
    expect((await send(url.replace(/mcp$/, "sse"), "GET", bearer("bob"))).status).toBe(401)
  })

  describe("Http.request", () => {
    const credentials = { "x-door": "k1", cookie: "a=k1", "x-api-key": "k1", "x-auth-token": "k1", ...bearer("k1") }
    const headers = { ...credentials, "accept-language": "fr", "idempotency-key": "7" }
    const expectRequest = (said: string | undefined) => {
      expect(said).not.toContain("k1")
      expect(JSON.parse(said!)).toMatchObject({
        path: expect.stringMatching(/\/t\/acme\/(mcp|sse)$/),
        params: { tenant: "acme" },
        headers: { "accept-language": "fr", "idempotency-key": "7" },
        remoteAddress: "127.0.0.1"
      })
    }

    test.each(Object.entries(forms))("as a %s, has the address and every header but credentials", async (_, form) => {
      const url = at((await serve(options, Layer.empty, form)).url, "acme")
      expectRequest(await (await alone(`${url}?token=k1`, call("request"), headers)).said())
      const session = await openSession(url, credentials)
      const inSession = await (await session.post(call("request"), headers)).said()
      expectRequest(inSession)
      expect(inSession).not.toContain(session.headers["mcp-session-id"])

      const legacy = await openLegacy(url, credentials)
      await legacy.post(enveloped(call("request")), headers)
      expectRequest((await legacy.stream.message()).result.content[0].text)
    })

    test("on a WebSocket is the upgrade", async () => {
      const url = at((await serve(options, Layer.empty, onSocket)).url, "acme")
      expectRequest(await (await connect(url, { headers })).said("request"))
    })
  })
})

describe("credentials that were good when a stream or socket opened", () => {
  const changing = () => {
    const good = (subject = "ada", scopes = ["admin", "read"]) =>
      Effect.sync(() => ({ subject, scopes, recheckAt: Date.now() + 20 }))
    const state = { answer: good() as Verification, checks: 0 }
    return { good, state, auth: Verifier.layer(() => (state.checks++, state.answer)) }
  }
  const revoked = Effect.fail(new InvalidToken({ message: "Revoked" }))

  test.for([
    ["are revoked", () => revoked, 1008],
    ["lose a scope", (good) => good("ada", ["admin"]), 1008],
    ["come to name someone else", (good) => good("bob"), 1008],
    ["cannot be checked for some seconds", () => Effect.fail(new VerifierUnavailable({ message: "Down" })), 1013]
  ] satisfies Array<[string, (good: ReturnType<typeof changing>["good"]) => Verification, number]>)(
    "close a WebSocket once they %s, and not before",
    async ([, change, code]) => {
      const { good, state, ...options } = changing()
      const { closed, said } = await connect((await serve(options, Layer.empty, onSocket)).url, {
        headers: bearer("a")
      })
      await expect.poll(() => state.checks, { timeout: 30_000 }).toBeGreaterThan(2)
      expect(await said("admin")).toBe("in")
      state.answer = change(good)
      expect(await closed).toBe(code)
    }
  )

  test("end every kind of stream once they are revoked, but not a call that has begun", async () => {
    const { state, auth: revocable } = changing()
    const [{ proceed, url }, token] = [await serve({ auth: revocable }), bearer("a")]
    const running = await alone(url, call("wait", { first: "progress" }), token)
    const streams = [
      await alone(url, rpc("subscriptions/listen", { notifications: { toolsListChanged: true } }), token),
      await (await openSession(url, token)).get(),
      (await openLegacy(url, token)).stream
    ]
    state.answer = revoked
    const heard = await Promise.all(streams.map((stream) => stream.messages()))
    expect(heard.map(({ length }) => length)).toEqual([2, 0, 0])
    proceed()
    expect(await running.said()).toBe("done")
  })
})
