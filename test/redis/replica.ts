// One replica, as a program.
import { NodeRedis, NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Layer, Redacted, Schema } from "effect"
import { Call, Input, Registry, Server, Tool } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { Replicas } from "mcp-effect/redis"
import { Tasks } from "mcp-effect/tasks"
import { makeFeatures } from "../http-server/features.ts"
import { Job, Question, Slow, Where } from "./tools.ts"

const name = String(process.pid)
const schema = { yes: Schema.Boolean }
const report = (what: string) => Effect.sync(() => process.stdout.write(`${what}\n`))

const features = Layer.mergeAll(
  makeFeatures().features,
  Where.toLayer(() => Effect.succeed(name)),
  Slow.toLayer(() => Effect.as(Effect.andThen(Call.release, Effect.sleep(200)), name)),
  Tool.make("hang", {}).toLayer(() =>
    Effect.onInterrupt(Effect.andThen(Call.progress(1), Effect.never), () => report("interrupted"))
  ),
  Tool.make("relist", {}).toLayer(() =>
    Registry.use(({ announce }) => announce({ _tag: "ListChanged", list: "tools" }))
  ),
  Tool.make("twice", {}).toLayer({
    ask: () => Effect.all(["one", "two"].map((key) => Input.elicit(key, { message: key, schema }))),
    run: (_, answers) => Effect.succeed(answers.map(({ action }) => action).join())
  }),
  Layer.merge(
    Job.toLayer(({ ends }) =>
      Effect.andThen(
        report("job"),
        ends ? Effect.as(Effect.sleep(300), name) : Effect.onInterrupt(Effect.never, () => report("interrupted"))
      )
    ),
    Question.toLayer({
      ask: () => Input.elicit("sure", { message: "Sure?", schema }),
      run: (_, { action }) => Effect.succeed(action)
    })
  ).pipe(Tasks.enable({ ask: "during" }), Layer.provide(Tasks.layer({ lease: "3 seconds", pollInterval: 100 })))
)

Layer.effectDiscard(Http.Address.use(({ url }) => Console.log(`Listening on ${url}`))).pipe(
  Layer.provide(Server.layer({ name: "replica", version: "1.0.0", features })),
  Layer.provide(Http.layer({ port: 0, keepAlive: "1 second", sessions: { retry: 20 } })),
  Layer.provide(Replicas.layer({ prefix: "test", secrets: [Redacted.make(process.env.SECRET!)] })),
  Layer.provide(NodeRedis.layer({ url: process.env.REDIS_URL! })),
  Layer.launch,
  NodeRuntime.runMain
)
