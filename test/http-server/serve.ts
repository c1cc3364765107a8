// Starts a server in each of its forms, until the test ends.
import { createServer } from "node:http"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { once } from "node:events"
import type { AddressInfo } from "node:net"
import express from "express"
import fastify from "fastify"
import { Context, Effect, Layer, Logger, ManagedRuntime, Option } from "effect"
import { HttpEffect, HttpRouter, HttpServer, HttpServerRequest } from "effect/http"
import { Server, type Transport } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { onTestFinished } from "vitest"
import { makeFeatures } from "./features.ts"

type AnyServer = Layer.Layer<Server, unknown, Transport.ServerTransport>
export type Form = (server: AnyServer, options: Partial<Http.Options>) => Layer.Layer<Http.Address, unknown>

export const onNode = (app: Layer.Layer<unknown, unknown, HttpServer.HttpServer>, path: string) =>
  Layer.effect(
    Http.Address,
    HttpServer.HttpServer.useSync(({ address }: any) => ({
      url: `http://127.0.0.1:${address.port}${path}`,
      port: address.port
    }))
  ).pipe(
    Layer.provide(app),
    Layer.provide(NodeHttpServer.layer(createServer, { port: 0, host: "127.0.0.1", gracefulShutdownTimeout: "1 hour" }))
  )

const addressOf = (server: ReturnType<typeof createServer>, path: string) => {
  const { port } = server.address() as AddressInfo
  return { url: `http://127.0.0.1:${port}${path}`, port }
}

export const listenWith = (app: Parameters<typeof createServer>[1], dispose: () => Promise<void>, path: string) =>
  Layer.effect(
    Http.Address,
    Effect.gen(function* () {
      const server = createServer(app).listen(0, "127.0.0.1")
      yield* Effect.promise(() => once(server, "listening"))
      yield* Effect.addFinalizer(() => Effect.promise(() => (server.close(), dispose())))
      return addressOf(server, path)
    })
  )

export const forms = {
  port: (server, options) => Layer.provideMerge(server, Http.layer({ port: 0, ...options })),
  router: (server, options) => {
    const prefixed = Layer.effect(
      HttpRouter.HttpRouter,
      HttpRouter.HttpRouter.useSync((router) => router.prefixed("/api"))
    )
    const routes = server.pipe(Layer.provide(Http.layerRouter(options)), Layer.provide(prefixed))
    return onNode(HttpRouter.serve(routes, { disableLogger: true }), "/api/mcp")
  },
  "web handler": (server, options) => {
    const { dispose, handler } = Http.toWebHandler(server, options)
    const disposed = Layer.effectDiscard(Effect.addFinalizer(() => Effect.promise(dispose)))
    const app = HttpServerRequest.HttpServerRequest.use(({ remoteAddress }) =>
      HttpEffect.fromWebHandler((request) => handler(request, { remoteAddress: Option.getOrUndefined(remoteAddress) }))
    )
    return onNode(Layer.provide(disposed, HttpServer.serve(Effect.interruptible(app))), "/mcp")
  },
  "route of Express": (server, options) => {
    const { dispose, handler } = Http.toNodeHandler(server, options)
    const app = express().use(express.json({ limit: "50mb" }))
    return listenWith(app.all(options.path ? "/*any" : ["/v1/mcp", "/v1/sse"], handler), dispose, "/v1/mcp")
  },
  "route of Fastify": (server, options) => {
    const { dispose, handler } = Http.toNodeHandler(server, options)
    const app = fastify()
    for (const path of options.path ? ["/*"] : ["/v1/mcp", "/v1/sse"]) app.all(path, handler)
    return Layer.unwrap(Effect.promise(async () => listenWith((await app.ready()).routing, dispose, "/v1/mcp")))
  }
} satisfies Record<string, Form>

export const serve = async (
  options: Partial<Http.Options> = {},
  services: Layer.Layer<never> = Layer.empty,
  form: Form = forms.port
) => {
  const { features, seen } = makeFeatures()
  const quiet = Logger.layer([])
  const server = Layer.provide(Server.layer({ name: "test", version: "1.0.0", features }), [services, quiet])
  const runtime = ManagedRuntime.make(Layer.provide(form(server, options), quiet))
  const stop = () => runtime.dispose()
  onTestFinished(() => {
    seen.proceed.openUnsafe()
    return stop()
  })
  const { port, url } = Context.get(await runtime.context(), Http.Address)
  const until = (what: "started" | "finished" | "interrupted") => Effect.runPromise(seen[what].await)
  return { url, port, seen, until, stop, proceed: () => seen.proceed.openUnsafe() }
}
