/**
 * `Effect.fn` captures a stack on each call, to show who called it. For a handler that is always the same line of
 * ours, and it costs a tenth of a small request. Where the handler was defined still shows in every trace.
 */
import * as Effect from "effect/Effect"

/** Every function that `Effect.fn` makes has this source. It only builds an Effect, and runs no part of the body. */
const traced = String(Effect.fn(function* () {}))

/** The same function, which does not record its caller. Any other is left alone, as it may make errors of its own. */
export const withoutCallSite = <Args extends Array<unknown>, A>(f: (...args: Args) => A): ((...args: Args) => A) => {
  if (String(f) !== traced) return f
  return (...args) => {
    const limit = Error.stackTraceLimit
    Reflect.set(Error, "stackTraceLimit", 0)
    try {
      return f(...args)
    } finally {
      Reflect.set(Error, "stackTraceLimit", limit)
    }
  }
}
