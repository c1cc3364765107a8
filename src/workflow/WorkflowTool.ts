/**
 * Makes a tool of a `Workflow`. Its task is the execution, so whichever process has the engine can report on it.
 *
 * No handler waits for the task. When its result is asked for, the original call is served once more, through the
 * tool's middleware, and the handler answers with what the workflow stored.
 */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as DateTime from "effect/DateTime"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as SchemaAST from "effect/SchemaAST"
import type * as Schema from "effect/Schema"
import { SqlClient } from "effect/sql/SqlClient"
import type * as Workflow from "effect/workflow/Workflow"
import type { WorkflowEngine } from "effect/workflow/WorkflowEngine"
import {
  type Definition,
  Extension,
  Hooks,
  Middleware,
  ProtocolError,
  Registry,
  Tool,
  ToolError,
  type Validator
} from "../index.ts"
import { Ownership, Tasks } from "../tasks/index.ts"
import * as Executions from "./internal/executions.ts"

/** What describes the tool. Its schemas are the workflow's. */
export interface Options extends Omit<Tool.Options<never, never, never>, "input" | "success" | "failure"> {
  /** The default is the workflow's name, made fit for model providers. */
  readonly name?: string | undefined
  /** How often clients are told to poll. The default is a second. */
  readonly pollInterval?: Duration.Input | undefined
}

/** An ordinary tool's definition, which `client.call` takes, and the Layer that serves it. */
export interface WorkflowTool<T extends Definition.Types> extends Tool.Tool<T> {
  /** The workflow's own handler may be registered in this process or in another of the cluster. */
  readonly layer: Layer.Layer<never, never, Registry | WorkflowEngine>
}

type Ended = Exit.Exit<unknown, unknown>

/** What the workflow stored, while the call is served once more. */
const Stored = Context.Reference<Ended | undefined>("mcp-effect/workflow/Stored", { defaultValue: () => undefined })

const wasCancelled = (exit: Ended): boolean => Exit.isFailure(exit) && Cause.hasInterruptsOnly(exit.cause)

/** The engine's storage fails with defects. A client goes on polling only if it is told that this may pass. */
const orUnavailable = <A>(effect: Effect.Effect<A>): Effect.Effect<A, ProtocolError> =>
  Effect.catchDefect(effect, (defect) =>
    Effect.andThen(
      Effect.logError("The workflow engine failed", Cause.die(defect)),
      ProtocolError.of("Unavailable", "The workflow engine cannot be reached just now")
    )
  )

/** An `SqlClient` keeps a fiber's transaction in a service of its own, whose key differs from driver to driver. */
const transactionKey = /sql.*transaction/i

const blocked =
  "The workflow engine did not answer, as middleware holds a transaction open around this request and the engine " +
  "needs a connection of its own. A pool may have none left, and SQLite has only one. Keep the workflow's tool outside that middleware."

/** On another database a late answer is more likely a slow one, as while a cluster moves its shards. */
const patienceIn = (context: Context.Context<never>): Duration.Input =>
  Context.getOrUndefined(context, SqlClient)?.onDialectOrElse({ sqlite: () => true, orElse: () => false })
    ? "3 seconds"
    : "45 seconds"

/** The engine would wait for the request's transaction, and that for the engine, for ever. Its wait cannot be interrupted. */
const unlessBlocked = <A, E, E2>(effect: Effect.Effect<A, E>, error: () => E2): Effect.Effect<A, E | E2> =>
  Effect.contextWith((context: Context.Context<never>) =>
    [...context.mapUnsafe.keys()].some((key) => transactionKey.test(key))
      ? Effect.flatMap(Effect.forkDetach(effect), (fiber) =>
          Effect.timeoutOrElse(Fiber.join(fiber), {
            duration: patienceIn(context),
            orElse: () => Effect.failSync(error)
          })
        )
      : effect
  )

const fromEngine = <A>(effect: Effect.Effect<A>): Effect.Effect<A, ProtocolError> =>
  unlessBlocked(orUnavailable(effect), () => ProtocolError.of("InternalError", blocked))

/** The execution is the task, so `Tasks.enable` around this tool must not make another. */
const withoutLocalTask = Middleware.tools(Effect.provideService(Extension.Phases, { begin: Effect.void }))

const serve = Effect.fnUntraced(function* (
  workflow: Executions.Plain,
  tool: Tool.Tool<Definition.Types>,
  pollIntervalMs: number
) {
  const registry = yield* Registry
  const executions = yield* Executions.make(workflow)
  const source = `workflow.${Extension.portableName(tool.key)}`

  // Combinators may have renamed the tool since a task began, and another tool may have its old name.
  const mark = Symbol(source)
  const marked = Extension.mapTools({ expects: [], entry: (entry) => Effect.succeed({ ...entry, [mark]: true }) })
  const ownEntry = (): Extension.Entries["tools"] | undefined => registry.list("tools").find((entry) => mark in entry)

  const taskOf = (executionId: string, { createdAt }: Executions.Origin) =>
    ({ taskId: `${source}:${executionId}`, createdAt, lastUpdatedAt: createdAt, ttlMs: null, pollIntervalMs }) as const

  const handler = Effect.fnUntraced(function* (payload: unknown) {
    const stored = yield* Stored
    if (stored) return yield* stored
    const call = yield* Hooks.control
    const { arguments: args, name } = Extension.calledWith(call)
    const ownership = Ownership.of(registry, call)
    const executionId = yield* workflow.executionId(payload)
    const createdAt = DateTime.formatIso(yield* DateTime.now)
    const claim = executions.claim(executionId, { ownership, params: { name, arguments: args }, createdAt })
    const origin = yield* unlessBlocked(claim, () => new ToolError({ message: blocked }))
    if (origin.ownership.owner !== ownership.owner) {
      return yield* new ToolError({ message: "Another caller has already started this with the same idempotency key" })
    }
    if (Tasks.isDeclared(call)) {
      const started = yield* Deferred.make<void>()
      served.onAbandon(call, Effect.andThen(Deferred.await(started), executions.interrupt(executionId)))
      yield* Effect.uninterruptible(
        Effect.onExit(executions.start(executionId, payload), (exit) => Deferred.done(started, exit))
      )
      return yield* call.suspend({ resultType: "task", status: "working", ...taskOf(executionId, origin) })
    }
    const exit = yield* executions.join(executionId, payload)
    return yield* wasCancelled(exit) ? new ToolError({ message: "The workflow was cancelled" }) : exit
  })

  const read = Effect.fnUntraced(function* (
    executionId: string,
    origin: Executions.Origin
  ): Effect.fn.Return<Tasks.Task, ProtocolError, Effect.Services<Extension.Work<void>>> {
    const task = taskOf(executionId, origin)
    const result = yield* fromEngine(executions.poll(executionId))
    if (result?._tag !== "Complete") {
      const statusMessage = result?.failed ? "Suspended after a failure, until it is resumed" : undefined
      return { ...task, status: "working", statusMessage }
    }
    const { exit } = result
    if (wasCancelled(exit)) return { ...task, status: "cancelled" }
    if (Exit.isFailure(exit) && Cause.hasDies(exit.cause)) {
      yield* Effect.logError(`The workflow ${workflow._tag} failed (reference ${executionId})`, exit.cause)
      const message = `Internal error. The log has the cause under reference ${executionId}.`
      return { ...task, status: "failed", error: ProtocolError.of("InternalError", message).toWire(undefined) }
    }
    const entry = ownEntry()
    const again = Extension.callTool(entry, { ...origin.params, name: entry?.key ?? origin.params.name })
    const answer = yield* Effect.provideService(again, Stored, exit)
    return { ...task, status: "completed", result: { resultType: "complete", ...answer } }
  })

  const find = Effect.fnUntraced(function* (taskId: string) {
    const executionId = taskId.slice(source.length + 1)
    const origin = /^\w{1,64}$/.test(executionId) ? yield* fromEngine(executions.originOf(executionId)) : undefined
    const cancel = fromEngine(executions.interrupt(executionId))
    if (origin === undefined) return undefined
    const ownership = { ...origin.ownership, tool: ownEntry()?.key ?? origin.ownership.tool }
    return { ownership, read: read(executionId, origin), cancel }
  })
  const served: Tasks.Served = yield* Tasks.serve({ name: source, find })
  return marked(withoutLocalTask(tool.toLayer(handler)))
})

/**
 * Defines the tool for a workflow. A call with an idempotency key that its caller has used before joins that execution.
 *
 * @example
 * ```ts
 * import { Schema } from "effect"
 * import { Workflow } from "effect/workflow"
 * import { WorkflowTool } from "mcp-effect/workflow"
 *
 * const Refund = Workflow.make("refund", {
 *   payload: { order: Schema.String },
 *   success: Schema.Int,
 *   idempotencyKey: ({ order }) => order
 * })
 *
 * const RefundTool = WorkflowTool.make(Refund, { description: "Refunds an order." })
 * const features = RefundTool.layer
 * ```
 */
export const make = <
  Name extends string,
  Payload extends Workflow.AnyStructSchema & Validator.Plain,
  Success extends Schema.Top & Validator.Plain,
  Failure extends Schema.Top & Validator.Plain
>(
  workflow: Workflow.Workflow<Name, Payload, Success, Failure>,
  { name = Extension.portableName(workflow._tag), pollInterval = "1 second", ...options }: Options = {}
): WorkflowTool<{
  given: Validator.Given<Payload>
  input: Validator.Decoded<Payload>
  returned: Success["Type"]
  received: Success["Type"]
  failure: Failure["Type"]
}> => {
  const { errorSchema, payloadSchema, successSchema } = workflow
  const tool = Tool.make<Validator.Plain, Validator.Plain, Validator.Plain | undefined>(name, {
    ...options,
    input: payloadSchema,
    success: successSchema,
    failure: SchemaAST.isNever(errorSchema.ast) ? undefined : errorSchema
  })
  const layer = Layer.unwrap(serve(workflow as never, tool, Math.ceil(Duration.toMillis(pollInterval))))
  return { ...tool, layer } as never
}
