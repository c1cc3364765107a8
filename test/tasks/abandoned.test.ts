// A call is given up while the answer that holds its task's id is on the way.
import { expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Fiber, Layer, Schema } from "effect"
import { Workflow, WorkflowEngine } from "effect/workflow"
import { Bus, Client, Extension, Memory, Server, Tool, Transport } from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import { Tasks } from "mcp-effect/tasks"
import { WorkflowTool } from "mcp-effect/workflow"

const Slow = Tool.make("slow")
const extensions = [Tasks.client]

const serve = (features: Layer.Layer<never, unknown, any>) =>
  Layer.build(Layer.fresh(Layer.provideMerge(Server.layer({ name: "test", version: "1", features }), Memory.layer())))

/** A transport that loses each answer which announces a task. With two servers, only calls go to the first. */
const losingIds = Effect.fnUntraced(function* (...servers: Array<Context.Context<Transport.ClientTransport>>) {
  const lost = yield* Deferred.make<string>()
  const layer = Transport.client(
    Effect.fnUntraced(function* (accept) {
      const links: Array<Transport.ExchangeLink> = []
      const receiver = accept({
        send: (frame, outgoing) => links.at(frame.includes("tools/call") ? 0 : -1)!.send(frame, outgoing)
      })
      const receive = (frame: string) => {
        const { result } = JSON.parse(frame)
        if (result?.resultType === "task") Deferred.doneUnsafe(lost, Effect.succeed(result.taskId))
        else receiver.receive(frame)
      }
      for (const server of servers) {
        const keep = (link: Transport.ExchangeLink) => {
          links.push(link)
          return { receive, ready: Effect.void, drain: () => Effect.void, close: () => {} } as never
        }
        yield* Context.get(server, Transport.ClientTransport).connect(keep)
      }
    })
  )
  return { layer, lost: Deferred.await(lost) }
})

const clientOn = (transport: Layer.Layer<Transport.ClientTransport>) =>
  Effect.flatMap(Layer.build(transport), (built) => Effect.provide(Client.make({ extensions }), built))

const slow = Effect.map(Deferred.make<string>(), (stopped) => ({
  features: Slow.toLayer(() => Effect.onInterrupt(Effect.never, () => Deferred.succeed(stopped, "stopped"))).pipe(
    Tasks.enable(),
    Layer.provide(Tasks.layer())
  ),
  stopped: Effect.timeoutOrElse(Deferred.await(stopped), { duration: 3000, orElse: () => Effect.succeed("runs on") })
}))

const giveUp = Effect.fnUntraced(function* (call: Effect.Effect<unknown, unknown>, lost: Effect.Effect<string>) {
  const fiber = yield* Effect.forkChild(call)
  return yield* Effect.tap(lost, () => Fiber.interrupt(fiber))
})

it.live.each([1, 2])("the task is cancelled, with %i replicas", (replicas) =>
  Effect.gen(function* () {
    const { features, stopped } = yield* slow
    const { layer, lost } = yield* losingIds(...(yield* Effect.replicateEffect(serve(features), replicas)))
    yield* giveUp((yield* clientOn(layer)).call(Slow), lost)
    expect(yield* stopped).toBe("stopped")
  }).pipe(Effect.provide(Bus.layer))
)

it.live("so is the task of a call that its abandoning has overtaken", () =>
  Effect.gen(function* () {
    const features = Slow.toLayer(() => Effect.never).pipe(Tasks.enable(), Layer.provide(Tasks.layer()))
    const { name } = Extension.Abandon
    const plain = yield* Effect.provide(Client.make({ extensions: [{ id: Tasks.client.id }] }), yield* serve(features))
    yield* plain.request(Extension.Abandon, { ticket: "early" })
    const { id } = yield* Tasks.start(plain, Slow, {}, { meta: { [name]: "early" } })
    const error = yield* Effect.flip(Tasks.attach(plain, Slow, id, { maxTimeout: 3000 }).result)
    expect(error.message).toContain("was cancelled")
  })
)

it.live("so is the task of a start that times out", () =>
  Effect.gen(function* () {
    const { features, stopped } = yield* slow
    const { layer } = yield* losingIds(yield* serve(features))
    const error = yield* Effect.flip(Tasks.start(yield* clientOn(layer), Slow, {}, { timeout: 200 }))
    expect([error.reason._tag, yield* stopped]).toEqual(["Timeout", "stopped"])
  })
)

it.live("so is a gateway's task at its upstream", () =>
  Effect.gen(function* () {
    const { features, stopped } = yield* slow
    const { layer, lost } = yield* losingIds(yield* serve(features))
    const gateway = yield* serve(Layer.provide(Gateway.layer({ name: "up" }), layer))
    yield* giveUp((yield* Effect.provide(Client.make({ extensions }), gateway)).call(Slow), lost)
    expect(yield* stopped).toBe("stopped")
  })
)

it.live("so is a gateway's own task, by way of another replica", () =>
  Effect.gen(function* () {
    const { features, stopped } = yield* slow
    const mount = Layer.provide(Gateway.layer({ name: "up" }), Layer.succeedContext(yield* serve(features)))
    const replicas = yield* Effect.provide(Effect.replicateEffect(serve(mount), 2), yield* Layer.build(Bus.layer))
    const { layer, lost } = yield* losingIds(...replicas)
    yield* giveUp((yield* clientOn(layer)).call(Slow), lost)
    expect(yield* stopped).toBe("stopped")
  })
)

it.live("so is a workflow", () =>
  Effect.gen(function* () {
    const Wait = Workflow.make("wait", { payload: { key: Schema.String }, idempotencyKey: ({ key }) => key })
    const WaitTool = WorkflowTool.make(Wait, { pollInterval: 50 })
    const waits = Wait.toLayer(() => Effect.flatMap(WorkflowEngine.WorkflowInstance, Workflow.suspend))
    const server = yield* serve(Layer.provide(Layer.merge(WaitTool.layer, waits), WorkflowEngine.layerMemory))
    const { layer, lost } = yield* losingIds(server)
    const client = yield* clientOn(layer)
    const id = yield* giveUp(client.call(WaitTool, { key: "a" }), lost)
    const error = yield* Effect.flip(Tasks.attach(client, WaitTool, id, { maxTimeout: 3000 }).result)
    expect(error.message).toContain("was cancelled")
  })
)
