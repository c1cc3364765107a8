/**
 * Notices router middleware that guards some of an app's routes and would not guard the tools derived from them.
 * A router does not tell which route has which middleware, so all that the app has built counts.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as HttpMiddleware from "effect/http/HttpMiddleware"
import { HttpRouter } from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"

/** Effect has no public way to list the Layers that have been built. */
interface MemoMap {
  readonly parent: MemoMap | undefined
  readonly map: ReadonlyMap<unknown, { readonly deferred: { readonly effect?: unknown } }>
}

const builtIn = (memoMap: MemoMap | undefined): ReadonlyArray<Context.Context<never>> =>
  memoMap === undefined
    ? []
    : [...memoMap.map.values()]
        .flatMap(({ deferred: { effect } }) => (Exit.isExit(effect) && Exit.isSuccess(effect) ? [effect.value] : []))
        .filter(Context.isContext)
        .concat(builtIn(memoMap.parent))

/** Each key holds one middleware's function, and those that it was combined with. */
const middlewareIn = ({ mapUnsafe }: Context.Context<never>): ReadonlyArray<unknown> =>
  [...mapUnsafe].flatMap(([key, stack]) => (key.startsWith("effect/http/HttpRouter/Middleware-") ? stack : []))

/** These guard nothing. The last is `HttpRouter.disableLogger`. */
const observers = [HttpMiddleware.logger, HttpMiddleware.tracer, HttpMiddleware.withLoggerDisabled]

/** Stops the app's router from starting if it has middleware that is not in `guarded`. */
export const ensureNoneMissed = (guarded: Context.Context<never>, problem: string): Effect.Effect<void> =>
  Effect.contextWith((context: Context.Context<never>) => {
    const memoMap: unknown = Context.getOrUndefined(context, Layer.CurrentMemoMap)
    const given = [...middlewareIn(guarded), ...observers]
    const isMissed = (middleware: unknown): boolean => !given.includes(middleware)
    // A router applies its global middleware when all its routes have been built, and before it serves.
    const check = <A>(app: A): A => {
      if (
        !builtIn(memoMap as MemoMap | undefined)
          .flatMap(middlewareIn)
          .some(isMissed)
      )
        return app
      throw new TypeError(`${problem} If it is meant only for other routes, pass \`ignoreOtherMiddleware: true\`.`)
    }
    return Context.getOrUndefined(context, HttpRouter)?.addGlobalMiddleware(check) ?? Effect.void
  })
