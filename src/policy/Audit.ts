/**
 * One record for each request, with its true outcome: refusals, lists and unknown names included.
 * A call that is answered with a question or a task is recorded then too, since its end may never come, or come to
 * another process.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Tracer from "effect/Tracer"
import * as Hooks from "../core/Hooks.ts"
import * as Recordable from "../extension/internal/recordable.ts"
import { Registry } from "../core/Registry.ts"
import type { Identity } from "../core/Transport.ts"
import * as Content from "../protocol/Content.ts"
import { brief } from "../protocol/Errors.ts"
import type * as Wire from "../protocol/Wire.ts"

/** What happened to one request. */
export interface Entry {
  readonly method: string
  /** The name or URI that it was about, as the caller wrote it, up to 2,048 characters. */
  readonly target: string | undefined
  /** Who the transport verified. */
  readonly identity: Identity | undefined
  /** As they came, but that secret arguments, `requestState` and `inputResponses` are `"<redacted>"`. */
  readonly params: Wire.JsonObject
  /**
   * `failed` is an `isError` result or an internal error. `refused` is any other JSON-RPC error. Two are not the end:
   * after `asked` comes the caller's next round, if it answers, and after `started` the outcome of the task.
   */
  readonly outcome: "succeeded" | "failed" | "refused" | "cancelled" | "asked" | "started"
  /** What the caller was told of a failure or a refusal, up to where that quotes a secret argument. */
  readonly message: string | undefined
}

const judge = (outcome: Hooks.Outcome): Pick<Entry, "outcome" | "message"> => {
  if (outcome._tag === "Cancelled") return { outcome: "cancelled", message: undefined }
  if (outcome._tag === "Interim") {
    return { outcome: outcome.result.resultType === "input_required" ? "asked" : "started", message: undefined }
  }
  if (outcome._tag === "Error") {
    const { _tag, message } = outcome.error.reason
    return { outcome: _tag === "InternalError" ? "failed" : "refused", message }
  }
  const { content = [], isError } = outcome.result as Partial<Wire.CallToolResult>
  return isError
    ? { outcome: "failed", message: Content.textOf(content) }
    : { outcome: "succeeded", message: undefined }
}

const entryOf = (request: Hooks.Received, ended: Hooks.Outcome, registry: Registry["Service"] | undefined): Entry => {
  const { call, identity, method } = request
  const recordable = Recordable.byRegistry(request, registry, call)
  const { params } = recordable
  const about = (method.startsWith("resources/") ? [params.uri] : [params.name, params.uri]).find(Predicate.isString)
  const { message, outcome } = judge(ended)
  const target = about && brief(about, 2048)
  return { method, target, identity, params, outcome, message: message && Recordable.upToSecret(message, recordable) }
}

/** A record belongs to its request's span, and not to the one in which the Layer was built. */
const withoutSpan = Context.omit(Tracer.ParentSpan)

/** How long a shutdown waits for the records that are being written. */
const grace = "5 seconds"

let layers = 0

/**
 * Records each request of the servers that it is provided to. If `record` fails, that is logged.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Audit } from "mcp-effect/policy"
 *
 * const Audited = Audit.layer(({ identity, method, outcome, target }) => Effect.log(identity?.subject, method, target, outcome))
 * ```
 */
export const layer = <R = never>(
  record: (entry: Entry) => Effect.Effect<unknown, unknown, R>
): Layer.Layer<never, never, R> =>
  Hooks.layer(
    `audit ${layers++}`,
    Effect.gen(function* () {
      const services = withoutSpan(yield* Effect.context<R>()) as Context.Context<R>
      const writing = new Set<Fiber.Fiber<void>>()
      yield* Effect.addFinalizer(() => Effect.timeoutOption(Effect.interruptible(Fiber.awaitAll([...writing])), grace))
      const onOutcome: Hooks.Hooks["onOutcome"] = (request, outcome) => {
        if (request.connection.side === "client") return Effect.void
        return Effect.flatMap(Effect.serviceOption(Registry), (registry) =>
          Effect.updateContext(
            Effect.suspend(() => record(entryOf(request, outcome, Option.getOrUndefined(registry)))),
            (own: Context.Context<never>) => Context.merge(own, services)
          )
        ).pipe(
          Effect.ignoreCause({ log: "Error", message: `The audit record of ${brief(request.method)} was not written` }),
          // The engine's own fibers end with the server.
          Effect.forkDetach({ startImmediately: true }),
          Effect.map((fiber) => {
            writing.add(fiber)
            fiber.addObserver(() => writing.delete(fiber))
          })
        )
      }
      return { forServer: true, onOutcome }
    })
  ) as Layer.Layer<never, never, R>
