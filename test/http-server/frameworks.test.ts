// Http.toNodeHandler, mounted in each of the ways that apps do. The other suites run on Express and Fastify too.
import { gzipSync } from "node:zlib"
import { Effect, Layer } from "effect"
import express from "express"
import fastify from "fastify"
import { Http, Verifier } from "mcp-effect/http"
import { expect, test } from "vitest"
import { verify } from "./features.ts"
import { alone, bearer, call, enveloped, initialize, mirrored, openLegacy, send } from "./raw.ts"
import { listenWith, serve } from "./serve.ts"

type Mount = (handler: Http.NodeHandler["handler"]) => Parameters<typeof listenWith>[0]

const start = async (mount: Mount, path: string, options: Partial<Http.Options> = {}) => {
  const { url } = await serve({}, Layer.empty, (server) => {
    const { dispose, handler } = Http.toNodeHandler(server, options)
    return listenWith(mount(handler), dispose, path)
  })
  return url
}

const echo = call("echo", { text: "北京" })

test.each<[string, Mount]>([
  ["with use", (handler) => express().use("/deep/tools", handler)],
  ["in a nested router", (handler) => express().use("/deep", express.Router().post("/tools", express.json(), handler))],
  ["after express.text", (handler) => express().use(express.text({ type: "*/*" }), handler)],
  ["after express.raw", (handler) => express().use(express.raw({ type: "*/*" }), handler)],
  ["after a parser of another type", (handler) => express().use(express.urlencoded(), handler)],
  ["on node:http", (handler) => handler]
])("it serves any path %s", async (_, mount) => {
  expect(await (await alone(await start(mount, "/deep/tools"), echo)).said()).toBe("北京")
})

test("HTTP+SSE is below a mount point, and the Verifier's documents where they are mounted", async () => {
  const auth = Verifier.layer(verify, { documents: { "/.well-known/x/tools": { a: 1 } } })
  const url = await start((handler) => express().use(["/tools", "/.well-known/x"], handler), "/tools", { auth })
  const { post, stream } = await openLegacy(`${url}/sse`, bearer("ada"))
  await post(initialize("2024-11-05"))
  expect((await stream.message()).result.protocolVersion).toBe("2024-11-05")
  expect(await (await send(new URL("/.well-known/x/tools", url), "GET")).answer()).toEqual({ a: 1 })
})

test("a handler gets the route's parameters, and the address that the app trusts", async () => {
  const url = await start((handler) => express().set("trust proxy", true).all("/:tenant/mcp", handler), "/acme/mcp")
  const said = await (await alone(url, call("request"), { "x-forwarded-for": "203.0.113.7" })).said()
  expect(JSON.parse(said!)).toMatchObject({ params: { tenant: "acme" }, remoteAddress: "203.0.113.7" })
})

test("a body that the parser has inflated is served, and one whose number it has rounded is refused", async () => {
  const url = await start((handler) => express().use(express.json(), handler), "/mcp")
  const body = JSON.stringify(enveloped(echo))
  const headers = { ...mirrored(echo), "content-type": "application/json", "content-encoding": "gzip" }
  expect(await (await fetch(url, { method: "POST", headers, body: gzipSync(body) })).text()).toContain("北京")
  for (const number of ["1234567890123456789", "1e999"]) {
    const reply = await send(url, "POST", mirrored(echo), body.replace('"北京"', number))
    expect([reply.status, await reply.text()]).toEqual([400, expect.stringContaining("send it as a string")])
  }
})

test("a body that was read and thrown away is an error for the app, and does not hang", async () => {
  const url = await start(
    (handler) =>
      express()
        .use((request, _, next) => void request.resume().on("end", next))
        .use(handler)
        .use((error: Error, _: unknown, response: express.Response, _next: unknown) =>
          response.status(500).end(error.message)
        ),
    "/mcp"
  )
  expect(await (await alone(url, echo)).text()).toContain("body was read before")
})

test("headers that Fastify's hooks have set are sent", async () => {
  const { url } = await serve({}, Layer.empty, (server) => {
    const { dispose, handler } = Http.toNodeHandler(server)
    const app = fastify().addHook("onRequest", async (_, reply) => void reply.header("x-request-id", "7"))
    return Layer.unwrap(
      Effect.promise(async () => listenWith((await app.all("/mcp", handler).ready()).routing, dispose, "/mcp"))
    )
  })
  expect((await alone(url, echo)).headers["x-request-id"]).toBe("7")
})
