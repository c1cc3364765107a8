/**
 * What tools, resources and prompts have in common: a handler runs with the services that its Layer was built with,
 * in a Scope of its own, and after any questions that it has for the client.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import { Call } from "../../core/Call.ts"
import { type Entries, type Kind, Registry, type Work } from "../../core/Registry.ts"
import type { Control } from "../../core/Connection.ts"
import { withoutCallSite } from "../../internal/callSite.ts"
import { memoise } from "../../internal/memo.ts"
import * as Definition from "../../definition/Definition.ts"
import { ProtocolError } from "../../protocol/Errors.ts"
import type * as Wire from "../../protocol/Wire.ts"
import { listOf, propertiesOf } from "../../schema/JsonSchema.ts"
import { onOwnError, Undeclared } from "./failures.ts"
import type { Completers, Handler, Registration } from "./handlerTypes.ts"
import { Phases, untilAnswered } from "./rounds.ts"
import { capture, type Provide } from "./handlerServices.ts"

export type { Registration }

/** A handler, once its types have been checked. */
export type Any = Handler<unknown, unknown, unknown, unknown, never, unknown>

/**
 * The Layer that adds an entry for as long as it lives. It is memoised for each Registry, not once for all, so that
 * a use behind middleware is never taken for a use without.
 */
export const register = <K extends Kind>(
  kind: K,
  make: (provide: Provide) => Effect.Effect<Entries[K]>
): Layer.Layer<never, never, Registry> => {
  const entry = Effect.flatMap(capture(), make)
  const layerFor = memoise((registry: Registry["Service"]) =>
    Layer.effectDiscard(Effect.flatMap(entry, (made) => registry.add(kind, made)))
  )
  return Layer.fromBuild((memoMap, scope) =>
    Registry.use((registry) => Layer.buildWithMemoMap(layerFor(registry), memoMap, scope))
  )
}

/** How one kind of feature reports what went wrong. */
export interface Failures<Result> {
  readonly badInput: (explanation: string) => Work<Result>
  /** An error that this kind's handlers may always fail with. Gives nothing for any other. */
  readonly builtIn?: (error: unknown) => Work<Result> | undefined
  readonly declared: (message: string, data: Wire.JsonObject, cause: unknown) => Work<Result>
}

/** Resources and prompts have no `isError`, so all their failures are JSON-RPC errors. */
export const asProtocolErrors = (subject: string): Failures<never> => ({
  badInput: (explanation) =>
    Effect.fail(ProtocolError.of("InvalidParams", `Invalid arguments for ${subject}: ${explanation}`)),
  declared: (message, data) => Effect.fail(ProtocolError.of("InternalError", message, data))
})

/** Decodes the input, asks, runs, and writes the outcome. Whatever is not foreseen here stays a defect. */
export const serve = <T extends Definition.Types, Result>(
  { failure, input, key, output }: Definition.Definition<T, Result>,
  handler: Handler<T["input"], T["returned"], unknown, unknown, never, unknown>,
  failures: Failures<Result>,
  provide: Provide
): ((json: unknown, subject: string) => Work<Result>) => {
  const brokeResult = (explanation: string): Effect.Effect<never> =>
    Effect.die(new TypeError(`The result of ${key} breaks its schema: ${explanation}`))

  type Running = Effect.Effect<T["returned"], unknown, unknown>
  const begin = (services: Context.Context<never>, body: () => Running): Running => {
    const call = Context.getUnsafe(services, Call) as Control
    return Effect.flatMapEager(Context.get(services, Phases).begin, () => call.start(body))
  }

  const direct = typeof handler === "function" ? withoutCallSite(handler) : undefined
  const run = (value: T["input"], services: Context.Context<never>): Running =>
    typeof handler === "function"
      ? begin(services, () => direct!(value))
      : Effect.flatMap(
          untilAnswered((round) => handler.ask(value, round)),
          ({ answer, round }) => begin(services, () => handler.run(value, answer, round))
        )

  const onFailure = onOwnError(
    (cause): Effect.Effect<Result, unknown, Call> =>
      failures.builtIn?.(cause) ??
      Effect.matchEffect(Definition.writeFailure(failure, cause), {
        onSuccess: ({ data, message }) => failures.declared(message, data, cause),
        onFailure: (why) => new Undeclared({ message: `The failure of ${key} breaks its schema: ${why}`, cause })
      })
  )

  return (json, subject) => {
    const onSuccess = (value: T["returned"]): Work<Result> =>
      Effect.catchEager(output.write(value, subject), brokeResult)
    const onDecoded = (value: T["input"]): Work<Result> =>
      Effect.matchCauseEffect(
        provide((services) => run(value, services)),
        { onSuccess, onFailure }
      )
    const decoded = input.decode(json)
    return Exit.isExit(decoded) && decoded._tag === "Success"
      ? onDecoded(decoded.value)
      : Effect.matchEffect(decoded, { onSuccess: onDecoded, onFailure: failures.badInput })
  }
}

const undeclared = onOwnError(
  (cause) => new Undeclared({ message: "A handler failed with an error that nothing maps", cause })
)

/** Runs a handler that declares no failure: a method's, or one among `toLayer`'s options. */
export const serveBare = <A>(provide: Provide, effect: () => Effect.Effect<A, unknown, unknown>): Work<A> =>
  Effect.catchCause(
    provide(() => effect()),
    undeclared
  )

/** The most suggestions that MCP allows in one answer. */
const maxSuggestions = 100

const literalsOf = (schema: Wire.JsonObject): ReadonlyArray<string> =>
  [schema.enum, schema.const, ...listOf(schema.anyOf).map(literalsOf)].flat().filter(Predicate.isString)

/** An entry's `complete`. An argument without a completer suggests the literals of its schema. */
export const completing = (
  { input, key }: Pick<Definition.Definition<Definition.Types, unknown>, "input" | "key">,
  completers: Completers<string> = {},
  provide: Provide
): ((params: Wire.CompleteParams) => Work<Wire.Completion>) => {
  const schemaOf = (name: string): Wire.JsonObject | undefined => propertiesOf(input.jsonSchema())[name]
  const stranger = Object.keys(completers).find((name) => schemaOf(name) === undefined)
  if (stranger) throw new TypeError(`${key} has a completer for ${stranger}, but no such argument`)
  return ({ argument: { name, value }, context }) => {
    const completer = Object.hasOwn(completers, name) ? completers[name] : undefined
    const isMeant = (literal: string): boolean => literal.toLowerCase().startsWith(value.toLowerCase())
    const suggest = completer
      ? serveBare(provide, () => completer(value, context?.arguments ?? {}))
      : Effect.succeed(literalsOf(schemaOf(name) ?? {}).filter(isMeant))
    return Effect.map(suggest, (values) => ({
      values: values.slice(0, maxSuggestions),
      total: values.length,
      hasMore: values.length > maxSuggestions
    }))
  }
}
