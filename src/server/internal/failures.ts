/**
 * A failure on its way out through middleware. An entry gives an `isError` result, but middleware must see a failure,
 * or a transaction would commit. These turn the one into the other and back, losing nothing.
 */
import * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { withoutStacks } from "../../internal/callSite.ts"
import * as Content from "../../protocol/Content.ts"
import { ProtocolError, ToolError } from "../../protocol/Errors.ts"
import type * as Wire from "../../protocol/Wire.ts"

/**
 * An error that no definition declares, on its way to `Middleware.catchError`. Among a Layer's requirements it says
 * that there is no such middleware yet, so the server does not compile.
 */
export class Undeclared<out E = unknown> extends Data.TaggedError("Undeclared")<{
  readonly message: string
  readonly cause: E
}> {}

/** Handles a plain failure. A refusal, a defect and an interruption pass on as they are. */
export const onOwnError =
  <A, R>(handle: (error: unknown) => Effect.Effect<A, unknown, R>) =>
  (cause: Cause.Cause<unknown>): Effect.Effect<A, ProtocolError, R> => {
    const error = Cause.squash(cause)
    const passes =
      Cause.hasDies(cause) || !Cause.hasFails(cause) || error instanceof ProtocolError || error instanceof Undeclared
    // The engine answers an `Undeclared` that reaches it as it does a defect.
    return (passes ? Effect.failCause(cause) : handle(error)) as Effect.Effect<A, ProtocolError, R>
  }

/** An `isError` result that remembers its error. A copy of it is a plain result. */
class ErrorResult implements Wire.CallToolResult {
  readonly content: ReadonlyArray<Wire.Content>
  readonly isError = true
  readonly _meta: Wire.JsonObject | undefined
  readonly #error: ToolError

  constructor(error: ToolError, _meta: Wire.JsonObject | undefined) {
    const { content = [], message } = error
    this.content = content.some(({ type }) => type === "text") ? content : [Content.text(message), ...content]
    this._meta = _meta
    this.#error = error
  }

  static errorOf(result: Wire.CallToolResult): ToolError {
    return #error in result
      ? result.#error
      : toolError({ message: Content.textOf(result.content), content: result.content })
  }
}

const results = new WeakMap<ToolError, Wire.CallToolResult>()

/** An error that only carries a failure through middleware. */
export const toolError: (fields: ConstructorParameters<typeof ToolError>[0]) => ToolError = withoutStacks(
  (fields) => new ToolError(fields)
)

/** The `isError` result for this error. */
export const toResult = (error: ToolError, _meta?: Wire.JsonObject): Wire.CallToolResult =>
  results.get(error) ?? new ErrorResult(error, _meta)

/** Fails if the result is an `isError` one. */
export const failIfError = (result: Wire.CallToolResult): Effect.Effect<Wire.CallToolResult, ToolError> => {
  if (!result.isError) return Effect.succeed(result)
  const error = ErrorResult.errorOf(result)
  results.set(error, result)
  return Effect.fail(error)
}

/** Answers a `ToolError` where there is no `isError`. */
export const toProtocolError = ({ message }: ToolError): Effect.Effect<never, ProtocolError> =>
  Effect.fail(ProtocolError.of("InternalError", message))
