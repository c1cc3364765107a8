/**
 * Turns a call into a task. The handler's own fiber goes on, with all its middleware, while a second one keeps the
 * record: it renews the lease, saves progress, stops the handler if the task is ended from outside, and saves the outcome.
 */
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import * as Queue from "effect/Queue"
import * as Record from "effect/Record"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { Extension, type Hooks, ProtocolError, Registry, type Wire } from "../../index.ts"
import * as Ownership from "../Ownership.ts"
import { cancellation, failure, type TaskRepository, loss, type State } from "./taskRepository.ts"
import { isOver } from "./taskMethods.ts"
import type { OnAbandon } from "./tickets.ts"

/** Gives the phases in which one call becomes a task: when its body begins, or at its first question. */
export type Runner = (call: Hooks.Control) => Effect.Effect<Phases>

type Phases = { readonly [Name in keyof Extension.Phases]-?: NonNullable<Extension.Phases[Name]> }

type Outcome = Exit.Exit<unknown, ProtocolError>

/** The least time between two saves of a task's progress. */
const progressInterval = "100 millis"

const endOf = (outcome: Outcome): Partial<State> => {
  if (Exit.isSuccess(outcome)) {
    return { stage: { status: "completed", result: { resultType: "complete", ...(outcome.value as Wire.JsonObject) } } }
  }
  return Option.match(Cause.findErrorOption(outcome.cause), { onSome: failure, onNone: () => loss })
}

export const make: (
  tasks: TaskRepository,
  maxRunning: number,
  onAbandon: OnAbandon
) => Effect.Effect<{ readonly runner: Runner; readonly drain: Effect.Effect<void> }, never, Registry | Scope.Scope> =
  Effect.fnUntraced(function* (tasks, maxRunning, onAbandon) {
    const registry = yield* Registry
    const running = yield* FiberSet.make()
    const fork = yield* FiberSet.runtime(running)()

    /** Holds the lease until the task is over or gone. While the store is away, the handler carries on. */
    const holdLease = Effect.fnUntraced(function* (id: string) {
      const changed = yield* tasks.watch(id)
      const isAlive = Effect.match(tasks.renew(id), {
        onSuccess: (entry) => entry !== undefined && !isOver(entry.state.stage),
        onFailure: () => true
      })
      while (yield* isAlive) yield* changed
    }, Effect.scoped)

    // Made apart from `start`, so that a ticket keeps nothing of its call in memory.
    const cancelling = (id: string): Effect.Effect<unknown, ProtocolError> =>
      Effect.suspend(() => tasks.change(id, () => cancellation))

    const start = Effect.fnUntraced(function* (call: Hooks.Control) {
      if (tasks.local.size >= maxRunning) {
        return yield* ProtocolError.of("Unavailable", `Too many tasks are running; the limit is ${maxRunning}`)
      }
      const entry = yield* tasks.create(Ownership.of(registry, call))
      const { id } = entry
      const outcome = yield* Deferred.make<Outcome>()
      const reports = yield* Queue.sliding<Wire.Progress>(1)
      let progress: Wire.Progress | undefined

      onAbandon(call, cancelling(id))
      const stop = call.detach(
        { resultType: "task", ...tasks.toWire(entry) },
        {
          onProgress: (report) => Queue.offerUnsafe(reports, (progress = report)),
          onExit: (exit) => Deferred.doneUnsafe(outcome, Effect.succeed(exit))
        }
      )
      const saveProgress = Queue.take(reports).pipe(
        Effect.andThen(Effect.ignore(tasks.change(id, () => ({ progress })))),
        Effect.andThen(Effect.sleep(progressInterval)),
        Effect.forever
      )
      const saveOutcome = Effect.flatMap(Deferred.await(outcome), (exit) =>
        tasks.change(id, () => ({ ...endOf(exit), progress, responses: undefined }))
      )
      const stopAndWait = Effect.andThen(Effect.sync(stop), Deferred.await(outcome))

      tasks.local.add(id)
      fork(
        Effect.raceAllFirst([Effect.retry(saveOutcome, Schedule.spaced("1 second")), holdLease(id), saveProgress]).pipe(
          // At shutdown there is one try. If that fails, the lease lapses.
          Effect.onInterrupt(() => Effect.andThen(stopAndWait, Effect.ignore(saveOutcome))),
          Effect.ensuring(stopAndWait),
          Effect.ensuring(Effect.sync(() => tasks.local.delete(id))),
          Effect.catchDefect(Effect.logError)
        )
      )
      return id
    }, Effect.uninterruptible)

    /** The extension forbids using a key twice, so on the wire each has its round before it. */
    const gather = Effect.fnUntraced(function* (id: string, round: number, questions: Wire.Questions) {
      const prefix = `${round}.`
      const inputRequests = Record.mapKeys(questions, (key) => prefix + key)
      const changed = yield* tasks.watch(id)
      const ask = tasks.change(id, () => ({ stage: { status: "input_required", inputRequests }, responses: {} }))
      let entry = yield* Effect.retry(ask, Schedule.spaced("1 second"))
      while (entry?.state.stage.status !== "working") {
        yield* changed
        entry = yield* Effect.orElseSucceed(tasks.read(id), () => undefined)
      }
      return Record.mapKeys(entry.state.responses ?? {}, (key) => key.slice(prefix.length))
    }, Effect.scoped)

    const unanswered = (): ProtocolError => ProtocolError.of("InternalError", "The task's questions went unanswered")

    // Middleware may run a handler again, and the call is still one task.
    const known = new WeakMap<Wire.CallParams, Phases>()

    const runner: Runner = Effect.fnUntraced(function* (call) {
      const called = Extension.calledWith(call)
      if (known.has(called)) return known.get(called)!
      const started = yield* Effect.cached(start(call))
      let rounds = 0
      const phases: Phases = {
        begin: Effect.asVoid(started),
        gather: (questions) =>
          Effect.flatMap(started, (id) =>
            Effect.timeoutOrElse(gather(id, ++rounds, questions), { duration: Extension.patience, orElse: unanswered })
          )
      }
      known.set(called, phases)
      return phases
    })
    return { runner, drain: FiberSet.awaitEmpty(running) }
  })
