import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Redacted } from "effect"
import { FetchHttpClient, HttpClient } from "effect/http"
import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import { inspect } from "node:util"
import { Http } from "mcp-effect/http"
import { answer, connect, isCall, listen, mock, resultOf, said, type Seen, stream, until } from "./mock.ts"

const strict = Layer.effect(HttpClient.HttpClient, HttpClient.HttpClient.useSync(HttpClient.filterStatusOk))
const stacks = {
  "the default stack": Layer.empty,
  fetch: FetchHttpClient.layer,
  "an HttpClient that fails on error statuses": Layer.provide(strict, NodeHttpClient.layerNodeHttp)
}
const secrets = { token: Redacted.make("t0ken"), headers: { "X-Api-Key": "k3y" } }

for (const [name, stack] of Object.entries(stacks)) {
  const reach = (url: string, options?: Http.ClientOptions) => connect(Layer.provide(Http.client(url, options), stack))
  const calling = (script: (seen: Seen) => unknown, options?: Http.ClientOptions) =>
    Effect.gen(function* () {
      const { log, url } = yield* mock("stateless", (seen) => isCall(seen) && (script(seen) ?? true))
      const client = yield* reach(url, options)
      return { log, call: client.callTool("echo") }
    })
  const failure = (script: (seen: Seen) => unknown, options?: Http.ClientOptions) =>
    Effect.flatMap(calling(script, options), ({ call }) => Effect.map(Effect.flip(call), ({ reason }) => reason))

  describe(name, () => {
    it.live("sends the token, the extra headers and the claims, and no trace header", () =>
      Effect.gen(function* () {
        const { call, log } = yield* calling((seen) => answer(seen, said("hi")), secrets)
        expect(yield* Effect.withSpan(call, "outer")).toMatchObject(said("hi"))
        const { headers } = log.find(isCall)!
        expect(headers).toMatchObject({
          authorization: "Bearer t0ken",
          "x-api-key": "k3y",
          "mcp-method": "tools/call",
          "mcp-name": "echo",
          "mcp-protocol-version": "2026-07-28",
          "content-type": "application/json"
        })
        expect(headers).not.toHaveProperty("traceparent")
      })
    )

    it.live("reads a stream with a byte-order mark, comments, an empty event and CRLF, a byte at a time", () =>
      Effect.gen(function* () {
        const { call } = yield* calling(async (seen) => {
          const text = `\uFEFF: hi\r\n\r\nid: 1\r\ndata:\r\n\r\nevent: other\ndata: x\n\ndata: ${resultOf(seen, said("é🌍"))}\r\n\r\n`
          const response = stream(seen)
          for (const byte of Buffer.from(text)) await new Promise((done) => response.write(Buffer.of(byte), done))
        })
        expect(yield* call).toMatchObject(said("é🌍"))
      })
    )

    it.live("fails at once, and sends nothing again, when the answer can no longer come", () =>
      Effect.gen(function* () {
        const cases: ReadonlyArray<[string, (seen: Seen) => unknown]> = [
          ["Closed", (seen) => stream(seen).end("id: 1\ndata:\n\n")],
          ["Closed", (seen) => stream(seen).write("data: {", () => seen.response.destroy())],
          ["Closed", ({ response }) => response.destroy()],
          ["Unreadable", ({ response }) => response.writeHead(202).end()],
          ["Unreadable", ({ response }) => response.writeHead(204).end()],
          ["Unreadable", ({ response }) => response.end("<html>Sign in</html>")],
          ["Unreadable", ({ response }) => response.end('{"jsonrpc":"2.0","id":99,"result":{}}')],
          ["Rejected", ({ response }) => response.writeHead(502).end("Bad gateway")],
          ["Rejected", ({ response }) => response.writeHead(303, { location: "/mcp" }).end()],
          ["Unauthorized", ({ response }) => response.writeHead(401).end()]
        ]
        for (const [tag, script] of cases) {
          const { call, log } = yield* calling(script)
          expect((yield* Effect.flip(call)).reason._tag, String(script)).toBe(tag)
          expect(log).toHaveLength(2)
        }
      })
    )

    it.live("gives the JSON-RPC error that comes with an error status, whatever id it names", () =>
      Effect.gen(function* () {
        const body = '{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"No"}}'
        expect(yield* failure(({ response }) => response.writeHead(404).end(body))).toMatchObject({
          _tag: "MethodNotFound"
        })
      })
    )

    it.live("refuses a body or an event over the limit without waiting for its end", () =>
      Effect.gen(function* () {
        const flood = "x".repeat(3000)
        for (const script of [
          ({ response }: Seen) => response.write(flood) || true,
          (seen: Seen) => stream(seen).write(`data: ${flood}`) || true
        ]) {
          expect((yield* failure(script, { maxFrameBytes: 2000 })).message).toContain("limit of 2000 bytes")
        }
      })
    )

    it.live("drops the connection when a call is interrupted, before or after the head", () =>
      Effect.gen(function* () {
        for (const script of [() => true, stream]) {
          const { call, log } = yield* calling(script)
          const fiber = yield* Effect.forkChild(call)
          yield* until(() => log.some(isCall))
          yield* Fiber.interrupt(fiber)
          yield* until(() => log.find(isCall)!.response.closed)
          expect(log).toHaveLength(2)
        }
      })
    )

    it.live("follows a redirect, with credentials only within the origin", () =>
      Effect.gen(function* () {
        const other = yield* mock("stateless")
        const moves: Record<string, string> = { "/mcp": "/mcp/", "/mcp/": other.url }
        const own = yield* mock("stateless", ({ path, response }) =>
          response.writeHead(307, { location: moves[path]! }).end()
        )
        expect(yield* (yield* reach(own.url, secrets)).callTool("echo")).toMatchObject(said("ok"))
        const credentials = ({ headers }: Seen) => [headers.authorization, headers["x-api-key"]].join()
        expect(new Set(own.log.map(credentials))).toEqual(new Set(["Bearer t0ken,k3y"]))
        expect(new Set(other.log.map(credentials))).toEqual(new Set([","]))
      })
    )

    it.live("stops in a loop of redirects", () =>
      Effect.gen(function* () {
        const { message } = yield* failure(({ response }) => response.writeHead(308, { location: "/mcp" }).end())
        expect(message).toContain("redirects more than 5 times")
      })
    )

    it.live("quotes a refusal without the credentials that it repeats", () =>
      Effect.gen(function* () {
        const { message } = yield* failure(({ response }) => response.writeHead(401).end("Bad t0ken\n"), secrets)
        expect(message).toContain('"Bad <redacted>"')
      })
    )

    it.live("says that a server is unreachable, and keeps secrets out of the error", () =>
      Effect.gen(function* () {
        const origin = yield* Effect.scoped(listen(() => {}))
        const error = yield* Effect.flip(reach(`${origin}/mcp?key=qu3ry`, secrets))
        expect(error.reason._tag).toBe("Unreachable")
        expect(error.message).toContain(`${origin}/mcp`)
        expect(inspect(error, { depth: 20 })).not.toMatch(/t0ken|k3y|qu3ry/)
      })
    )
  })
}

describe("options", () => {
  it.live("runs a token's Effect for each request, and tidies what it gives", () =>
    Effect.gen(function* () {
      const { log, url } = yield* mock("stateless")
      const tokens = ["one\n", "Bearer two"]
      const token = Effect.suspend(() =>
        tokens[0] ? Effect.succeed(Redacted.make(tokens.shift()!)) : Effect.fail("out")
      )
      const client = yield* connect(Http.client(url, { token }))
      yield* client.callTool("echo")
      expect(log.map(({ headers }) => headers.authorization)).toEqual(["Bearer one", "Bearer two"])
      expect((yield* Effect.flip(client.callTool("echo"))).reason).toMatchObject({ _tag: "Unauthorized", cause: "out" })
    })
  )

  it.live("sends a URL's user and password as Basic credentials, and keeps its query", () =>
    Effect.gen(function* () {
      const { log, url } = yield* mock("stateless")
      yield* connect(Http.client(`${url.replace("//", "//ada:p%40ss+%@")}?a=b%20c`))
      expect(log[0]).toMatchObject({
        path: "/mcp?a=b%20c",
        headers: { "user-agent": "mcp-effect", authorization: `Basic ${btoa("ada:p@ss+%")}` }
      })
    })
  )

  it.live("names a bad URL or header without sending anything", () =>
    Effect.gen(function* () {
      const { log, url } = yield* mock("stateless")
      const why = (...args: Parameters<typeof Http.client<never>>) =>
        Effect.map(Effect.flip(connect(Http.client(...args))), ({ message }) => message)
      expect(yield* why("localhost:3000/mcp")).toContain("starts with http://")
      expect(yield* why(url, { headers: { "x-a": "b\r\nx-c: d" } })).toContain("The x-a header has a line break")
      expect(yield* why(url, { token: Redacted.make("a\nb") })).toContain("The authorization header")
      expect(log).toEqual([])
    })
  )

  it.live("keeps the settings of the app's fetch client, and traces when asked", () =>
    Effect.gen(function* () {
      const { log, url } = yield* mock("stateless")
      const settings = Layer.succeed(FetchHttpClient.RequestInit, { headers: { "x-app": "1" } })
      yield* connect(Layer.provide(Http.client(url, { trace: true }), Layer.provide(FetchHttpClient.layer, settings)))
      expect(log[0]!.headers).toMatchObject({ "x-app": "1", traceparent: expect.any(String) })
    })
  )

  it.live("reuses connections, also when a stream ends a little after its answer", () =>
    Effect.gen(function* () {
      const sockets = new Set()
      const { log, url } = yield* mock("stateless", (seen) => {
        sockets.add(seen.response.socket)
        return isCall(seen) && stream(seen).write(`data: ${resultOf(seen, said("ok"))}\n\n`)
      })
      const client = yield* connect(Http.client(url))
      for (let call = 0; call < 20; call++) {
        yield* client.callTool("echo")
        log.at(-1)!.response.end()
      }
      expect(sockets.size).toBeLessThan(10)
    })
  )
})
