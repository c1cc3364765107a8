/**
 * Custom methods and extensions. A method is declared with Schemas, and is served and called as the built-in ones are.
 */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { onNotification, onRequest } from "../core/Connection.ts"
import type { Registry } from "../core/Registry.ts"
import type { ProtocolError } from "../protocol/Errors.ts"
import type * as Methods from "../protocol/Methods.ts"
import * as Validator from "../schema/Validator.ts"
import type * as Wire from "../protocol/Wire.ts"
import { register, type Registration, serveBare } from "./internal/handler.ts"
import type { Unmapped } from "./internal/handlerTypes.ts"

/** A custom request. Call it with `client.request`. */
export interface Request<Params, Result> extends Methods.Request<Params, Result> {
  /** Serves it for as long as the Layer lives. */
  readonly toLayer: <R = never, E = never>(
    handler: (params: Params) => Effect.Effect<Result, E, R>
  ) => Registration<R | Unmapped<E, ProtocolError>>
}

/** A custom notification. Send it with `client.notify` or `Call.notify`, and hear it on a client with `client.hear`. */
export interface Notification<Params> extends Methods.Notification<Params> {
  /** Hears it on a server for as long as the Layer lives. */
  readonly toLayer: <R = never>(
    handler: (params: Params) => Effect.Effect<void, never, R>
  ) => Layer.Layer<never, never, Registry | R>
}

/** Unknown keys are ignored, as in the built-in methods. `_meta` is named so that a struct without fields still admits it. */
const shapeOf = <F extends Validator.Fields>(
  fields: F,
  options?: Validator.Options
): Validator.Validator<Schema.Struct.Type<F>> =>
  Validator.effect(Schema.Struct({ _meta: Schema.optionalKey(Schema.Unknown), ...fields }) as never, "ignore", options)

/**
 * Declares a request. Give it a prefix of your own.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Method } from "mcp-effect"
 *
 * const Count = Method.request("acme/count", { params: { text: Schema.String }, result: { length: Schema.Int } })
 * const count = Count.toLayer(({ text }) => Effect.succeed({ length: text.length }))
 * ```
 */
export const request = <const Params extends Validator.Fields, const Result extends Validator.Fields>(
  name: string,
  options: {
    readonly params: Params
    readonly result: Result
    /** The OAuth scopes that a caller needs. */
    readonly scopes?: ReadonlyArray<string> | undefined
  }
): Request<Schema.Struct.Type<Params>, Schema.Struct.Type<Result>> => {
  const method = { name, params: shapeOf(options.params), result: shapeOf(options.result, { withholds: "secrets" }) }
  return {
    ...method,
    toLayer: (handler) =>
      register("methods", (provide) =>
        Effect.succeed({
          key: name,
          scopes: options.scopes,
          route: onRequest(method, (params) => serveBare(provide, () => handler(params)))
        })
      )
  }
}

/**
 * Declares a notification.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Method } from "mcp-effect"
 *
 * const Opened = Method.notification("acme/opened", { params: { path: Schema.String } })
 * const opened = Opened.toLayer(({ path }) => Effect.log(path))
 * ```
 */
export const notification = <const Params extends Validator.Fields>(
  name: string,
  options: { readonly params: Params }
): Notification<Schema.Struct.Type<Params>> => {
  const method = { name, params: shapeOf(options.params) }
  return {
    ...method,
    toLayer: (handler) =>
      register("methods", (provide) =>
        Effect.succeed({
          key: name,
          route: onNotification(method, (params) => provide(() => handler(params)) as Effect.Effect<void>)
        })
      )
  }
}

/**
 * Declares an extension in the server's capabilities, for as long as the Layer lives.
 *
 * @example
 * ```ts
 * import { Method } from "mcp-effect"
 *
 * const declared = Method.extension("com.acme/count", { version: 1 })
 * ```
 */
export const extension = (id: string, settings: Wire.JsonObject = {}): Layer.Layer<never, never, Registry> =>
  register("extensions", () => Effect.succeed({ key: id, settings }))
