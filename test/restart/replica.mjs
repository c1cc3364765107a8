// One replica with default settings, in the form that FORM names. Each body that starts appends its id to the file RUNS.
import { once } from "node:events"
import { appendFileSync } from "node:fs"
import { createServer } from "node:http"
import { NodeHttpServer, NodeRedis, NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Layer, Redacted } from "effect"
import { HttpRouter, HttpServer } from "effect/http"
import express from "express"
import { Call, Server } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { Replicas } from "mcp-effect/redis"
import { Tasks } from "mcp-effect/tasks"
import { Job, Quick, Streamed } from "./tools.mjs"

const { FORM, PORT, REDIS_URL, RUNS, SECRET } = process.env

const recorded = (work) =>
  Effect.fnUntraced(function* ({ id }) {
    appendFileSync(RUNS, `${id}\n`)
    yield* work
    return id
  })

const features = Layer.mergeAll(
  Quick.toLayer(recorded(Effect.sleep(5))),
  Streamed.toLayer(recorded(Effect.andThen(Call.progress(1), Effect.sleep(1500)))),
  Job.toLayer(recorded(Effect.sleep(1000))).pipe(Tasks.enable(), Layer.provide(Tasks.layer({ pollInterval: 100 })))
)

const server = Server.layer({ name: "replica", version: "1.0.0", features })
const address = { host: "127.0.0.1", port: Number(PORT) }

const inExpress = Effect.gen(function* () {
  const { dispose, handler } = Http.toNodeHandler(Layer.provide(server, Layer.succeedContext(yield* Effect.context())))
  const listening = express().use(express.json(), handler).listen(address)
  yield* Effect.addFinalizer(() => Effect.promise(() => Promise.all([once(listening.close(), "close"), dispose()])))
  yield* Effect.promise(() => once(listening, "listening"))
})

const forms = {
  port: Layer.provide(server, Http.layer(address)),
  // The routes are built before the port is bound, as docs/scaling.md advises.
  router: Layer.unwrap(
    Effect.map(HttpRouter.toHttpEffect(Layer.provide(server, Http.layerRouter())), (app) =>
      Layer.provide(HttpServer.serve(app), NodeHttpServer.layer(createServer, address))
    )
  ),
  express: Layer.effectDiscard(inExpress)
}

Layer.effectDiscard(Console.log("Ready")).pipe(
  Layer.provide(forms[FORM]),
  Layer.provide(Replicas.layer({ prefix: "restart", secrets: [Redacted.make(SECRET)] })),
  Layer.provide(NodeRedis.layer({ url: REDIS_URL })),
  Layer.launch,
  NodeRuntime.runMain
)
