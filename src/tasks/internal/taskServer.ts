/**
 * The server's half: a Layer that serves the extension, and middleware that makes tools use it.
 */
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import { Extension, Hooks, Json, Middleware, type Registry, type Wire } from "../../index.ts"
import * as TaskRepository from "./taskRepository.ts"
import { isOver, type Task } from "./taskMethods.ts"
import { type Found, isDeclared, serve, type Served, undeclared } from "./taskRoutes.ts"
import * as Runner from "./runner.ts"

/** How a server runs tasks. */
export interface Options {
  /** Sets it apart from the server's other Layers of tasks. It starts each task's id. */
  readonly name?: string | undefined
  /** How long a task is kept after it ends. The default is an hour. */
  readonly ttl?: Duration.Input | undefined
  /** How often clients are told to poll. The default is a second. */
  readonly pollInterval?: Duration.Input | undefined
  /** How long a task can outlive its replica before it reads as failed. The default is 30 seconds. */
  readonly lease?: Duration.Input | undefined
  /** How many tasks may run at once in this process. The default is 4,096. */
  readonly maxRunning?: number | undefined
}

/** How a tool uses tasks. */
export interface EnableOptions {
  /** Refuse a client that lacks the extension, rather than give it an ordinary call. */
  readonly required?: boolean | undefined
  /** Whether `ask` gets its answers `before` the task is created, which is the default, or `during` it. */
  readonly ask?: "before" | "during" | undefined
}

/** The service that `layer` provides and `enable` needs. */
export class TaskRunner extends Context.Service<TaskRunner, Runner.Runner>()("mcp-effect/TaskRunner") {}

/** Takes the responses to questions that are open, and ignores the rest. */
const answer =
  (given: Wire.JsonObject): TaskRepository.Change =>
  ({ responses, stage }) => {
    if (stage.status !== "input_required") return undefined
    const taken = Record.filter(given, (_, key) => Object.hasOwn(stage.inputRequests, key))
    if (Record.isEmptyRecord(taken)) return undefined
    const inputRequests = Record.filter(stage.inputRequests, (_, key) => !Object.hasOwn(taken, key))
    return {
      responses: { ...responses, ...taken },
      stage: Record.isEmptyRecord(inputRequests) ? { status: "working" } : { ...stage, inputRequests }
    }
  }

/** Sends the task as it is now, and again whenever it differs, until it is over. */
const report = Effect.fnUntraced(function* (
  tasks: TaskRepository.TaskRepository,
  id: string,
  send: (task: Task) => Effect.Effect<void>
) {
  const changed = yield* tasks.watch(id)
  const read = Effect.eventually(Effect.tapError(tasks.read(id), () => changed))
  let sent: string | undefined
  for (let entry = yield* read; entry !== undefined; entry = yield* Effect.andThen(changed, read)) {
    const { progress, stage } = entry.state
    const seen = isOver(stage) ? stage.status : Json.stringify([stage, progress])
    if (seen !== sent) yield* send(tasks.toWire(entry))
    if (isOver(stage)) return
    sent = seen
  }
}, Effect.scoped)

const found = (tasks: TaskRepository.TaskRepository, entry: TaskRepository.Entry): Found => {
  const { id, owner, state } = entry
  return {
    ownership: { owner, tool: state.tool, scopes: state.scopes },
    read: Effect.sync(() => tasks.toWire(entry)),
    update: (responses) => tasks.change(id, answer(responses)),
    cancel: Effect.suspend(() => tasks.change(id, () => TaskRepository.cancellation)),
    report: (send) => report(tasks, id, send),
    isLocal: tasks.local.has(id)
  }
}

/**
 * Serves the extension. Provide it once, to all of a server's features.
 * It uses the `TaskStore` and the `Bus` if they are provided, and otherwise keeps tasks in memory.
 *
 * @example
 * ```ts
 * import { Tasks } from "mcp-effect/tasks"
 *
 * const keptForADay = Tasks.layer({ ttl: "1 day" })
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<TaskRunner, never, Registry> =>
  Layer.effect(
    TaskRunner,
    Effect.gen(function* () {
      const { name } = options
      const tasks = yield* TaskRepository.make({
        idPrefix: name === undefined ? "" : `${name}:`,
        ttl: Duration.toMillis(options.ttl ?? "1 hour"),
        lease: Duration.toMillis(options.lease ?? "30 seconds"),
        pollInterval: Duration.toMillis(options.pollInterval ?? "1 second")
      })
      const { drain, runner } = yield* Runner.make(tasks, options.maxRunning ?? 4096, (call, cancel) =>
        served.onAbandon(call, cancel)
      )
      const served: Served = yield* serve({
        name,
        drain,
        find: (id) => Effect.map(tasks.read(id), (entry) => entry && found(tasks, entry))
      })
      return runner
    })
  )

/**
 * Runs these tools as tasks, for clients that declare the extension. Their handlers do not change.
 *
 * @example
 * ```ts
 * import { Effect, Layer } from "effect"
 * import { Tool } from "mcp-effect"
 * import { Tasks } from "mcp-effect/tasks"
 *
 * const features = Tool.make("nap")
 *   .toLayer(() => Effect.sleep("1 minute"))
 *   .pipe(Tasks.enable(), Layer.provide(Tasks.layer()))
 * ```
 */
export const enable = ({ ask = "before", required = false }: EnableOptions = {}): Middleware.Middleware<TaskRunner> =>
  Middleware.tools(
    Effect.fnUntraced(function* (next) {
      const call = yield* Hooks.control
      const runner = yield* TaskRunner
      if (!isDeclared(call)) return yield* required ? undeclared() : next
      const { begin, gather } = yield* runner(call)
      return yield* Effect.provideService(next, Extension.Phases, ask === "during" ? { begin, gather } : { begin })
    })
  )
