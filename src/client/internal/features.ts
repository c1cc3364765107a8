/**
 * Calls tools, reads resources and gets prompts: raw, with wire results, and typed, through a shared definition.
 */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as McpHeaders from "../../protocol/McpHeaders.ts"
import { memoise } from "../../internal/memo.ts"
import * as Content from "../../protocol/Content.ts"
import * as Definition from "../../definition/Definition.ts"
import { ProtocolError, type RequestError, ToolError } from "../../protocol/Errors.ts"
import * as Methods from "../../protocol/Methods.ts"
import * as Validator from "../../schema/Validator.ts"
import type * as Wire from "../../protocol/Wire.ts"
import type { Connector } from "./connector.ts"
import * as Elements from "./elements.ts"
import * as Lists from "./lists.ts"
import { type CallOptions, type Send, type SendOptions, unreadable } from "./requests.ts"

/** The arguments, which may be left out if none is required, and then the options. */
export type Arguments<Given, Options = CallOptions> = {} extends Given
  ? [args?: Given, options?: Options]
  : [args: Given, options?: Options]

/** What a client can do with a server's tools, resources and prompts. */
export interface Features {
  /** Calls a tool. Its declared failure comes back as that same error, and any other `isError` result as a `ToolError`. */
  readonly call: <T extends Definition.Types>(
    tool: Definition.Tool<T>,
    ...rest: Arguments<NoInfer<T["given"]>>
  ) => Effect.Effect<T["received"], T["failure"] | ToolError | RequestError>
  /**
   * Calls a streaming tool, and gives its elements as they come. The Stream ends when the call has succeeded, and
   * stopping it cancels the call. Each element restarts the timeout.
   */
  readonly callStream: <T extends Definition.Types, Element>(
    tool: Definition.Streaming<T, Element>,
    ...rest: Arguments<NoInfer<T["given"]>, Omit<CallOptions, "onProgress">>
  ) => Stream.Stream<Element, T["failure"] | ToolError | RequestError>
  /** Reads a resource, or the one that a template gives for these parameters. */
  readonly read: <T extends Definition.Types>(
    resource: Definition.Resource<T>,
    ...rest: Arguments<NoInfer<T["given"]>>
  ) => Effect.Effect<T["received"], T["failure"] | RequestError>
  /** Gets a prompt's messages. */
  readonly prompt: <T extends Definition.Types>(
    prompt: Definition.Prompt<T>,
    ...rest: Arguments<NoInfer<T["given"]>>
  ) => Effect.Effect<T["received"], T["failure"] | RequestError>
  /** Suggests values for an argument of a prompt or a template. `args` holds the others so far. */
  readonly complete: <T extends Definition.Types>(
    of: Definition.Prompt<T> | Definition.Resource<T> | Wire.CompleteParams["ref"],
    argument: {
      readonly name: unknown extends T["given"] ? string : keyof T["given"] & string
      readonly value: string
    },
    args?: { readonly [name: string]: string }
  ) => Effect.Effect<Wire.Completion, RequestError>
  /** Calls a tool by name. An `isError` result is a value here. If the tool has been listed, its output is checked. */
  readonly callTool: (
    name: string,
    args?: Wire.JsonObject,
    options?: CallOptions
  ) => Effect.Effect<Wire.CallToolResult, RequestError>
  /** Reads a resource by URI. */
  readonly readResource: (uri: string, options?: CallOptions) => Effect.Effect<Wire.ReadResourceResult, RequestError>
  /** Gets a prompt by name. */
  readonly getPrompt: (
    name: string,
    args?: { readonly [name: string]: string },
    options?: CallOptions
  ) => Effect.Effect<Wire.GetPromptResult, RequestError>
  /** A whole list. It is empty if the server has no such feature. */
  readonly list: <List extends Wire.ListName>(
    list: List,
    options?: CallOptions
  ) => Effect.Effect<ReadonlyArray<Wire.Listings[List]>, RequestError>
  /** A list, fetched a page at a time as it is read. */
  readonly stream: <List extends Wire.ListName>(
    list: List,
    options?: CallOptions
  ) => Stream.Stream<Wire.Listings[List], RequestError>
}

type Any = Definition.Types
type Called = Effect.Effect<Wire.CallToolResult, RequestError>

const invalid = (key: string, why: string): ProtocolError =>
  ProtocolError.of("InvalidParams", `Invalid arguments for ${key}: ${why}`)

/** Arguments that break their schema are refused here, as the server would refuse them. */
export const encodeArguments = <T extends Any, Result>(
  { input, key }: Definition.Definition<T, Result>,
  args: unknown
): Effect.Effect<Wire.JsonObject, ProtocolError> =>
  Effect.mapErrorEager(input.encode(args ?? {}) as Effect.Effect<Wire.JsonObject, string>, (why) => invalid(key, why))

const decode = <T extends Any, Result>(
  { key, output }: Definition.Definition<T, Result>,
  result: Result
): Effect.Effect<T["received"], RequestError> =>
  Effect.mapErrorEager(output.read(result), (why) => unreadable(key, why))

/** The typed outcome of a tool's wire result. */
export const toolOutcome = <T extends Any>(
  tool: Definition.Tool<T>,
  result: Wire.CallToolResult
): Effect.Effect<T["received"], T["failure"] | ToolError | RequestError> =>
  result.isError
    ? Definition.readFailure(
        tool.failure,
        result._meta,
        new ToolError({ message: Content.textOf(result.content), content: result.content })
      )
    : decode(tool, result)

/** A resource's or a prompt's declared failure travels in a JSON-RPC error. */
const outcome = <T extends Any, P, Result>(
  definition: Definition.Definition<T, Result>,
  send: Send,
  ...[method, params, options]: [Methods.Request<P, Result>, P, CallOptions | undefined]
): Effect.Effect<T["received"], T["failure"] | RequestError> =>
  Effect.matchEffect(send(method, params, { ...options, inputSchema: definition.input.jsonSchema }), {
    onSuccess: (result) => decode(definition, result),
    onFailure: (error) =>
      Definition.readFailure(definition.failure, error._tag === "ProtocolError" && error.reason.data, error)
  })

/** Reads a resource through its definition. */
export const readTyped =
  (send: Send): Features["read"] =>
  (resource, ...[params, options]) =>
    encodeArguments(resource, params).pipe(
      Effect.flatMap((json) => Effect.mapError(resource.expand(json), (why) => invalid(resource.key, why))),
      Effect.flatMap((uri) => outcome(resource, send, Methods.ReadResource, { uri }, options))
    )

const referenceTo = ({ _tag, key }: { readonly _tag: string; readonly key: string }): Wire.CompleteParams["ref"] =>
  _tag === "Prompt" ? { type: "ref/prompt", name: key } : { type: "ref/resource", uri: key }

const checkOf = memoise((schema: Wire.JsonObject) => Validator.peer(schema))

/** What is wrong with a result, by its tool's listing. A schema that does not compile is no fault of the result. */
const problemWith = (
  tool: Wire.Tool | undefined,
  { isError, structuredContent }: Wire.CallToolResult
): Effect.Effect<string | undefined> => {
  const schema = tool?.outputSchema
  if (schema === undefined || isError) return Effect.succeed(undefined)
  if (structuredContent === undefined) return Effect.succeed("it has an output schema, but sent no structuredContent")
  return Effect.match(checkOf(schema)(structuredContent), { onFailure: (why) => why, onSuccess: () => undefined })
}

export const make = (connector: Connector, send: Send): Features & { readonly request: Send } => {
  // The tools as last listed, for their header annotations and output schemas.
  const known = new Map<string, Wire.Tool>()

  const stream: Features["stream"] = (list, options) =>
    Stream.suspend(() => {
      const items = Lists.stream(connector, send, list, options)
      if (list !== "tools") return items
      known.clear()
      return Stream.map(items, (tool) => (known.set(tool.name, tool as Wire.Tool), tool))
    })
  const list: Features["list"] = (name, options) => Stream.runCollect(stream(name, options))

  const sendCall = (params: Wire.CallParams, options?: SendOptions, own?: () => Wire.JsonObject): Called => {
    const mirrors = (): ReadonlyArray<McpHeaders.Mirror> => {
      const schema = known.get(params.name)?.inputSchema ?? own?.()
      return schema ? McpHeaders.ofArguments(schema, params.arguments) : []
    }
    const inputSchema = own ?? ((): Wire.JsonObject | undefined => known.get(params.name)?.inputSchema)
    const call = send(Methods.CallTool, params, { ...options, mirrors, inputSchema })
    // The tool may have header annotations that we have not seen.
    return Effect.catch(call, (error) =>
      error.reason._tag === "HeaderMismatch" && error.notRun ? Effect.andThen(list("tools"), call) : Effect.fail(error)
    )
  }

  const callTool: Features["callTool"] = (name, args = {}, options) =>
    Effect.flatMap(sendCall({ name, arguments: args }, options), (result) =>
      Effect.flatMapEager(problemWith(known.get(name), result), (problem) => {
        if (problem === undefined) return Effect.succeed(result)
        // The listing may be out of date. The tool has run by now, so a failure to list must not look like a refusal.
        return list("tools").pipe(
          Effect.flatMap(() => problemWith(known.get(name), result)),
          Effect.orElseSucceed(() => problem),
          Effect.flatMap((still) => (still ? Effect.fail(unreadable(name, still)) : Effect.succeed(result)))
        )
      })
    )

  const sendTyped = <T extends Any>(tool: Definition.Tool<T>, args: unknown, options?: SendOptions): Called =>
    Effect.flatMapEager(encodeArguments(tool, args), (json) =>
      sendCall({ name: tool.key, arguments: json }, options, tool.input.jsonSchema)
    )

  return {
    call: (tool, ...[args, options]) =>
      Effect.flatMap(sendTyped(tool, args, options), (result) => toolOutcome(tool, result)),
    callStream: (tool, ...[args, options]) =>
      Elements.read(
        tool,
        (onReport) => sendTyped(tool, args, { maxTimeout: Infinity, ...options, onProgress: undefined, onReport }),
        (result) => toolOutcome(tool, result)
      ),
    read: readTyped(send),
    prompt: (prompt, ...[args, options]) =>
      Effect.flatMap(encodeArguments(prompt, args), (json) =>
        outcome(prompt, send, Methods.GetPrompt, { name: prompt.key, arguments: json }, options)
      ),
    callTool,
    list,
    stream,
    readResource: (uri, options) => send(Methods.ReadResource, { uri }, options),
    getPrompt: (name, args = {}, options) => send(Methods.GetPrompt, { name, arguments: args }, options),
    complete: (of, argument, args) => {
      const params = { ref: "type" in of ? of : referenceTo(of), argument, context: args && { arguments: args } }
      return Effect.map(send(Methods.Complete, params), (result) => result.completion)
    },
    request: ((method, params, options) =>
      method.name === Methods.CallTool.name
        ? sendCall(params as Wire.CallParams, options)
        : send(method, params, options)) as Send
  }
}
