/**
 * Offers a server's tools to a `LanguageModel`. A call that fails is a result that the model reads, so one bad call
 * never ends a conversation, and nothing is retried behind the model's back.
 */
import * as AiTool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Client } from "../../client/Client.ts"
import type { CallOptions } from "../../client/internal/requests.ts"
import { defaultMaxChars } from "../../internal/cut.ts"
import { needsOldTask } from "../../internal/needsOldTask.ts"
import { portableName } from "../../internal/portableName.ts"
import * as Content from "../../protocol/Content.ts"
import type * as Definition from "../../definition/Definition.ts"
import { ProtocolError, type RequestError, ToolError, TransportError } from "../../protocol/Errors.ts"
import { isVisibleTo } from "../../extension/internal/uiMeta.ts"
import * as Json from "../../schema/Json.ts"
import type * as Validator from "../../schema/Validator.ts"
import type * as Wire from "../../protocol/Wire.ts"
import type { Tool } from "../../server/Tool.ts"
import * as GoneTools from "./goneTools.ts"
import * as ModelBudget from "./modelBudget.ts"
import * as Parts from "./parts.ts"
import { callsOthers, targetPasses } from "./searchedTools.ts"

/** What the model reads when a call fails other than with its declared failure. `reason` is the client's error. */
export class CallFailed extends Schema.TaggedError<CallFailed>()("CallFailed", {
  reason: Schema.Literals(["ToolError", "ProtocolError", "TransportError"]),
  message: Schema.String
}) {}

/** How a model's calls are made. */
export interface Options extends Pick<CallOptions, "timeout" | "maxTimeout" | "onProgress" | "meta"> {
  /** Which tools the `LanguageModel` asks approval for before it calls them. The default is none. */
  readonly needsApproval?: ((tool: Wire.Tool) => boolean) | undefined
  /** How many characters of one result the model reads. The default is 50,000. The app gets the whole in `result`. */
  readonly maxChars?: number | undefined
}

/** Which tools are offered, and under what names. */
export interface DiscoverOptions extends Options {
  /** Goes before each name, to keep several servers apart. */
  readonly prefix?: string | undefined
  readonly filter?: ((tool: Wire.Tool) => boolean) | undefined
  /** How long a tool that has left the list stays as a stub, so that a call to it fails no turn. The default is an hour. */
  readonly keepGone?: Duration.Input | undefined
}

/** A server's tool, as `effect/ai` sees it. */
export type Remote<Name extends string, Params, Success, Failure> = AiTool.Tool<
  Name,
  {
    readonly parameters: Schema.Codec<Params, unknown>
    readonly success: Schema.Codec<Success, unknown>
    readonly failure: Schema.Codec<Failure | CallFailed, unknown>
    readonly failureMode: "return"
  },
  never,
  "server"
>

/** A transport's own message may hold a child's stderr or a URL with a key, so the model learns only its kind. */
const whatHappened = ({ reason }: TransportError): string => {
  if (reason.exit !== undefined) return "The server died."
  switch (reason._tag) {
    case "Timeout":
      return "The server did not answer in time."
    case "Unreadable":
      return reason.message
    case "Unauthorized":
      return "The server refused the credentials."
    case "Rejected":
      return `The server turned the call away${reason.status ? ` with HTTP status ${reason.status}` : ""}.`
    default:
      return "The server cannot be reached."
  }
}

const forModel = (name: string, error: unknown): Effect.Effect<never, unknown> => {
  if (error instanceof ToolError) return Effect.fail(new CallFailed({ reason: error._tag, message: error.message }))
  if (!(error instanceof ProtocolError || error instanceof TransportError)) return Effect.fail(error)
  const preface = error.notRun ? "The tool did not run." : "The tool may or may not have run."
  const failed = (what: string) => Effect.fail(new CallFailed({ reason: error._tag, message: `${preface} ${what}` }))
  return error._tag === "ProtocolError"
    ? failed(error.message)
    : Effect.andThen(Effect.logWarning(`The call of ${name} failed: ${error.message}`), failed(whatHappened(error)))
}

/** A provider writes plain JSON, so a number that JavaScript cannot hold goes to it as a string of its digits. */
const withDigits = (json: unknown): unknown => {
  if (Json.isLarge(json)) return `${json}`
  if (Array.isArray(json)) return json.map(withDigits)
  return Predicate.isObject(json) ? Record.map(json, withDigits) : json
}

/** One tool to offer. Without `parameters`, the model is given the listed JSON Schema. */
interface Offer {
  readonly name: string
  readonly listing: Wire.Tool
  readonly parameters?: Validator.Plain | undefined
  readonly success?: Validator.Plain | undefined
  readonly failure?: Validator.Plain | undefined
  /** For a tool that gives content rather than a typed value: what `call` gave, as a result. */
  readonly toResult?: ((value: never) => Wire.CallToolResult) | undefined
  readonly isStub?: boolean | undefined
  /** For a tool that calls others: whether this call needs approval, although the tool itself does not. */
  readonly callNeedsApproval?: ((args: unknown) => Effect.Effect<boolean>) | undefined
  readonly call: (args: Wire.JsonObject, options: CallOptions) => Effect.Effect<unknown, unknown>
}

const toAiTool = (
  { callNeedsApproval, failure, isStub, listing, name, parameters, success, toResult }: Offer,
  options: Options
): AiTool.Any => {
  const { annotations: hints = {}, description, inputSchema, title = hints.title ?? listing.name } = listing
  const tool = AiTool.dynamic(name, {
    description,
    parameters: parameters ?? inputSchema,
    success: (success as Schema.Codec<unknown, unknown> | undefined) ?? Schema.Unknown,
    failure: failure ? Schema.Union([failure, CallFailed]) : CallFailed,
    failureMode: "return",
    needsApproval: !isStub && (options.needsApproval?.(listing) || (callNeedsApproval ?? false)),
    toModelOutput: toResult && ((value) => Parts.fromResult(toResult(value as never)))
  })
  const annotations = Context.make(AiTool.Title, title).pipe(
    Context.add(AiTool.Readonly, hints.readOnlyHint ?? false),
    Context.add(AiTool.Destructive, hints.destructiveHint ?? !hints.readOnlyHint),
    Context.add(AiTool.Idempotent, hints.idempotentHint ?? false),
    Context.add(AiTool.OpenWorld, hints.openWorldHint ?? true),
    // A provider's strict mode refuses most JSON Schemas that were not written for it.
    Context.add(AiTool.Strict, parameters ? undefined : false)
  )
  const annotated = tool.annotateMerge(annotations)
  if (isStub) GoneTools.stubs.add(annotated)
  return annotated
}

type Ready = Toolkit.WithHandler<Record<string, AiTool.Any>>

const withBudget = ({ handle, tools }: Ready, offers: ReadonlyArray<Offer>, maxChars: number): Ready => ({
  tools,
  handle: (name, ...rest) => {
    const toResult = offers.find((offer) => offer.name === name)?.toResult
    return Effect.map(
      handle(name, ...rest),
      Stream.map((outcome) =>
        ModelBudget.within(outcome, outcome.isFailure ? undefined : toResult?.(outcome.result as never), maxChars)
      )
    )
  }
})

const assemble = <Tools extends Record<string, AiTool.Any>>(
  offers: ReadonlyArray<Offer>,
  options: Options
): Effect.Effect<Toolkit.WithHandler<Tools>> => {
  const handlerOf = (offer: Offer) => (args: unknown) =>
    Effect.catch(
      Predicate.isObject(args ?? {})
        ? Effect.map(offer.call((args ?? {}) as Wire.JsonObject, options), offer.toResult ? withDigits : identity)
        : Effect.fail(ProtocolError.of("InvalidParams", `The arguments of ${offer.name} must be an object`)),
      (error) => forModel(offer.name, error)
    )
  const tools = Toolkit.make(...offers.map((offer) => toAiTool(offer, options)))
  const handlers = Object.fromEntries(offers.map((offer) => [offer.name, handlerOf(offer)]))
  const ready = Effect.flatMap(tools.toHandlers(handlers as never), (context) => Effect.provideContext(tools, context))
  return Effect.map(ready, (whole) => withBudget(whole, offers, options.maxChars ?? defaultMaxChars)) as never
}

// ---- From shared definitions

/** Nothing for a JSON Schema or another library's schema, which only the server checks. */
const effectSchemaOf = (source: Validator.Source = {}): Validator.Plain | undefined => {
  if (Schema.isSchema(source)) return source as Validator.Plain
  const fields = Object.values(source)
  if (fields.length === 0) return "~standard" in source ? undefined : AiTool.EmptyParams
  return fields.every(Schema.isSchema) ? Schema.Struct(source as Validator.Fields) : undefined
}

/** What `toolkit` needs of a definition. */
type Shared = Pick<Tool<Definition.Types>, "_tag" | "~types" | "listing" | "options">

type RemoteOf<Name extends string, T extends Definition.Types> = Remote<Name, T["given"], T["received"], T["failure"]>

/**
 * A typed Toolkit from definitions that the server shares. The keys are the names that the model sees.
 *
 * @example
 * ```ts
 * import { Schema } from "effect"
 * import { Tool } from "mcp-effect"
 * import { Ai } from "mcp-effect/ai"
 *
 * const GetWeather = Tool.make("get_weather", { input: { city: Schema.String }, success: Schema.Number })
 * export const toolkit = Ai.toolkit({ weather: GetWeather })
 * ```
 */
export const toolkit = <const Definitions extends { readonly [name: string]: Shared }>(
  definitions: Definitions,
  options: Options = {}
): Effect.Effect<
  Toolkit.WithHandler<{
    readonly [Name in keyof Definitions & string]: RemoteOf<Name, NonNullable<Definitions[Name]["~types"]>>
  }>,
  never,
  Client
> =>
  Client.use((client) => {
    const offers = Object.entries(definitions).map(([name, definition]): Offer => {
      const { failure, input, success } = definition.options
      return {
        name,
        listing: definition.listing(),
        parameters: effectSchemaOf(input),
        success,
        failure,
        toResult: success ? undefined : (content: Wire.CallToolResult["content"]) => ({ content }),
        call: (args, how) => client.call(definition as Tool<Definition.Types>, args, how)
      }
    })
    return assemble(offers, options)
  })

// ---- From a server's list

/** Some tools cannot be called by this client, and some are only for an app's view. */
const isForModel = (tool: Wire.Tool): boolean => !needsOldTask(tool) && isVisibleTo(tool, "model")

/** The rest of a result, such as `_meta`, is for the host and not for the model. */
const orFail = ({
  content,
  isError,
  structuredContent
}: Wire.CallToolResult): Effect.Effect<Wire.CallToolResult, ToolError> =>
  isError
    ? Effect.fail(new ToolError({ message: Content.textOf(content) || Json.stringify(structuredContent ?? content) }))
    : Effect.succeed(structuredContent === undefined ? { content } : { content, structuredContent })

type Discovered = { readonly [name: string]: Remote<string, unknown, Wire.CallToolResult, never> }

const stubOf = (name: string): Offer => ({
  name,
  isStub: true,
  listing: { name, description: "No longer available.", inputSchema: { type: "object", properties: {} } },
  call: () => Effect.fail(ProtocolError.of("InvalidParams", `The server no longer has ${name}.`))
})

/**
 * A Toolkit of whatever the server lists. Each run of the effect lists anew.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { LanguageModel } from "effect/ai"
 * import { Ai } from "mcp-effect/ai"
 *
 * export const answer = Effect.flatMap(Ai.discover(), (toolkit) =>
 *   LanguageModel.generateText({ prompt: "What is on my list?", toolkit })
 * )
 * ```
 */
export const discover: (
  options?: DiscoverOptions
) => Effect.Effect<Toolkit.WithHandler<Discovered>, RequestError, Client> = Effect.fnUntraced(function* (options = {}) {
  const { filter = () => true, keepGone = "1 hour", needsApproval, prefix = "" } = options
  const client = yield* Client
  const listed = (yield* client.list("tools", { timeout: options.timeout })).filter(isForModel)
  const gone = GoneTools.since(client, listed, yield* Clock.currentTimeMillis, Duration.toMillis(keepGone))
  const admit = (listing: Wire.Tool, args: Wire.JsonObject): Effect.Effect<void, ProtocolError> =>
    options.filter && callsOthers(listing)
      ? Effect.flatMap(targetPasses(client, listed, args, filter), (passes) =>
          passes ? Effect.void : Effect.fail(ProtocolError.of("InvalidParams", "No such tool is offered."))
        )
      : Effect.void
  const offers = listed.filter(filter).map((listing): Offer => ({
    name: portableName(prefix + listing.name),
    // OpenAI refuses an object without this key.
    listing: { ...listing, inputSchema: { properties: {}, ...listing.inputSchema } },
    toResult: (result: Wire.CallToolResult) => result,
    callNeedsApproval:
      needsApproval && callsOthers(listing)
        ? (args) =>
            Effect.map(
              targetPasses(client, listed, args, (tool) => !needsApproval(tool)),
              (isFree) => !isFree
            )
        : undefined,
    call: (args, how) =>
      Effect.flatMap(Effect.andThen(admit(listing, args), client.callTool(listing.name, args, how)), orFail)
  }))
  const stubs = gone.filter(filter).map(({ name }) => stubOf(portableName(prefix + name)))
  return yield* assemble<Discovered>([...offers, ...stubs], options)
})
