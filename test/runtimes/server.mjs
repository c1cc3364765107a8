// A server with default settings, for any runtime. It prints its URLs as JSON, or with `stdio` serves there.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Context, Effect, Layer, Schema } from "effect"
import { Call, Input, Server, Stdio } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { WebSocket } from "mcp-effect/websocket"
import { Address, Confirm, Echo, Hang, Interrupted, Slow } from "./tools.mjs"

const interrupted = new Set()

const features = Layer.mergeAll(
  Echo.toLayer(({ text }) => Effect.as(Call.progress(1), text)),
  Confirm.toLayer({
    ask: () => Input.elicit("sure", { message: "Sure?", schema: { yes: Schema.Boolean } }),
    run: (_, { action }) => Effect.succeed(action)
  }),
  Address.toLayer(() => Effect.map(Http.request, (request) => request?.remoteAddress ?? "none")),
  Slow.toLayer(({ seconds, streams }) =>
    Effect.andThen(streams ? Call.progress(1) : Effect.void, Effect.delay(Effect.succeed("done"), seconds * 1000))
  ),
  Hang.toLayer(({ id }) =>
    Effect.onInterrupt(Effect.andThen(Call.progress(1), Effect.never), () => Effect.sync(() => interrupted.add(id)))
  ),
  Interrupted.toLayer(({ id }) =>
    Effect.as(Effect.repeat(Effect.sleep(20), { until: () => interrupted.has(id) }), "yes")
  )
)
const server = Server.layer({ name: "runtimes", version: "1.0.0", features })

const urlOf = (transport) =>
  Effect.map(Layer.build(Layer.provideMerge(server, transport)), (built) => Context.get(built, Http.Address).url)

/** The runtime's own server, if it has one. */
const nativeUrl = () => {
  const [{ handler }, address] = [Http.toWebHandler(server), { hostname: "127.0.0.1", port: 0 }]
  const port =
    globalThis.Bun?.serve({ ...address, fetch: handler }).port ??
    globalThis.Deno?.serve({ ...address, onListen() {} }, handler).addr.port
  return port && `http://127.0.0.1:${port}/mcp`
}

const onNetwork = Effect.gen(function* () {
  const [port, socket] = [yield* urlOf(Http.layer({ port: 0 })), yield* urlOf(WebSocket.layer({ port: 0 }))]
  console.log(JSON.stringify({ port, socket, native: nativeUrl() }))
  yield* Effect.never
})

NodeRuntime.runMain(
  process.argv[2] === "stdio" ? Layer.launch(Layer.provide(server, Stdio.layer)) : Effect.scoped(onNetwork)
)
