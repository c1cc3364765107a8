// Starts a server in each of the three forms, until the test ends.
import { createServer } from "node:http"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Context, Effect, Layer, Logger, ManagedRuntime } from "effect"
import { HttpEffect, HttpRouter, HttpServer } from "effect/http"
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
    return onNode(
      Layer.provide(disposed, HttpServer.serve(Effect.interruptible(HttpEffect.fromWebHandler(handler)))),
      "/mcp"
    )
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
