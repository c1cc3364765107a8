/**
 * One of several replicas. Start Redis, and then run this twice with different ports:
 * `MCP_SECRET=... PORT=8081 node --import tsx examples/replicas.ts`
 */
import { NodeRedis, NodeRuntime } from "@effect/platform-node"
import { Config, Console, Effect, Layer, Schema } from "effect"
import { Server, Tool } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { Replicas } from "mcp-effect/redis"

const Where = Tool.make("where", { description: "Says which replica answered.", success: Schema.String })

const features = Where.toLayer(() => Effect.succeed(`Process ${process.pid}`))

const main = Effect.gen(function* () {
  const port = yield* Config.Int("PORT")
  const secret = yield* Config.Redacted("MCP_SECRET")
  const url = yield* Config.withDefault(Config.String("REDIS_URL"), "redis://127.0.0.1:6379")

  return yield* Layer.effectDiscard(Http.Address.use((address) => Console.log(`Listening on ${address.url}`))).pipe(
    Layer.provide(Server.layer({ name: "where", version: "1.0.0", features })),
    Layer.provide(Http.layer({ port })),
    Layer.provide(Replicas.layer({ prefix: "where", secrets: [secret] })),
    Layer.provide(NodeRedis.layer({ url })),
    Layer.launch
  )
})

NodeRuntime.runMain(main)
