/**
 * Tools. One definition serves the server, through `toLayer`, and the client, through `client.call`.
 * A handler can fail only with the tool's declared failure or a `ToolError`, and both become `isError` results.
 * So a JSON-RPC error in answer to a call always means that the body never started.
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Sink from "effect/Sink"
import type * as Stream from "effect/Stream"
import { Call } from "../core/Call.ts"
import * as McpHeaders from "../protocol/McpHeaders.ts"
import { once } from "../internal/memo.ts"
import type * as Content from "../protocol/Content.ts"
import * as Definition from "../definition/Definition.ts"
import { ProtocolError, ToolError } from "../protocol/Errors.ts"
import * as Validator from "../schema/Validator.ts"
import type * as Wire from "../protocol/Wire.ts"
import { toolError, toResult } from "./internal/failures.ts"
import * as Handler from "./internal/handler.ts"
import { lazyListing } from "./internal/lazyListing.ts"
import type { ToLayer } from "./internal/handlerTypes.ts"

/** What describes a tool. */
export interface Options<Input, Success, Failure> extends Wire.Described, Wire.WithMeta {
  /** Struct fields, an Effect Schema, a Standard Schema such as Zod's, or a JSON Schema. The default is no arguments. */
  readonly input?: Input
  /** What the handler returns. A string travels as text, anything else as structured content too. The default is content blocks. */
  readonly success?: Success
  /** What the handler may fail with: a Schema, or a list of them. A typed client gets it back as the same error. */
  readonly failure?: Failure
  readonly annotations?: Wire.ToolAnnotations | undefined
  /**
   * Whether `null` for an optional argument that does not allow it is taken as left out, rather than refused.
   * The default is true for a tool that is marked read-only, and false for any other.
   */
  readonly nullMeansAbsent?: boolean | undefined
  /** The OAuth scopes that a caller needs. */
  readonly scopes?: ReadonlyArray<string> | undefined
}

/** A tool's definition. */
export interface Tool<T extends Definition.Types> extends Definition.Tool<T> {
  /** What it was made from, for adapters that need the schemas themselves. */
  readonly options: Options<Validator.Source, Validator.Plain | undefined, Validator.Plain | undefined>
  /** How it is listed. */
  readonly listing: () => Wire.Tool
  /** Serves the tool for as long as the Layer lives. */
  readonly toLayer: ToLayer<T["input"], T["returned"] | Result<T["returned"]>, T["failure"] | ToolError, never>
}

/** The type of a tool that has a success schema, for writing on an export. */
export type Of<Input, Success, Failure = never> = Tool<Definition.Plain<Input, Success, Failure>>

/** A value with a summary, an image or `_meta`, as `Tool.result` makes it. */
export type Result<A> = Definition.Rich<A>

/**
 * What a handler returns to show the model something other than its value, or to add `_meta`.
 * A typed client still gets the value, on every revision.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Tool } from "mcp-effect"
 *
 * const sales = Tool.make("sales", { success: Schema.Struct({ byDay: Schema.Array(Schema.Int) }) }).toLayer(() =>
 *   Effect.succeed(Tool.result({ byDay: [3, 5, 8] }, { content: "Sales rose each day." }))
 * )
 * ```
 */
export const result = <const A>(value: A, extras: Definition.Extras): Result<A> => new Definition.Rich(value, extras)

const failuresOf = (name: string): Handler.Failures<Wire.CallToolResult> => ({
  badInput: (explanation) =>
    Call.use(({ revision }) => {
      const message = `Invalid arguments for ${name}: ${explanation}`
      return revision.badArguments === "result"
        ? Effect.succeed(toResult(toolError({ message })))
        : Effect.fail(ProtocolError.of("InvalidParams", message))
    }),
  builtIn: (error) => (error instanceof ToolError ? Effect.succeed(toResult(error)) : undefined),
  declared: (message, data, cause) => Effect.succeed(toResult(toolError({ message, cause }), data))
})

/**
 * Defines a tool.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Tool } from "mcp-effect"
 *
 * const Greet = Tool.make("greet", { input: { name: Schema.String }, success: Schema.String })
 * const greet = Greet.toLayer(({ name }) => Effect.succeed(`Hello, ${name}`))
 * ```
 */
export const make = <
  const Input extends Validator.Source = {},
  Success extends Validator.Plain | undefined = undefined,
  Failure extends Definition.Failures = undefined
>(
  name: string,
  options: Options<Input, Success, Failure> = {}
): Tool<{
  given: Validator.Given<Input>
  input: Validator.Decoded<Input>
  returned: Success extends Validator.Plain ? Success["Type"] : Content.Blocks | void
  received: Success extends Validator.Plain ? Success["Type"] : ReadonlyArray<Wire.Content>
  failure: Definition.FailureOf<Failure>
}> => {
  const { failure, input: source, nullMeansAbsent, scopes, success, ...described } = options
  const nulls = (nullMeansAbsent ?? options.annotations?.readOnlyHint) ? "absent" : "refused"
  const input = Validator.object<Validator.Source>(source ?? {}, { nulls })
  const output = (success ? Definition.toolValue(success) : Definition.toolContent) as Definition.ToolOutput<
    unknown,
    unknown
  >
  const definition = {
    _tag: "Tool",
    key: name,
    input,
    output,
    failure: Definition.failureOf(failure)
  } as Definition.Tool<Definition.Types>

  const listing = once((): Wire.Tool => {
    const problem = McpHeaders.problemWith(input.jsonSchema())
    if (problem) throw new TypeError(`Tool ${name}: ${problem}`)
    return { name, ...described, inputSchema: input.jsonSchema(), outputSchema: output.jsonSchema() }
  })

  const toLayer = (handler: Handler.Any): Handler.Registration<never> =>
    Handler.register(
      "tools",
      Effect.fnUntraced(function* (provide) {
        const serve = Handler.serve(definition, handler, failuresOf(name), provide)
        return {
          key: name,
          scopes,
          defersStart: true,
          asks: typeof handler !== "function",
          listing: yield* lazyListing({ name, ...described }, listing, source ?? {}),
          handle: (params: Wire.CallParams) => serve(params.arguments ?? {}, name)
        }
      })
    )

  return {
    ...definition,
    options: { ...options, failure: Definition.failureSchema(failure) },
    listing,
    toLayer
  } as never
}

/** What describes a streaming tool. Without `success` and `fold`, its result is the list of its elements. */
export type StreamOptions<Input, Element extends Validator.Plain, Success, Failure> = Omit<
  Options<Input, Success, Failure>,
  "success"
> & { readonly element: Element } & (
    | { readonly success?: undefined; readonly fold?: undefined }
    | {
        readonly success: Success
        /** Makes the result from the elements. */
        readonly fold: NoInfer<
          Sink.Sink<Success extends Validator.Plain ? Success["Type"] : never, Element["Type"], unknown>
        >
      }
  )

/** A streaming tool's definition. */
export interface Streaming<T extends Definition.Types, Element>
  extends Definition.Streaming<T, Element>, Omit<Tool<T>, "toLayer"> {
  /** Serves the tool for as long as the Layer lives. */
  readonly toLayer: ToLayer<T["input"], Element, T["failure"] | ToolError, never, "stream">
}

/**
 * Defines a tool whose handler returns a Stream. Each element goes out as progress, and their fold is the result.
 * `client.call` gives the result, and `client.callStream` the elements as they come.
 *
 * @example
 * ```ts
 * import { Schema, Sink, Stream } from "effect"
 * import { Tool } from "mcp-effect"
 *
 * const Build = Tool.stream("build", { element: Schema.String, success: Schema.Int, fold: Sink.count })
 * const build = Build.toLayer(() => Stream.make("Compiling", "Linking"))
 * ```
 */
export const stream = <
  Element extends Validator.Plain,
  const Input extends Validator.Source = {},
  Success extends Validator.Plain = Schema.$Array<Element>,
  Failure extends Definition.Failures = undefined
>(
  name: string,
  { element: schema, fold, success, ...options }: StreamOptions<Input, Element, Success, Failure>
): Streaming<
  {
    given: Validator.Given<Input>
    input: Validator.Decoded<Input>
    returned: Success["Type"]
    received: Success["Type"]
    failure: Definition.FailureOf<Failure>
  },
  Element["Type"]
> => {
  const tool = make<Validator.Source, Validator.Plain, Definition.Failures>(name, {
    ...options,
    success: success ?? Schema.Array(schema)
  })
  const element = Definition.elementOf(schema)
  type Run = (...args: ReadonlyArray<unknown>) => Stream.Stream<unknown>
  const toLayer = (
    handler: Run | { readonly ask: () => Effect.Effect<unknown>; readonly run: Run }
  ): Handler.Registration<never> =>
    Layer.unwrap(
      // Streams are a large module, which most servers would load for nothing.
      Effect.promise(async () => {
        const report = (await import("./internal/streaming.ts")).reporting(name, element, fold)
        return tool.toLayer(
          typeof handler === "function"
            ? (input) => report(handler(input))
            : { ask: handler.ask, run: (...args) => report(handler.run(...args)) }
        )
      })
    )
  return { ...tool, element, collects: fold === undefined, toLayer } as never
}
