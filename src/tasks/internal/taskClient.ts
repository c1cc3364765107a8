/**
 * The client's half: follows a task to its end and answers its questions on the way.
 * Once a task exists its tool may have run, so nothing here fails with a `ProtocolError`.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Queue from "effect/Queue"
import * as Record from "effect/Record"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import {
  type CallArguments,
  type CallOptions,
  Client,
  type ClientExtension,
  type Definition,
  Methods,
  ProtocolError,
  type RequestError,
  type ToolError,
  TransportError,
  type Wire
} from "../../index.ts"
import { Cancel, Changed, Created, extensionId, Get, isOver, MetaKey, type Task, Update } from "./taskMethods.ts"
import { around } from "./tickets.ts"

/** A call that has begun. Nothing but `cancel` stops it. */
export interface Handle<A, E> {
  /** Keep it to `attach` later. There is none if the server answered without a task. */
  readonly id: string | undefined
  /** The task now and at each change, until it is over. */
  readonly changes: Stream.Stream<Task, TransportError>
  /** Waits for the outcome, and answers the task's questions meanwhile. */
  readonly result: Effect.Effect<A, E | ToolError | TransportError>
  /** Asks the server to stop. It is no error if the task is already over. */
  readonly cancel: Effect.Effect<void, RequestError>
}

const defaultPollInterval = 1000
const minPollInterval = 50

const unreadable = (method: string, why: string): TransportError =>
  TransportError.of("Unreadable", `Invalid result of ${method}: ${why}`)

/** For about a minute, which outlasts a restart or a failover. */
const retries = Schedule.min([Schedule.exponential("100 millis"), Schedule.spaced("5 seconds")]).pipe(
  Schedule.upTo({ duration: "1 minute" })
)

const transient = new Set(["Unavailable", "Unreachable", "Closed", "Timeout"])

/** Whether another try may go better. It cannot once the client's last connection has ended. */
const mayPass = (client: Client["Service"], { reason }: RequestError): Effect.Effect<boolean> => {
  const isTransient =
    reason._tag === "Rejected" ? (reason.status ?? 0) >= 500 || reason.status === 429 : transient.has(reason._tag)
  return Effect.raceFirst(Effect.as(client.ended, false), Effect.as(Effect.yieldNow, isTransient))
}

/** That a request about the task did not run says nothing of the tool, so such an error must not pass for the call's. */
const gaveUp = (id: string, cause: RequestError): TransportError =>
  cause._tag === "TransportError" && !cause.notRun
    ? cause
    : TransportError.of("Closed", `Task ${id} could not be followed to its end: ${cause.message}`, { cause })

/** Reading a task and answering it can be repeated safely. */
const persistently = <A>(
  client: Client["Service"],
  id: string,
  request: Effect.Effect<A, RequestError>
): Effect.Effect<A, TransportError> =>
  request.pipe(
    Effect.retry({ while: (error) => mayPass(client, error), schedule: retries }),
    Effect.mapError((error) => gaveUp(id, error))
  )

/** Takes what the server pushes, and polls whenever it is silent, as a server need not push. */
const changesOf = (
  client: Client["Service"],
  taskId: string,
  { meta, timeout }: CallOptions
): Stream.Stream<Task, TransportError> =>
  Stream.unwrap(
    Effect.gen(function* () {
      const pushed = yield* Queue.sliding<Wire.JsonObject>(1)
      const onNotification = (method: string, params: Wire.JsonObject): void => {
        if (method === Changed.name && params.taskId === taskId) Queue.offerUnsafe(pushed, params)
      }
      const notifications = { taskIds: [taskId] } as Wire.SubscriptionFilter
      const listen = client.request(Methods.Listen, { notifications }, { meta, timeout: Infinity, onNotification })
      const poll = persistently(client, taskId, client.request(Get, { taskId }, { meta, timeout }))

      // A server that is shutting down refuses the poll, and may still push the task's end.
      const after = ({ pollIntervalMs = defaultPollInterval }: Task): Effect.Effect<Task, TransportError> =>
        Effect.raceFirst(
          Effect.eventually(Effect.flatMap(Queue.take(pushed), Changed.params.decode)),
          Effect.delay(poll, Math.max(pollIntervalMs, minPollInterval))
        )

      const first = yield* poll
      const keepListening = Effect.repeat(persistently(client, taskId, listen), Schedule.spaced(defaultPollInterval))
      if (!isOver(first)) yield* Effect.forkScoped(Effect.ignore(keepListening))
      const later = Stream.unfold(first, (last) =>
        isOver(last) ? Effect.undefined : Effect.map(after(last), (next) => [next, next] as const)
      )
      const identity = (task: Task): string =>
        JSON.stringify([task.status, task.statusMessage, progressOf(task), Object.keys(questionsOf(task))])
      return Stream.changesWith(Stream.prepend(later, [first]), (a, b) => identity(a) === identity(b))
    })
  )

const questionsOf = (task: Task): Wire.Questions => (task.status === "input_required" ? task.inputRequests : {})

const progressOf = ({ _meta }: Task): Wire.Progress | undefined => {
  const report = _meta?.[MetaKey.progress]
  if (!Predicate.isObject(report) || !Predicate.isNumber(report.progress)) return undefined
  const { message, progress, total } = report
  return { progress, ...(Predicate.isNumber(total) && { total }), ...(Predicate.isString(message) && { message }) }
}

const resultOf = (task: Task): Effect.Effect<Wire.CallToolResult, TransportError> => {
  if (task.status === "completed") {
    return Effect.mapError(Methods.CallTool.result.decode(task.result), (why) => unreadable(Get.name, why))
  }
  if (task.status !== "failed") return TransportError.of("Closed", `Task ${task.taskId} was cancelled`)
  return task._meta?.[MetaKey.lost]
    ? TransportError.of("Closed", task.error.message)
    : Effect.succeed(Methods.CallTool.failed!(task.error.message))
}

const follow = Effect.fnUntraced(
  function* (client: Client["Service"], taskId: string, options: CallOptions) {
    const { meta, onProgress, timeout } = options
    const answering = yield* FiberSet.make<unknown, TransportError>()
    const asked = new Set<string>()
    let reported = -Infinity

    const answer = (questions: Wire.Questions): Effect.Effect<unknown, TransportError> =>
      client.answer(questions).pipe(
        Effect.mapError((error) => gaveUp(taskId, error)),
        Effect.flatMap((inputResponses) =>
          persistently(client, taskId, client.request(Update, { taskId, inputResponses }, { meta, timeout }))
        )
      )

    const onChange = Effect.fnUntraced(function* (task: Task) {
      const fresh = Record.filter(questionsOf(task), (_, key) => !asked.has(key))
      for (const key of Object.keys(fresh)) asked.add(key)
      // The task is still followed while the user thinks, so that its end takes the question away.
      if (!Record.isEmptyRecord(fresh)) yield* FiberSet.run(answering, answer(fresh))
      const report = progressOf(task)
      if (!onProgress || !report || report.progress <= reported) return
      reported = report.progress
      yield* onProgress(report)
    })

    const last = Stream.runLast(Stream.tap(changesOf(client, taskId, options), onChange))
    const failed = Effect.andThen(FiberSet.join(answering), Effect.never)
    return yield* resultOf(Option.getOrThrow(yield* Effect.raceFirst(last, failed)))
  },
  Effect.scoped,
  (following, _client, taskId, { maxTimeout = Infinity }) =>
    Effect.timeoutOrElse(following, {
      duration: maxTimeout,
      orElse: () => TransportError.of("Timeout", `Task ${taskId} did not end within maxTimeout`)
    })
)

const idOf = (interim: Wire.Interim): Effect.Effect<string, TransportError> | undefined =>
  interim.resultType === "task"
    ? Effect.mapBoth(Created.decode(interim), {
        onSuccess: ({ taskId }) => taskId,
        onFailure: (why) => unreadable(Methods.CallTool.name, why)
      })
    : undefined

/** Declares the extension. A task is then still one call, and giving up on the call cancels the task. */
export const client: ClientExtension = {
  id: extensionId,
  around,
  resolve: (interim, self, options) =>
    idOf(interim)?.pipe(
      Effect.flatMap((taskId) =>
        Effect.onError(follow(self, taskId, options), () =>
          Effect.ignore(self.request(Cancel, { taskId }, { meta: options.meta, timeout: "2 seconds" }))
        )
      )
    )
}

/**
 * The handle of a task that was started earlier, perhaps by another process of the same caller.
 *
 * @example
 * ```ts
 * import { Client, Tool } from "mcp-effect"
 * import { Tasks } from "mcp-effect/tasks"
 *
 * const resultOf = (id: string) => Client.use((client) => Tasks.attach(client, Tool.make("render"), id).result)
 * ```
 */
export const attach = <T extends Definition.Types>(
  self: Client["Service"],
  tool: Definition.Tool<T>,
  id: string,
  options: CallOptions = {}
): Handle<T["received"], T["failure"]> => ({
  id,
  changes: changesOf(self, id, options),
  result: Effect.flatMap(follow(self, id, options), (result) => Client.outcomeOf(tool, result)),
  cancel: Effect.asVoid(self.request(Cancel, { taskId: id }, { meta: options.meta, timeout: options.timeout }))
})

/**
 * Calls a tool, and gives a handle as soon as the server has made a task. If it makes none, that is when the call ends.
 *
 * @example
 * ```ts
 * import { Client, Tool } from "mcp-effect"
 * import { Tasks } from "mcp-effect/tasks"
 *
 * const started = Client.use((client) => Tasks.start(client, Tool.make("render")))
 * ```
 */
export const start = Effect.fnUntraced(function* (
  self: Client["Service"],
  tool: Definition.Tool<Definition.Types & { readonly given: {} }>,
  args: {} = {},
  options: CallOptions = {}
) {
  const created = yield* Deferred.make<string, TransportError>()
  const onInterim: CallOptions["onInterim"] = (interim) =>
    idOf(interim)?.pipe(Deferred.into(created), Effect.andThen(Effect.never))
  const answered = Effect.flatMap(Effect.result(self.call(tool, args, { ...options, onInterim })), (outcome) =>
    outcome._tag === "Failure" &&
    (outcome.failure instanceof ProtocolError || outcome.failure instanceof TransportError)
      ? Effect.fail(outcome.failure)
      : Effect.succeed({
          id: undefined,
          changes: Stream.empty,
          result: Effect.fromResult(outcome),
          cancel: Effect.void
        })
  )
  const attached = Effect.map(Deferred.await(created), (id) => attach(self, tool, id, options))
  return yield* Effect.raceFirst(answered, attached)
}) as <T extends Definition.Types>(
  self: Client["Service"],
  tool: Definition.Tool<T>,
  ...rest: CallArguments<NoInfer<T["given"]>>
) => Effect.Effect<Handle<T["received"], T["failure"]>, RequestError>
