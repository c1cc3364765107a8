import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Redacted } from "effect"
import { Server } from "mcp-effect"
import { OAuth } from "mcp-effect/auth"
import { Http } from "mcp-effect/http"
import { WebSocket } from "mcp-effect/websocket"
import { execFile } from "node:child_process"
import dns from "node:dns"
import * as fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { inspect } from "node:util"
import { onTestFinished, vi } from "vitest"
import { vetter } from "../../src/auth/internal/client/addresses.ts"
import * as OAuthHttp from "../../src/auth/internal/client/oauthHttp.ts"
import * as NodeFetcher from "../../src/transport/http/internal/client/nodeFetcher.ts"
import * as Proxy from "../../src/transport/http/internal/client/proxy.ts"
import { startIssuer } from "../auth-server/issuer.ts"
import { fromRoot } from "../support/paths.ts"
import { answer, connect, listen, mock, said } from "./mock.ts"
import { setEnv, startProxy, startSocks, startTls } from "./proxy.ts"

describe("the proxy variables", () => {
  const found = (url: string, env: Record<string, string>) => Effect.runSync(Proxy.find(new URL(url), env))?.href

  it.each([
    ["http://a.test", { http_proxy: "http://p:1", HTTP_PROXY: "http://q:1", all_proxy: "http://r:1" }, "http://p:1/"],
    ["http://a.test", { http_proxy: "", HTTP_PROXY: " p:3128 " }, "http://p:3128/"],
    ["http://a.test", { HTTP_PROXY: "p:1", REQUEST_METHOD: "GET" }, undefined],
    ["http://a.test", { https_proxy: "p:1" }, undefined],
    ["https://a.test", { http_proxy: "p:1" }, undefined],
    ["https://a.test", { HTTPS_PROXY: "p" }, "http://p:1080/"],
    ["https://a.test", { HTTPS_PROXY: "http://p:80/" }, "http://p/"],
    ["wss://a.test", { https_proxy: "https://p" }, "https://p/"],
    ["https://a.test", { ALL_PROXY: "socks5h://p:1" }, "socks5h://p:1"],
    ["http://localhost:8", { http_proxy: "p:1" }, undefined],
    ["ws://[::1]:8", { all_proxy: "socks5h://p:1" }, undefined],
    ["http://127.0.0.1:8", { http_proxy: "localhost:1" }, "http://localhost:1/"]
  ])("for %s in %j name %s", (url, env, proxy) => expect(found(url, env)).toBe(proxy))

  it.each([
    ["*", ["a.test", "10.0.0.1"], []],
    ["x, A.test  y", ["a.test", "b.a.test:8", "a.test."], ["ba.test", "a.test.org"]],
    [".a.test", ["a.test", "b.a.test"], ["ba.test"]],
    ["*.a.test", ["b.a.test"], ["ba.test"]],
    ["a.test:80,[::1]:8", ["a.test", "[::1]:8"], ["a.test:81", "[::1]"]],
    ["10.1.2.3/16,127.0.0.1,0.2", ["10.1.9.9", "127.0.0.1:8"], ["10.2.0.2", "127.0.0.2", "localhost", "[::1]"]],
    ["::1,fd00::/8,1.2.3.4/99", ["[::1]:8", "[fd12::1]"], ["[fe80::1]", "1.2.3.4"]]
  ])("leave out what no_proxy=%s covers", (NO_PROXY, direct, proxied) => {
    const isDirect = (host: string) => found(`http://${host}`, { http_proxy: "localhost:1", NO_PROXY }) === undefined
    expect([...direct, ...proxied].filter(isDirect)).toEqual(direct)
  })
})

describe("behind a proxy", () => {
  it.live("a session works, on kept connections, and the server does not get the proxy's password", () =>
    Effect.gen(function* () {
      const { log, origin, url } = yield* mock("session")
      const proxy = yield* startProxy(origin, "ada:p@ss%")
      yield* setEnv({ http_proxy: `ada:p%40ss%@${proxy.host}` })
      const client = yield* connect(Http.client(url))
      for (let call = 0; call < 10; call++) expect(yield* client.callTool("echo")).toMatchObject(said("ok"))
      expect([proxy.log.length, proxy.log[0]]).toEqual([log.length, `POST ${url}`])
      expect(proxy.sockets.length).toBeLessThan(6)

      yield* setEnv({ no_proxy: "127.0.0.0/8" })
      yield* connect(Http.client(url))
      expect(proxy.log.length).toBeLessThan(log.length)
    })
  )

  it.live("a SOCKS proxy serves too", () =>
    Effect.gen(function* () {
      const { origin, url } = yield* mock("stateless")
      const proxy = yield* startSocks(origin)
      yield* setEnv({ ALL_PROXY: `socks5h://${proxy.host}` })
      expect(yield* (yield* connect(Http.client(url))).callTool("echo")).toMatchObject(said("ok"))
      expect(proxy.sockets).not.toEqual([])
    })
  )

  it.live("a WebSocket is tunnelled", () =>
    Effect.gen(function* () {
      const server = Layer.provideMerge(Server.layer({ name: "far", version: "1" }), WebSocket.layer({ port: 0 }))
      const { url } = Context.get(yield* Layer.build(server), WebSocket.Address)
      const proxy = yield* startProxy(url)
      yield* setEnv({ http_proxy: proxy.host })
      expect((yield* connect(WebSocket.client(url))).server.info?.name).toBe("far")
      expect(proxy.log).toEqual([`CONNECT ${new URL(url).host}`])
    })
  )

  it.live("a failure names the proxy, and not its password", () =>
    Effect.gen(function* () {
      const { origin, url } = yield* mock("stateless")
      const [{ host }, closed] = [yield* startProxy(origin, "ada:right"), yield* Effect.scoped(listen(() => {}))]
      for (const [to, all_proxy, tag, words] of [
        [url, `ada:wr0ng@${host}`, "Rejected", `HTTP 407 from ${url} through the proxy http://${host}`],
        [url.replace("http", "https"), `ada:wr0ng@${host}`, "Unreachable", `proxy http://${host}: HTTP 407`],
        [url, closed.replace("//", "//ada:wr0ng@"), "Unreachable", `proxy ${closed}: connect ECONNREFUSED`],
        [url, `ftp://ada:wr0ng@${host}`, "Unreachable", "all_proxy is not the URL of"]
      ]) {
        yield* setEnv({ all_proxy })
        const error = yield* Effect.flip(connect(Http.client(to)))
        expect(error.reason).toMatchObject({ _tag: tag, message: expect.stringContaining(words) })
        expect(inspect(error, { depth: 20 })).not.toContain("wr0ng")
      }
    })
  )

  it.live("OAuth's requests go through it, and a redirected one arrives", () =>
    Effect.gen(function* () {
      const { log, origin, url } = yield* mock("stateless", ({ headers, path, response }) => {
        if (path === "/mcp") return headers.authorization !== "Bearer t" && response.writeHead(401).end()
        if (path === "/token") return response.writeHead(308, { location: "/token/" }).end()
        return response.end(JSON.stringify({ access_token: "t", issuer: origin, token_endpoint: `${origin}/token` }))
      })
      const proxy = yield* startProxy(origin)
      yield* setEnv({ http_proxy: proxy.host })
      const client = { issuer: origin, id: "job", secret: Redacted.make("s") }
      yield* connect(Layer.provide(Http.client(url), OAuth.layer({ client, grant: { type: "client_credentials" } })))
      expect(proxy.log).toContain(`POST ${origin}/token/`)
      expect(proxy.log).toHaveLength(log.length)
    })
  )

  it.live("metadata still cannot use a name that resolves to a private address", () =>
    Effect.gen(function* () {
      const { origin } = yield* mock("stateless")
      const proxy = yield* startProxy(origin)
      yield* setEnv({ http_proxy: proxy.host })
      const http = OAuthHttp.make(yield* NodeFetcher.make, vetter([]))
      const url = new URL(origin.replace("127.0.0.1", "localhost"))
      expect((yield* Effect.flip(http.get({ url, mustBePublic: true }))).reason).toBe("UnsafeUrl")
      expect(proxy.log).toEqual([])
    })
  )

  it.live("nor one that only the proxy can resolve, unless it is trusted", () =>
    Effect.gen(function* () {
      const { origin } = yield* mock("stateless")
      const proxy = yield* startProxy(origin)
      yield* setEnv({ http_proxy: proxy.host })
      const { lookup } = dns
      const unknown = vi
        .spyOn(dns, "lookup")
        .mockImplementation(((host: string, options: {}, done: any) =>
          host === "localhost" ? done(new Error("ENOTFOUND")) : lookup(host, options, done)) as never)
      onTestFinished(() => unknown.mockRestore())
      const http = OAuthHttp.make(yield* NodeFetcher.make, vetter([]))
      const url = new URL(origin.replace("127.0.0.1", "localhost"))
      expect(yield* Effect.flip(http.get({ url, mustBePublic: true }))).toMatchObject({
        reason: "UnsafeUrl",
        message: expect.stringMatching(/only the proxy.*trust/)
      })
      expect(proxy.log).toEqual([])
      yield* http.get({ url, mustBePublic: false })
      expect(proxy.log).toHaveLength(1)
    })
  )

  /** Runs Node behind a proxy, which leads to a TLS front of the origin. */
  const tunnelTo = Effect.fnUntraced(function* (origin: string) {
    const front = yield* startTls(origin)
    const [proxy, folder] = [yield* startProxy(front.origin), fs.mkdtempSync(join(tmpdir(), "authority-"))]
    yield* Effect.addFinalizer(() => Effect.sync(() => fs.rmSync(folder, { recursive: true })))
    fs.writeFileSync(join(folder, "ca.pem"), front.cert)
    const env = { HTTPS_PROXY: proxy.host, NODE_EXTRA_CA_CERTS: join(folder, "ca.pem") }
    const node = (...args: Array<string>) =>
      Effect.callback<string>((resume) => {
        execFile(process.execPath, args, { env, cwd: fromRoot("") }, (_, out, err) => resume(Effect.succeed(out + err)))
      })
    return { node, proxy, origin: front.origin }
  })

  it.live("the command line reaches HTTPS through a tunnel, and the certificate is checked", () =>
    Effect.gen(function* () {
      const tools = [{ name: "hello", inputSchema: { type: "object" } }]
      const plain = yield* mock("session", (seen) => seen.message?.method === "tools/list" && answer(seen, { tools }))
      const { node, origin, proxy } = yield* tunnelTo(plain.origin)
      expect(yield* node("dist/cli/main.js", "list", "--url", `${origin}/mcp`)).toContain("hello")
      expect(proxy.log[0]).toBe(`CONNECT ${new URL(origin).host}`)

      yield* setEnv({ https_proxy: proxy.host })
      const { reason } = yield* Effect.flip(connect(Http.client(`${origin}/mcp`)))
      expect(reason).toMatchObject({ _tag: "Unreachable", message: expect.stringContaining("NODE_EXTRA_CA_CERTS") })
    })
  )

  it.live("the bridge reads an OpenAPI document and calls its API through it", () =>
    Effect.gen(function* () {
      const paths = { "/pets": { get: { operationId: "pets", responses: {} } } }
      const document = JSON.stringify({ openapi: "3.1.0", info: { title: "Pets", version: "1" }, paths })
      const api = yield* listen(({ url }, response) =>
        url === "/moved"
          ? response.writeHead(302, { location: "/api.json" }).end()
          : response.end(url === "/pets" ? "Rex" : document)
      )
      const { node, origin, proxy } = yield* tunnelTo(api)
      const bridge = ["dist/cli/main.js", "bridge", "--openapi", `${origin}/moved`, "--base-url", origin]
      expect(yield* node("dist/cli/main.js", "call", "pets", "--", process.execPath, ...bridge)).toContain("Rex")
      expect(proxy.log.length).toBeGreaterThan(1)
    })
  )

  it.live("a server asks its issuer through it", () =>
    Effect.gen(function* () {
      const issuer = yield* startIssuer()
      const { node, origin, proxy } = yield* tunnelTo(issuer.url)
      issuer.metadata = { issuer: origin, jwks_uri: `${origin}/keys`, introspection_endpoint: `${origin}/introspect` }
      const program = `
        import * as Effect from "effect/Effect"
        import * as Redacted from "effect/Redacted"
        import { ResourceServer } from "mcp-effect/auth"
        import { Verifier } from "mcp-effect/http"
        const [issuer, token] = process.argv.slice(1)
        const introspection = { clientId: "notes", clientSecret: Redacted.make("s3cret") }
        const auth = ResourceServer.layer({ resource: "https://notes.example/mcp", issuers: [{ issuer, introspection }] })
        const caller = await Effect.runPromise(Effect.provide(Verifier.use(({ verify }) => verify(Redacted.make(token))), auth))
        console.log(caller.subject)`
      const token = yield* issuer.sign({ iss: origin })
      expect(yield* node("--input-type=module", "-e", program, origin, token)).toContain(`${origin}#sub=user-1`)
      expect(proxy.log).toHaveLength(issuer.requests.length)
    })
  )
})
