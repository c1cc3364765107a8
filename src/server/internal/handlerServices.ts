/**
 * Which services a handler or a middleware sees. For each key, the first of these wins:
 *
 * 1. what was set for this request: by the innermost middleware, or else by the transport, such as an HTTP router;
 * 2. what its Layer was built with, where the nearest `Layer.provide` wins as usual;
 * 3. what the middleware around it, and then the server, were built with.
 *
 * An entry that is registered during one request carries nothing of that request into others.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import { Call } from "../../core/Call.ts"
import { memoise } from "../../internal/memo.ts"
import { Input } from "../Input.ts"
import { Phases } from "./rounds.ts"

type Services = Context.Context<never>

/** What tells a request's own services from the rest. */
export interface Ambient {
  /** The services from Layers alone. Wherever the context differs from these, the request has set the key. */
  readonly built: Services
  /** The context in which the running handler or middleware began. */
  readonly entered: Services
}

export const Ambient: Context.Reference<Ambient> = Context.Reference("mcp-effect/Ambient", {
  defaultValue: () => ({ built: Context.empty(), entered: Context.empty() })
})

/** Runs a body with the captured services, and a Scope that closes when it ends. */
export type Provide = <A, E>(body: (services: Services) => Effect.Effect<A, E, unknown>) => Effect.Effect<A, E, Call>

const withoutPerCall = Context.omit(Ambient, Call, Input, Phases, Scope.Scope, Tracer.ParentSpan)

/** Stands in `built` for a service that middleware sets. No value equals it, so the request's always wins. */
const setByRequest = Symbol()

/** The services at hand, with those that came from the current request taken back. */
const layerServices = (context: Services): ReadonlyArray<readonly [string, unknown]> => {
  const { built, entered } = Context.get(context, Ambient)
  return [...withoutPerCall(context).mapUnsafe].flatMap(([key, service]) => {
    const own = entered.mapUnsafe.get(key) === service ? (built.mapUnsafe.get(key) ?? setByRequest) : service
    return own === setByRequest ? [] : [[key, own] as const]
  })
}

/**
 * Captures the services at hand. The types of `toLayer` and `Middleware` have ensured that they suffice.
 * `sets` is the key that a middleware will set for each request.
 */
export const capture = (sets?: string): Effect.Effect<Provide> =>
  Effect.map(Effect.context(), (context) => {
    const own = layerServices(context)
    // Worked out once, so that a request touches only the keys that differ and copies no context.
    const planFor = memoise(({ mapUnsafe: outer }: Services) => {
      const changes = own.filter(([key, service]) => outer.get(key) !== service && outer.get(key) !== setByRequest)
      return {
        built: Context.makeUnsafe(new Map([...outer, ...changes, ...(sets ? [[sets, setByRequest] as const] : [])])),
        changes: changes.map(([key, service]) => ({ key: Context.Service(key), service, usual: outer.get(key) }))
      }
    })
    const enter = (entered: Services): Services => {
      const { built, changes } = planFor(Context.get(entered, Ambient).built)
      let next = Context.add(entered, Ambient, { built, entered })
      for (const { key, service, usual } of changes) {
        if (Context.getOrUndefined(entered, key) === usual) next = Context.add(next, key, service)
      }
      return next
    }
    // `updateContext` around `scoped` would do the same, in twice the steps.
    return (body) =>
      Effect.withFiber((fiber) => {
        const entered = fiber.context
        const scope = Scope.makeUnsafe()
        const services = Context.add(enter(entered), Scope.Scope, scope)
        const within = Effect.suspend(() => (fiber.setContext(services), body(services)))
        return Effect.onExitPrimitive(within, (exit) => {
          fiber.setContext(entered)
          const finalizers = Scope.closeUnsafe(scope, exit)
          return finalizers && Effect.setContext(finalizers, services)
        })
      }) as Effect.Effect<never>
  })
