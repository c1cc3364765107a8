// A request that an app has handled before it passes it on.
import { Effect, Layer } from "effect"
import { HttpRouter, HttpServerRequest } from "effect/http"
import { Server } from "mcp-effect"
import { Http, Verifier } from "mcp-effect/http"
import { expect, onTestFinished, test } from "vitest"
import { verify } from "./features.ts"
import { alone, bearer, call } from "./raw.ts"
import { onNode, serve } from "./serve.ts"

test("a router's middleware may read the body first", async () => {
  const body = Effect.orDie(HttpServerRequest.HttpServerRequest.use((request) => request.json))
  const reads = HttpRouter.middleware((next) => Effect.andThen(body, next), { global: true })
  const { url } = await serve({}, Layer.empty, (server) =>
    onNode(HttpRouter.serve(Layer.merge(reads, Layer.provide(server, Http.layerRouter()))), "/mcp")
  )
  expect(await (await alone(url, call("echo", { text: "北京" }))).said()).toBe("北京")
})

test("a web handler says so when the body has been read, also behind a verifier", async () => {
  const server = Layer.provide(Server.layer({ name: "test", version: "1" }), Verifier.layer(verify))
  const { dispose, handler } = Http.toWebHandler(server)
  onTestFinished(dispose)
  const headers = { ...bearer("ada"), "content-type": "application/json" }
  const request = new Request("http://localhost/mcp", { method: "POST", headers, body: "{}" })
  await request.text()
  await expect(handler(request)).rejects.toThrow("body was read before")
})
