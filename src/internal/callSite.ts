/**
 * Capturing a stack costs a tenth or more of a small request. These leave it out where it would show only our own code.
 */
import * as Effect from "effect/Effect"

/** The same function, in which errors get no stack. */
export const withoutStacks =
  <Args extends Array<unknown>, A>(f: (...args: Args) => A): ((...args: Args) => A) =>
  (...args) => {
    const limit = Error.stackTraceLimit
    Reflect.set(Error, "stackTraceLimit", 0)
    try {
      return f(...args)
    } finally {
      Reflect.set(Error, "stackTraceLimit", limit)
    }
  }

/** Every function that `Effect.fn` makes has this source. It only builds an Effect, and runs no part of the body. */
const traced = String(Effect.fn(function* () {}))

/**
 * `Effect.fn` records who calls it, which for a handler is always the same line of ours. Where it was defined still
 * shows in every trace. Any other function is left alone, as it may make errors of its own.
 */
export const withoutCallSite = <Args extends Array<unknown>, A>(f: (...args: Args) => A): ((...args: Args) => A) => {
  if (String(f) !== traced) return f
  const build = withoutStacks(f)
  return (...args) => {
    try {
      return build(...args)
    } catch {
      // A function that it pipes through has thrown, without a stack. Building the Effect again gives one.
      return f(...args)
    }
  }
}
