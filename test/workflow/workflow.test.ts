import { spawn } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { afterAll, describe, expect, expectTypeOf, it } from "@effect/vitest"
import { Clock, Context, Deferred, Duration, Effect, Fiber, Layer, Queue, Schema, Scope, Stream } from "effect"
import { SqlClient } from "effect/sql"
import { TestClock } from "effect/testing"
import { Workflow, WorkflowEngine } from "effect/workflow"
import {
  Call,
  Client,
  type ClientOptions,
  Content,
  Memory,
  Middleware,
  Server,
  Tool,
  ToolError,
  Tools
} from "mcp-effect"
import { Http } from "mcp-effect/http"
import { Tasks } from "mcp-effect/tasks"
import { WorkflowTool } from "mcp-effect/workflow"
import { captureLogs } from "../support/logs.ts"
import { program } from "../support/paths.ts"
import { engineOn, Order, order, OrderTool, SoldOut } from "./order.ts"

const folder = mkdtempSync(join(tmpdir(), "workflow-"))
afterAll(() => rmSync(folder, { recursive: true }))
const newDatabase = () => join(folder, `${crypto.randomUUID()}.db`)
const extensions = [Tasks.client]

/** Each caller gets a server of its own on the one engine, as behind a load balancer. */
const shop = Effect.fnUntraced(function* (
  engine: Layer.Layer<WorkflowEngine.WorkflowEngine, unknown>,
  hold: (step: string) => Effect.Effect<unknown> = () => Effect.void
) {
  const steps: Array<string> = []
  const step = (name: string, item: string) =>
    Effect.suspend(() => (steps.push(name), Effect.as(hold(name), `paid for ${item}`)))
  const services = yield* Layer.build(Layer.provideMerge(order(step), engine))
  const connect = Effect.fnUntraced(
    function* (
      features: Layer.Layer<never, never, any> = OrderTool.layer,
      { scopes = [], subject = "ada", ...options }: ClientOptions & { subject?: string; scopes?: Array<string> } = {
        extensions
      }
    ) {
      const server = Server.layer({ name: "shop", version: "1", features })
      const pair = yield* Layer.build(
        Layer.fresh(Layer.provideMerge(server, Memory.layer({ identity: { subject, scopes } })))
      )
      return yield* Effect.provide(Client.make(options), pair)
    },
    Effect.provideContext(services as Context.Context<any>),
    Effect.provideServiceEffect(Scope.Scope, Effect.succeed(yield* Effect.scope))
  )
  return { connect, steps }
})

for (const [name, engine] of [
  ["in memory", () => WorkflowEngine.layerMemory],
  ["on SQLite", () => engineOn(newDatabase())]
] as const) {
  describe(`with the engine ${name}`, () => {
    it.live("a workflow is one typed call, with or without tasks, and a repeated key runs nothing again", () =>
      Effect.gen(function* () {
        const { connect, steps } = yield* shop(engine())
        for (const options of [{ extensions }, {}, { revision: "2025-06-18" } as const]) {
          const client = yield* connect(OrderTool.layer, options)
          const result = yield* client.call(OrderTool, { item: "tea" })
          expectTypeOf(result).toEqualTypeOf<{ readonly receipt: string; readonly at: Date }>()
          expect(result).toEqual({ receipt: "paid for tea", at: new Date(5) })
          expect(yield* Effect.flip(client.call(OrderTool, { item: "unicorn" }))).toEqual(
            new SoldOut({ item: "unicorn" })
          )
          // @ts-expect-error The payload is typed.
          expect((yield* Effect.flip(client.call(OrderTool, { item: 1 }))).message).toContain("Invalid arguments")
        }
        expect(steps).toEqual(["charge", "pack", "ship"])
      })
    )

    it.live("cancelling lets the running activity end, skips the rest and compensates", () =>
      Effect.gen(function* () {
        const [packing, packed] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
        const { connect, steps } = yield* shop(engine(), (step) =>
          step === "pack" ? Effect.andThen(Deferred.succeed(packing, undefined), Deferred.await(packed)) : Effect.void
        )
        const { id } = yield* Tasks.start(yield* connect(), OrderTool, { item: "tea" })
        yield* Deferred.await(packing)
        const task = Tasks.attach(yield* connect(), OrderTool, id!)
        yield* task.cancel
        // The cluster hands the signal to the execution in the background, ahead of whatever is sent after it.
        yield* (yield* connect(OrderTool.layer, {})).callTool("order", { item: "unicorn" })
        yield* Deferred.succeed(packed, undefined)
        expect((yield* Stream.runCollect(task.changes)).at(-1)).toMatchObject({ status: "cancelled" })
        expect(steps).toEqual(["charge", "pack", "refund"])
        const plain = yield* connect(OrderTool.layer, {})
        expect((yield* Effect.flip(plain.call(OrderTool, { item: "tea" }))).message).toBe("The workflow was cancelled")
      })
    )

    it.live("to another caller the task does not exist, and its key gives nothing", () =>
      Effect.gen(function* () {
        const { connect } = yield* shop(engine())
        const task = yield* Tasks.start(yield* connect(), OrderTool, { item: "tea" })
        const eve = yield* connect(OrderTool.layer, { extensions, subject: "eve" })
        for (const taskId of [task.id!, "workflow.order:0123", "workflow.order:'", "none"]) {
          expect((yield* Effect.flip(eve.request(Tasks.Get, { taskId }))).message).toContain("Unknown or expired task")
          expect((yield* Effect.flip(eve.request(Tasks.Cancel, { taskId }))).message).toContain(
            "Unknown or expired task"
          )
        }
        expect((yield* Effect.flip(eve.call(OrderTool, { item: "tea" }))).message).toContain("Another caller")
        expect((yield* task.result).receipt).toBe("paid for tea")
      })
    )
  })
}

it.live("a task needs its tool's scopes", () =>
  Effect.gen(function* () {
    const { connect } = yield* shop(WorkflowEngine.layerMemory)
    const { layer } = WorkflowTool.make(Order, { scopes: ["buy"] })
    const { id } = yield* Tasks.start(yield* connect(layer, { extensions, scopes: ["buy"] }), OrderTool, {
      item: "tea"
    })
    expect((yield* Effect.flip((yield* connect(layer)).request(Tasks.Cancel, { taskId: id! }))).reason._tag).toBe(
      "Forbidden"
    )
  })
)

it.live("the result passes through middleware and combinators, beside other tasks", () =>
  Effect.gen(function* () {
    const { connect } = yield* shop(WorkflowEngine.layerMemory)
    const features = OrderTool.layer.pipe(
      Tools.fix({ item: Effect.map(Call.caller, ({ identity }) => `${identity!.subject}'s tea`) }),
      Tools.prefix("shop_"),
      Middleware.tools((next, { name }) =>
        Effect.map(next, ({ content }) => ({ content: [Content.text(`${name} ${Content.textOf(content)}`)] }))
      ),
      Tasks.enable(),
      Layer.provide(Tasks.layer())
    )
    const { content } = yield* (yield* connect(features)).callTool("shop_order")
    expect(Content.textOf(content)).toMatch(/^shop_order \{"receipt":"paid for ada's tea"/)
  })
)

it.live("a request's transaction does not take the execution with it", () =>
  Effect.gen(function* () {
    const { connect } = yield* shop(engineOn(newDatabase()))
    // SQLite has one writer, so this stands in for a transaction: the engine must not see the request's services.
    const inTransaction = Middleware.wrap((next) =>
      SqlClient.SqlClient.use((sql) => Effect.provideService(next, sql.transactionService, [undefined as never, 0]))
    )
    const client = yield* connect(inTransaction(OrderTool.layer))
    expect((yield* client.call(OrderTool, { item: "tea" })).receipt).toBe("paid for tea")
  })
)

it.live("a real transaction on SQLite, which the engine would wait for, fails the call with its cause", () =>
  Effect.gen(function* () {
    const { connect, steps } = yield* shop(engineOn(newDatabase()))
    const clock = yield* Clock.Clock
    const hurried: Clock.Clock = Object.create(clock, { sleep: { value: () => clock.sleep(Duration.millis(50)) } })
    const inTransaction = Middleware.wrap((next) =>
      SqlClient.SqlClient.use((sql) =>
        Effect.catchTag(sql.withTransaction(Effect.provideService(next, Clock.Clock, hurried)), "SqlError", Effect.die)
      )
    )
    const client = yield* connect(inTransaction(OrderTool.layer))
    const error = yield* Effect.flip(client.call(OrderTool, { item: "tea" }, { timeout: 4000 }))
    expect([error.message, steps]).toEqual([expect.stringMatching(/transaction.*SQLite/), []])
    expect((yield* (yield* connect()).call(OrderTool, { item: "tea" })).receipt).toBe("paid for tea")
  })
)

it.effect("a slow engine is waited for inside a transaction on another database", () =>
  Effect.gen(function* () {
    const reached = yield* Deferred.make<void>()
    const delay = Effect.andThen(Deferred.succeed(reached, undefined), Effect.sleep("10 seconds"))
    const slow = Layer.effect(
      WorkflowEngine.WorkflowEngine,
      Effect.map(WorkflowEngine.WorkflowEngine, (engine) => ({
        ...engine,
        deferredDone: (record, options) => Effect.andThen(delay, engine.deferredDone(record, options))
      }))
    )
    const { connect, steps } = yield* shop(Layer.provide(slow, WorkflowEngine.layerMemory))
    const inTransaction = Middleware.wrap((next) =>
      Effect.provideService(next, SqlClient.TransactionConnection(0), [undefined as never, 0])
    )
    const client = yield* connect(inTransaction(OrderTool.layer), {})
    const call = yield* Effect.forkChild(client.call(OrderTool, { item: "tea" }))
    yield* Effect.andThen(Deferred.await(reached), TestClock.adjust("10 seconds"))
    expect([(yield* Fiber.join(call)).receipt, steps]).toEqual(["paid for tea", ["charge", "pack", "ship"]])
  })
)

it.live("a task is read after its tool was renamed, and never runs the tool that took the old name", () =>
  Effect.gen(function* () {
    const { connect } = yield* shop(WorkflowEngine.layerMemory)
    const { id } = yield* Tasks.start(yield* connect(), OrderTool, { item: "tea" })
    const other = Tool.make("order", { input: { item: Schema.String } }).toLayer(() => Effect.succeed("another tool"))
    const later = yield* connect(Layer.merge(OrderTool.layer.pipe(Tools.prefix("shop_")), other))
    expect((yield* Tasks.attach(later, OrderTool, id!).result).receipt).toBe("paid for tea")

    const BuyTool = WorkflowTool.make(Order, { name: "buy" })
    const renamed = yield* connect(BuyTool.layer)
    expect((yield* Effect.flip(Tasks.attach(renamed, BuyTool, id!).result)).message).toMatch(/workflow\.order.*renamed/)
    expect((yield* renamed.call(BuyTool, { item: "tea" })).receipt).toBe("paid for tea")
  })
)

it.live("a defect fails the task, and only the log has its cause", () =>
  Effect.gen(function* () {
    const logs = captureLogs()
    const Broken = Workflow.make("billing/run", { payload: { n: Schema.Int }, idempotencyKey: () => "one" })
    const BrokenTool = WorkflowTool.make(Broken, { pollInterval: 50 })
    const features = Layer.merge(
      BrokenTool.layer,
      Broken.toLayer(() => Effect.die(new Error("hunter2")))
    )
    const client = yield* Effect.provide((yield* shop(WorkflowEngine.layerMemory)).connect(features), logs.layer)
    const error = yield* Effect.flip(client.call(BrokenTool, { n: 1 }))
    expect(BrokenTool.key).toMatch(/^billing_run_\w+$/)
    expect(error).toBeInstanceOf(ToolError)
    expect(error.message).not.toContain("hunter2")
    expect(logs.lines.find((line) => line.includes(/reference (\w+)/.exec(error.message)![1]!))).toContain("hunter2")
  })
)

const startShop = Effect.fnUntraced(function* (...args: Array<string>) {
  const child = spawn(process.execPath, [program("test/workflow/shop.ts"), ...args], {
    stdio: ["ignore", "pipe", "inherit"]
  })
  const exited = new Promise((resolve) => child.on("close", (_code, signal) => resolve(signal)))
  const kill = Effect.promise(() => (child.kill("SIGKILL"), exited))
  yield* Effect.addFinalizer(() => kill)
  const steps: Array<string> = []
  const lines = yield* Queue.unbounded<string>()
  createInterface({ input: child.stdout }).on("line", (line) => {
    if (/^\w+$/.test(line)) steps.push(line)
    Queue.offerUnsafe(lines, line)
  })
  const until = (pattern: RegExp) => Effect.repeat(Queue.take(lines), { until: (line) => pattern.test(line) })
  return { pid: child.pid, kill, steps, until }
})

it.live("a task survives kill -9: the next process finishes it, and the client's one call goes on waiting", () =>
  Effect.gen(function* () {
    const database = newDatabase()
    const first = yield* startShop(database, "0", "pack")
    const url = yield* first.until(/^http:/)
    const http = yield* Layer.build(Http.client(url, { headers: { authorization: "Bearer ada" } }))
    const client = yield* Effect.provide(Client.make({ extensions }), http)
    const isTask = yield* Deferred.make<void>()
    const onInterim = () => void Deferred.doneUnsafe(isTask, Effect.void)
    const call = yield* Effect.forkChild(client.call(OrderTool, { item: "tea" }, { onInterim }))
    yield* Deferred.await(isTask)
    yield* first.until(/^pack$/)
    expect(yield* first.kill).toBe("SIGKILL")

    const second = yield* startShop(database, new URL(url).port)
    expect(yield* Fiber.join(call)).toEqual({ receipt: `by ${first.pid}`, at: new Date(5) })
    yield* second.until(/^ship$/)
    expect([first.steps, second.steps]).toEqual([
      ["charge", "pack"],
      ["pack", "ship"]
    ])
  })
)
