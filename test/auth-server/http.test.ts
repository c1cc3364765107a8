import { describe, expect, it } from "@effect/vitest"
import {
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  selectResourceURL
} from "@modelcontextprotocol/sdk/client/auth.js"
import { Context, Deferred, Effect, Layer, Logger, Redacted, References, Schema, Tracer } from "effect"
import { Call, Client, type ClientOptions, Input, Methods, Prompt, Resource, Server, Tool, type Wire } from "mcp-effect"
import { ResourceServer } from "mcp-effect/auth"
import { Http } from "mcp-effect/http"
import { Tasks } from "mcp-effect/tasks"
import { Telemetry } from "mcp-effect/telemetry"
import { WebSocket } from "mcp-effect/websocket"
import { inspect } from "node:util"
import { connect as connectOver } from "../http-client/mock.ts"
import { inSeconds, resource, startIssuer } from "./issuer.ts"

const metadataUrl = "https://notes.example/.well-known/oauth-protected-resource/mcp"
const WhoAmI = Tool.make("who_am_i", { success: Schema.String })
const Slow = Tool.make("slow", { success: Schema.String })
const scopes = ["notes:read"]

const setUp = Effect.gen(function* () {
  const [issuer, other] = [yield* startIssuer(), yield* startIssuer()]
  const [ran, mayFinish] = [[] as Array<string>, yield* Deferred.make<void>()]
  const run = (name: string) => () => Effect.sync(() => (ran.push(name), name))
  const features = Layer.mergeAll(
    WhoAmI.toLayer(() => Effect.map(Call.caller, ({ identity }) => identity!.subject)),
    Tool.make("read", { scopes }).toLayer(run("tool")),
    Resource.make("note://a", { name: "a", scopes }).toLayer(run("resource")),
    Prompt.make("review", { scopes }).toLayer(run("prompt")),
    Tool.make("confirm").toLayer({
      ask: () => Input.elicit("sure", { message: "Sure?", schema: {} }),
      run: run("confirm")
    }),
    Slow.toLayer(() => Effect.as(Deferred.await(mayFinish), "done")).pipe(Tasks.enable(), Layer.provide(Tasks.layer()))
  )
  const auth = ResourceServer.layer({
    resource,
    issuers: [
      { issuer: issuer.url, introspection: { clientId: "notes", clientSecret: Redacted.make("s3cret") } },
      other.url
    ],
    requiredScopes: ["mcp"],
    scopes,
    implies: { "notes:write": scopes },
    metadata: { resource_name: "Notes" }
  })
  const server = Server.layer({ name: "notes", version: "1", features })
  const { url } = Context.get(
    yield* Layer.build(server.pipe(Layer.provideMerge(Http.layer({ port: 0 })), Layer.provide(auth))),
    Http.Address
  )

  const sockets = Layer.provideMerge(
    Server.layer({ name: "notes", version: "1", features }),
    WebSocket.layer({ port: 0 })
  )
  const socketUrl = Effect.map(
    Layer.build(Layer.provide(sockets, auth)),
    (built) => Context.get(built, Http.Address).url
  )

  const post = (token: string | undefined, method: string, params: object = {}, headers: object = {}) =>
    Effect.promise(() =>
      fetch(url, {
        method: "POST",
        headers: {
          "content-type": "application/json",
          accept: "application/json, text/event-stream",
          ...(token && { authorization: `Bearer ${token}` }),
          ...headers
        },
        body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })
      })
    )
  const connect = (token: string, options?: ClientOptions) =>
    Effect.flatMap(Layer.build(Http.client(url, { token: Redacted.make(token) })), (transport) =>
      Effect.provide(Client.make(options), transport)
    )
  /** Gives the headers of a new session. */
  const open = (token: string) =>
    Effect.map(
      post(token, "initialize", {
        protocolVersion: "2025-11-25",
        capabilities: {},
        clientInfo: { name: "test", version: "1" }
      }),
      ({ headers }) => ({ "mcp-session-id": headers.get("mcp-session-id")!, "mcp-protocol-version": "2025-11-25" })
    )
  const scope = "mcp"
  return {
    issuer,
    url,
    socketUrl,
    ran,
    mayFinish,
    post,
    connect,
    open,
    owner: yield* issuer.sign({ scope }),
    /** The same user, after a refresh. */
    ownerAgain: issuer.grant({ scope }),
    /** Another user, a client with the owner's name, and the owner's namesake at another issuer. */
    strangers: [
      yield* issuer.sign({ scope, sub: "user-2" }),
      yield* issuer.sign({ scope, sub: undefined, client_id: "user-1" }),
      yield* other.sign({ scope })
    ]
  }
})

describe("a protected server", () => {
  it.live("tells the official client where to sign in", () =>
    Effect.gen(function* () {
      const { issuer, post, url } = yield* setUp
      const response = yield* post(undefined, "ping")
      expect(response.status).toBe(401)
      expect(extractWWWAuthenticateParams(response)).toEqual({
        resourceMetadataUrl: new URL(metadataUrl),
        scope: "mcp notes:read"
      })
      expect(yield* Effect.promise(() => discoverOAuthProtectedResourceMetadata(url))).toEqual({
        resource,
        resource_name: "Notes",
        authorization_servers: [issuer.url, expect.any(String)],
        scopes_supported: ["mcp", "notes:read"],
        bearer_methods_supported: ["header"]
      })
    })
  )

  it.live.each(["2026-07-28", "2025-11-25"] as const)(
    "serves the holder of a JWT or an opaque token in %s",
    (revision) =>
      Effect.gen(function* () {
        const { connect, issuer, owner, ownerAgain } = yield* setUp
        for (const token of [owner, ownerAgain]) {
          expect(yield* (yield* connect(token, { revision })).call(WhoAmI)).toBe(`${issuer.url}#sub=user-1`)
        }
      })
  )

  it.live("names /sse as a resource of its own, whose tokens are good there alone", () =>
    Effect.gen(function* () {
      const { issuer, post, url } = yield* setUp
      const [local, published] = [new URL("/sse", url), "https://notes.example/sse"]
      expect(extractWWWAuthenticateParams(yield* Effect.promise(() => fetch(local))).resourceMetadataUrl).toEqual(
        new URL("https://notes.example/.well-known/oauth-protected-resource/sse")
      )
      const metadata = yield* Effect.promise(() => discoverOAuthProtectedResourceMetadata(local))
      expect(yield* Effect.promise(() => selectResourceURL(published, {} as never, metadata))).toEqual(
        new URL(published)
      )

      const token = yield* issuer.sign({ scope: "mcp", aud: published })
      yield* connectOver(Http.sseClient(local, { token: Redacted.make(token) }))
      expect((yield* post(token, "ping")).status).toBe(401)
    })
  )

  it.live.each(["HTTP+SSE", "WebSocket"])("checks tokens and scopes over %s", (transport) =>
    Effect.gen(function* () {
      const { issuer, owner, ran, socketUrl, url } = yield* setUp
      const address = transport === "WebSocket" ? yield* socketUrl : new URL("/sse", url)
      const open = transport === "WebSocket" ? WebSocket.client : Http.sseClient
      const connect = (token: string) => connectOver(open(address, { token: Redacted.make(token) }))

      const client = yield* connect(owner)
      expect(yield* client.call(WhoAmI)).toBe(`${issuer.url}#sub=user-1`)
      expect((yield* Effect.flip(client.callTool("read", {}))).message).toContain("notes:read")
      expect(ran).toEqual([])
      const refused = [
        [401, { scope: "mcp", exp: inSeconds(-60) }],
        [401, { scope: "mcp", aud: "https://notes.example/other" }],
        [403, {}]
      ] as const
      for (const [status, claims] of refused) {
        expect((yield* Effect.flip(connect(yield* issuer.sign(claims)))).reason).toMatchObject({ status })
      }
    })
  )

  it.live("answers a bad token with 401, a missing scope with 403, and an issuer that is down with 503", () =>
    Effect.gen(function* () {
      const { issuer, owner, ownerAgain, post } = yield* setUp
      const answerTo = (token: string) =>
        Effect.map(post(token, "ping"), (response) => [response.status, extractWWWAuthenticateParams(response).error])
      issuer.health = "hangs up"
      expect([yield* answerTo(owner), yield* answerTo(ownerAgain)]).toEqual([
        [503, undefined],
        [503, undefined]
      ])
      issuer.health = "up"
      expect(yield* answerTo(yield* issuer.sign({ exp: inSeconds(-60) }))).toEqual([401, "invalid_token"])
      expect(yield* answerTo(yield* issuer.sign())).toEqual([403, "insufficient_scope"])
      expect(yield* answerTo(owner)).toEqual([200, undefined])
    }).pipe(Effect.provide(Logger.layer([])))
  )

  it.live("challenges for a feature's scopes before it runs, and takes a broader scope", () =>
    Effect.gen(function* () {
      const { issuer, open, owner, post, ran } = yield* setUp
      const session = yield* open(owner)
      const requests = [
        ["tools/call", { name: "read" }],
        ["resources/read", { uri: "note://a" }],
        ["prompts/get", { name: "review" }]
      ] as const
      for (const [method, params] of requests) {
        const response = yield* post(owner, method, params, session)
        expect([response.status, extractWWWAuthenticateParams(response)]).toEqual([
          403,
          { error: "insufficient_scope", scope: "mcp notes:read", resourceMetadataUrl: new URL(metadataUrl) }
        ])
      }
      expect(ran).toEqual([])
      const broader = yield* issuer.sign({ scope: "mcp notes:write" })
      for (const [method, params] of requests) yield* post(broader, method, params, session)
      expect(ran).toEqual(["tool", "resource", "prompt"])
      // The session does not keep the scopes of an earlier request.
      expect((yield* post(owner, ...requests[0], session)).status).toBe(403)
    })
  )

  it.live("puts no token in a log, a span, an error or an answer", () => {
    const seen: Array<unknown> = []
    const logger = Logger.make(({ cause, message }) => seen.push({ message, cause }))
    const tracer = Tracer.make({
      span: (options) => {
        const span = new Tracer.NativeSpan(options)
        seen.push(span)
        return span
      }
    })
    return Effect.gen(function* () {
      const { connect, issuer } = yield* setUp
      const tokens = ["s3cret"]
      for (const health of ["fails", "up", "fails", "garbles", "hangs up"] as const) {
        issuer.health = health
        for (const claims of [{ scope: "mcp" }, {}, { exp: inSeconds(-60) }, { aud: "other" }]) {
          // Letters first, so that a JSON parser's complaint would quote it.
          const opaque = `opaque${crypto.randomUUID()}`
          issuer.opaque.set(opaque, issuer.claimsOf(claims))
          for (const token of [yield* issuer.sign(claims), opaque]) {
            tokens.push(token.split(".").at(-1)!.slice(0, 10))
            seen.push(yield* Effect.exit(Effect.flatMap(connect(token), (client) => client.call(WhoAmI))))
          }
        }
      }
      const everything = inspect(seen, { depth: 12, maxArrayLength: null, maxStringLength: null })
      for (const expected of ["Could not have", "tools/call who_am_i", "expired"])
        expect(everything).toContain(expected)
      expect(tokens.filter((token) => everything.includes(token))).toEqual([])
    }).pipe(
      Effect.provide([Telemetry.layer({ content: true }), Logger.layer([logger])]),
      Effect.withTracer(tracer),
      Effect.provideService(References.MinimumLogLevel, "All")
    )
  })
})

describe("one caller cannot reach another's", () => {
  it.live("session", () =>
    Effect.gen(function* () {
      const { open, owner, ownerAgain, post, strangers, url } = yield* setUp
      const session = yield* open(owner)
      for (const stranger of strangers) {
        const headers = { ...session, authorization: `Bearer ${stranger}`, accept: "text/event-stream" }
        const others = yield* Effect.forEach(["GET", "DELETE"], (method) =>
          Effect.promise(() => fetch(url, { method, headers }))
        )
        expect([yield* post(stranger, "ping", {}, session), ...others].map(({ status }) => status)).toEqual([
          404, 404, 404
        ])
      }
      expect((yield* post(ownerAgain, "ping", {}, session)).status).toBe(200)
    })
  )

  it.live("task", () =>
    Effect.gen(function* () {
      const { connect, mayFinish, owner, ownerAgain, strangers } = yield* setUp
      const options = { extensions: [Tasks.client] }
      const { id } = yield* Tasks.start(yield* connect(owner, options), Slow)
      const attach = (token: string) => Effect.map(connect(token, options), (client) => Tasks.attach(client, Slow, id!))
      for (const stranger of strangers)
        expect((yield* Effect.flip((yield* attach(stranger)).cancel)).reason._tag).toBe("InvalidParams")
      yield* Deferred.succeed(mayFinish, undefined)
      expect(yield* (yield* attach(ownerAgain)).result).toBe("done")
      for (const stranger of strangers)
        expect((yield* Effect.flip((yield* attach(stranger)).result)).message).toMatch(/task/i)
    })
  )

  it.live("requestState", () =>
    Effect.gen(function* () {
      const { connect, owner, ownerAgain, ran, strangers } = yield* setUp
      const options = { elicit: () => Effect.never }
      const asked = yield* Deferred.make<Wire.JsonObject>()
      const onInterim = (interim: Wire.Interim) =>
        Effect.as(Deferred.succeed(asked, interim as Wire.JsonObject), { content: [] })
      yield* (yield* connect(owner, options)).callTool("confirm", {}, { onInterim })
      const { requestState } = yield* Deferred.await(asked)
      const params = {
        name: "confirm",
        requestState: requestState as string,
        inputResponses: { sure: { action: "accept" } }
      }
      const resume = (token: string) =>
        Effect.flatMap(connect(token, options), (client) => client.request(Methods.CallTool, params))

      for (const stranger of strangers) expect((yield* Effect.flip(resume(stranger))).message).toContain("requestState")
      expect(ran).toEqual([])
      yield* resume(ownerAgain)
      expect(ran).toEqual(["confirm"])
    })
  )
})
