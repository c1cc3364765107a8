/**
 * Middleware: a function from a Layer of features to the same features, wrapped. It applies to whatever that Layer
 * registers, then or later, and the last one applied runs first.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { Call } from "../core/Call.ts"
import type { Caller } from "../core/Connection.ts"
import { type Entries, type Entry, type Kind, Registry, type Work } from "../core/Registry.ts"
import type { ProtocolError } from "../protocol/Errors.ts"
import type * as Wire from "../protocol/Wire.ts"
import { capture, PerCall, type Provide } from "./Handler.ts"

/** Wraps features. It needs the services `Needs`, and gives their handlers `Provides`. */
export type Middleware<Needs = never, Provides = never> = <A, E, R>(
  features: Layer.Layer<A, E, R>
) => Layer.Layer<A, E, Registry | Exclude<R, Provides> | Exclude<Needs, Call | Scope.Scope>>

/** What a request is about. */
export interface Target {
  readonly kind: Kind
  /** The name of a tool, prompt or method, or the URI or template of a resource. */
  readonly key: string
}

type Around = NonNullable<Entry["around"]>

/** Middleware is a Registry that changes each entry on its way to the real one. */
const decorate =
  (
    change: (entry: Entry, target: Target, provide: Provide) => Partial<Entry>,
    perCall: ReadonlyArray<Context.Key<unknown, unknown>> = []
  ) =>
  <A, E, R>(features: Layer.Layer<A, E, R>): never =>
    Layer.provide(
      features,
      Layer.effectContext(
        Effect.gen(function* () {
          const [registry, provide, outer] = [yield* Registry, yield* capture, yield* PerCall]
          const add = <K extends Kind>(kind: K, entry: Entries[K]): Effect.Effect<void, never, Scope.Scope> =>
            "route" in entry && entry.route._tag === "Notification"
              ? Effect.die(
                  new TypeError(`Middleware cannot guard the notification ${entry.key}, which has no caller to refuse`)
                )
              : registry.add(kind, { ...entry, ...change(entry, { kind, key: entry.key }, provide) })
          return Context.add(Context.make(Registry, { ...registry, add }), PerCall, [...outer, ...perCall])
        })
      )
    ) as never

const outside = ({ around: inner }: Entry, outer: Around): Partial<Entry> => ({
  around: (work) => outer(inner ? Effect.suspend(() => inner(work)) : work)
})

/**
 * Wraps every call, read, prompt, completion and subscription. Fail with a `ProtocolError` to refuse it.
 * Once a tool's body has started, such a failure reaches the client as `isError` instead.
 */
export const wrap = <R = never>(
  around: <A>(next: Work<A>, target: Target) => Effect.Effect<A, ProtocolError, R | Call>
): Middleware<R> => decorate((entry, target, provide) => outside(entry, (next) => provide(around(next, target))))

/** Wraps tool calls alone, and so can read their arguments and change their result. */
export const tools = <R = never>(
  around: (
    next: Work<Wire.CallToolResult>,
    params: Wire.CallParams
  ) => Effect.Effect<Wire.CallToolResult, ProtocolError, R>
): Middleware<R> =>
  decorate((entry, { kind }, provide) => {
    const typed = (next: Work<Wire.CallToolResult>): Work<Wire.CallToolResult> =>
      Call.use(({ params }) => provide(around(next, { ...params, name: entry.key })))
    return kind === "tools" ? outside(entry, typed as Around) : {}
  })

/** Makes a service anew for each request, such as the user behind a token, and gives it to the handlers. */
export const provide = <I, S, R = never>(
  service: Context.Key<I, S>,
  make: Effect.Effect<NoInfer<S>, ProtocolError, R>
): Middleware<R, I> =>
  decorate(
    (entry, _target, withServices) =>
      outside(entry, (next) => withServices(Effect.provideServiceEffect(next, service, make))),
    [service]
  )

/** Hides the features from callers who fail the test. For them the features are neither listed nor found. */
export const visibleWhen = (test: (caller: Caller, target: Target) => boolean): Middleware =>
  decorate(({ visible }, target) => ({ visible: (caller) => test(caller, target) && (visible?.(caller) ?? true) }))
