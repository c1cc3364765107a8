/**
 * One request or notification, on either side of it: one span and one duration, both ended exactly once.
 */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Tracer from "effect/Tracer"
import { Call } from "../../core/Call.ts"
import * as Recordable from "../../extension/internal/recordable.ts"
import { Registry } from "../../core/Registry.ts"
import * as Content from "../../protocol/Content.ts"
import * as Methods from "../../protocol/Methods.ts"
import type * as Wire from "../../protocol/Wire.ts"
import * as Conventions from "./conventions.ts"
import type { Recorder } from "./durations.ts"
import * as Propagation from "./propagation.ts"

export interface Settings {
  readonly content: boolean
  readonly record: Recorder
}

/** An operation that is under way. */
export interface Operation {
  readonly span: Tracer.Span
  readonly identify: (id: Wire.RequestId) => void
  /** Ends it well and early, for an interim result. What follows, such as the next round, is a child of its span. */
  readonly answered: () => void
}

class McpError extends Data.TaggedError("McpError")<{ readonly message: string }> {}

const annotate = (span: Tracer.Span, attributes: Conventions.Attributes): void => {
  for (const name in attributes) if (attributes[name] !== undefined) span.attribute(name, attributes[name])
}

/** Tracers take a span's status from its Exit. A result is kept out of it. */
const toExit = (
  { cause, code, result, summary, type }: Conventions.Outcome,
  content: boolean
): Exit.Exit<void, unknown> => {
  if (type === undefined) return cause && code === undefined ? Exit.failCause(cause) : Exit.void
  if (summary !== undefined && !content) return Exit.fail(new McpError({ message: summary }))
  if (cause) return Exit.failCause(cause)
  return Exit.fail(new McpError({ message: Content.textOf((result as Wire.CallToolResult).content) }))
}

const recordable = (message: Conventions.Message, context: Context.Context<never>): Recordable.Recordable =>
  // A server sends this notification, about one of its own resources.
  message.kind === "client" && message.method !== Methods.ResourceUpdated.name
    ? Recordable.bySchema(message, message.inputSchema?.())
    : Recordable.byRegistry(message, Context.getOrUndefined(context, Registry), Context.getOrUndefined(context, Call))

/** Starts the span. `end` does nothing after the first time. */
const begin = (
  { content, record }: Settings,
  message: Conventions.Message
): Effect.Effect<Operation & { readonly end: (outcome: Conventions.Outcome) => void }> =>
  Effect.withFiber((fiber) => {
    const { kind, params } = message
    const parent = kind === "server" ? Propagation.extract(params) : undefined
    // Without `content`, a URI is all that is recorded of the params.
    const kept = content || "uri" in params ? recordable(message, fiber.context) : undefined
    const shown = kept ? { ...message, params: kept.params } : message
    const clock = fiber.getRef(Clock.Clock)
    const began = clock.monotonicTimeNanosUnsafe()
    return Effect.map(Effect.makeSpan(Conventions.spanName(message), { kind, parent }), (span) => {
      annotate(span, Conventions.common(message))
      annotate(span, Conventions.particular(shown))
      let isOver = false
      const end = (outcome: Conventions.Outcome): void => {
        if (isOver) return
        isOver = true
        const attributes = Conventions.common(message, outcome)
        if (outcome.type ?? outcome.code) annotate(span, attributes)
        if (content) annotate(span, Conventions.content(shown, outcome))
        span.end(clock.currentTimeNanosUnsafe(), toExit(outcome, content && kept?.secrets.length === 0))
        record(`mcp.${kind}.operation.duration`, clock.monotonicTimeNanosUnsafe() - began, attributes, fiber.context)
      }
      return { span, end, identify: (id) => annotate(span, Conventions.requestId(id)), answered: () => end({}) }
    })
  })

export const observe = <A, E, R>(
  settings: Settings,
  message: Conventions.Message,
  run: (operation: Operation) => Effect.Effect<A, E, R>,
  answering?: () => Conventions.Answering
): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(
    begin(settings, message),
    (operation) => Effect.withParentSpan(run(operation), operation.span, { captureStackTrace: false }),
    ({ end }, exit) => Effect.sync(() => end(Conventions.outcomeOf(message, exit, answering?.())))
  )
