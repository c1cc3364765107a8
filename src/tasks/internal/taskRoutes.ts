/**
 * Serves the extension's methods for one source of tasks. A server can have several, which a task's id tells apart.
 * A task belongs to its caller. To anyone else it does not exist.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { Call, Extension, type Incoming, ProtocolError, Registry, type Wire } from "../../index.ts"
import * as Ownership from "../Ownership.ts"
import { Cancel, Changed, extensionId, Filter, Get, type Task, Update } from "./taskMethods.ts"
import * as Tickets from "./tickets.ts"

/** One task, as its source has found it. Its members are used only once the caller has been admitted. */
export interface Found {
  readonly ownership: Ownership.Ownership
  readonly read: Extension.Work<Task>
  readonly cancel: Extension.Work<unknown>
  /** Takes answers to the task's questions. */
  readonly update?: ((responses: Wire.JsonObject) => Extension.Work<unknown>) | undefined
  /** Sends the task now and at each change, until it is over. Without it, clients poll. */
  readonly report?: ((send: (task: Task) => Effect.Effect<void>) => Effect.Effect<void>) | undefined
  /** It runs in this process, so at shutdown its subscribers are kept until they have heard its end. */
  readonly isLocal?: boolean | undefined
}

/** Where some of a server's tasks are kept. */
export interface Source {
  /** Its tasks' ids start with this and a colon. One source may have no name, and gets the ids without a colon. */
  readonly name?: string | undefined
  readonly find: (id: string) => Extension.Work<Found | undefined>
  /** Waits until none of its tasks runs in this process. */
  readonly drain?: Effect.Effect<void> | undefined
}

/** A source that is being served. */
export interface Served {
  /** Says how to cancel the task that a call is about to announce, should its caller give up before the id arrives. */
  readonly onAbandon: Tickets.OnAbandon
}

const maxFollowed = 1024
const maxIdLength = 512

/** Whether the caller can take a task for an answer. */
export const isDeclared = ({ caller, revision }: Incoming): boolean =>
  revision.stateless && Boolean(caller.capabilities.extensions?.[extensionId])

export const undeclared = (): ProtocolError => ProtocolError.missingCapability({ extensions: { [extensionId]: {} } })

const invalid = (why: string): ProtocolError => ProtocolError.of("InvalidParams", `Invalid params: ${why}`)

/**
 * Serves `tasks/get`, `tasks/update`, `tasks/cancel` and subscriptions for tasks that are kept elsewhere, until the
 * scope closes. A tool announces one with `Control.suspend`.
 *
 * @example
 * ```ts
 * import { type Effect, Layer } from "effect"
 * import { Tasks } from "mcp-effect/tasks"
 *
 * declare const findJob: (id: string) => Effect.Effect<Tasks.Found | undefined>
 *
 * const jobs = Layer.effectDiscard(Tasks.serve({ name: "job", find: findJob }))
 * ```
 */
export const serve: (source: Source) => Effect.Effect<Served, never, Registry | Scope.Scope> = Effect.fnUntraced(
  function* ({ drain, find, name }) {
    const registry = yield* Registry
    const tickets = yield* Tickets.make
    const isOwn = (id: unknown): boolean =>
      Predicate.isString(id) && (name === undefined ? !id.includes(":") : id.startsWith(`${name}:`))

    const findOwn = Effect.fnUntraced(function* (id: string) {
      if (!isDeclared(yield* Call)) return yield* undeclared()
      const found = id.length <= maxIdLength && isOwn(id) ? yield* find(id) : undefined
      return found && (yield* Ownership.admits(registry, found.ownership)) ? found : undefined
    })

    const unknown = (id: string): ProtocolError => {
      const source = isOwn(id) ? undefined : /^([^:]{1,100}):/.exec(id)?.[1]
      const why = source ? `. Nothing here serves the tasks of ${source}, which may have been renamed or removed.` : ""
      return ProtocolError.of("InvalidParams", `Unknown or expired task: ${Extension.brief(id)}${why}`)
    }

    const using = <A>(id: string, use: (task: Found) => Extension.Work<A>): Extension.Work<A> =>
      Effect.flatMap(findOwn(id), (found) => (found ? use(found) : unknown(id)))

    const routes = [
      tickets.route,
      Extension.onRequest(Get, ({ taskId }) => using(taskId, ({ read }) => read)),
      Extension.onRequest(Update, ({ inputResponses, taskId }) =>
        using(taskId, ({ update }) => Effect.as(update?.(inputResponses) ?? Effect.void, {}))
      ),
      Extension.onRequest(Cancel, ({ taskId }) => using(taskId, ({ cancel }) => Effect.as(cancel, {})))
    ]

    const follow = Effect.fnUntraced(function* (filter: Wire.JsonObject) {
      const call = yield* Call
      const { taskIds = [] } = yield* Effect.mapError(Filter.decode(filter), invalid)
      if (taskIds.length > maxFollowed) return yield* invalid(`a subscriber follows at most ${maxFollowed} tasks`)
      const found = yield* Effect.forEach(new Set(taskIds), (id) =>
        Effect.map(findOwn(id), (task) =>
          task?.report ? [{ ...task, id, report: task.report, reported: Deferred.makeUnsafe<void>() }] : []
        )
      )
      const followed = found.flat()
      const listening: Extension.Listening = {
        accepted: { taskIds: followed.map(({ id }) => id) },
        run: (meta) =>
          Effect.forEach(
            followed,
            ({ report, reported }) =>
              Deferred.into(
                report((task) => call.notify(Changed, task, meta)),
                reported
              ),
            { concurrency: "unbounded", discard: true }
          ),
        drain: Effect.forEach(followed, ({ isLocal, reported }) => (isLocal ? Deferred.await(reported) : Effect.void), {
          discard: true
        })
      }
      return listening
    })

    yield* registry.add("extensions", {
      key: name === undefined ? extensionId : `${extensionId}/${name}`,
      id: extensionId,
      settings: {},
      routeOf: (method) => routes.find((route) => route.method.name === method),
      accepts: ({ taskId, ticket }) => isOwn(taskId) || tickets.has(ticket),
      listen: (filter) => {
        const { taskIds } = filter
        const isForOthers = Array.isArray(taskIds) && name !== undefined && !taskIds.some(isOwn)
        return taskIds === undefined || isForOthers ? undefined : follow(filter)
      },
      drain
    })
    return { onAbandon: tickets.onAbandon }
  }
)
