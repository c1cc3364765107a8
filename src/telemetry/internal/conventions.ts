/**
 * What OpenTelemetry's semantic conventions for MCP call an operation, its attributes and its outcome.
 */
import * as Cause from "effect/Cause"
import type * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import { brief, ProtocolError, TransportError } from "../../protocol/Errors.ts"
import * as Methods from "../../protocol/Methods.ts"
import type * as Wire from "../../protocol/Wire.ts"
import * as Json from "../../schema/Json.ts"

/** The sender of a request or notification is its client, whichever role it has. */
export type Kind = "client" | "server"

/** One that is `undefined` is left out. */
export type Attributes = { readonly [name: string]: string | undefined }

/** A request or a notification. */
export interface Message {
  readonly kind: Kind
  readonly method: string
  readonly params: Wire.JsonObject
  readonly version: string | undefined
  /** The schema of its arguments, where its sender knows that. */
  readonly inputSchema?: (() => Wire.JsonObject | undefined) | undefined
}

/** How an operation ended. It is an error if it has a `type`. */
export interface Outcome {
  readonly type?: string | undefined
  /** The JSON-RPC error code. */
  readonly code?: string | undefined
  /** What to call the error where its own words, which can quote arguments, may not be recorded. */
  readonly summary?: string | undefined
  readonly cause?: Cause.Cause<unknown> | undefined
  readonly result?: unknown
  /** The name in the request may be one that nothing has. */
  readonly isNameDoubtful?: boolean | undefined
}

/** The most that is recorded of a name or a URI, and of arguments or a result, in characters. */
const maxName = 512
const maxContent = 16_384

const text = (value: unknown): string | undefined => (Predicate.isString(value) ? brief(value, maxName) : undefined)
const json = (value: unknown): string | undefined =>
  value === undefined ? undefined : brief(Predicate.isString(value) ? value : Json.stringify(value), maxContent)

const isToolCall = ({ method }: Message): boolean => method === Methods.CallTool.name
const isPrompt = ({ method }: Message): boolean => method === Methods.GetPrompt.name

const aboutResources = [Methods.ReadResource, Methods.Subscribe, Methods.Unsubscribe, Methods.ResourceUpdated]

export const spanName = (message: Message): string => {
  const target = isToolCall(message) || isPrompt(message) ? text(message.params.name) : undefined
  return target === undefined ? message.method : `${message.method} ${target}`
}

/** What both the span and the metric have. */
export const common = (message: Message, outcome: Outcome = {}, name = text(message.params.name)): Attributes => ({
  "mcp.method.name": message.method,
  "mcp.protocol.version": message.version,
  "gen_ai.operation.name": isToolCall(message) ? "execute_tool" : undefined,
  "gen_ai.tool.name": isToolCall(message) && !outcome.isNameDoubtful ? name : undefined,
  "gen_ai.prompt.name": isPrompt(message) && !outcome.isNameDoubtful ? name : undefined,
  "error.type": outcome.type,
  "rpc.status_code": outcome.code
})

/** What varies too much for a metric. A URI loses its user and password. */
export const particular = ({ method, params }: Message): Attributes => ({
  "mcp.resource.uri": aboutResources.some(({ name }) => name === method)
    ? text(Predicate.isString(params.uri) ? params.uri.replace(/^([^/?#]*\/\/)[^/?#]*@/, "$1") : undefined)
    : undefined
})

export const requestId = (id: Wire.RequestId): Attributes => ({ "jsonrpc.request.id": text(String(id)) })

/** The most arguments of a prompt that are recorded. */
const maxVariables = 64

/** What is recorded only on request. */
export const content = (message: Message, { result, type }: Outcome): Attributes => {
  const args = message.params.arguments
  if (isToolCall(message)) {
    const { content: blocks, structuredContent } = (type ? {} : (result ?? {})) as Partial<Wire.CallToolResult>
    return { "gen_ai.tool.call.arguments": json(args), "gen_ai.tool.call.result": json(structuredContent ?? blocks) }
  }
  const variables = isPrompt(message) && Predicate.isObject(args) ? Object.entries(args).slice(0, maxVariables) : []
  return Object.fromEntries(variables.map(([name, value]) => [`gen_ai.prompt.variable.${text(name)}`, json(value)]))
}

/** To the receiver these are the sender's mistakes, and no errors. */
const sendersMistakes = ["ParseError", "InvalidRequest", "MethodNotFound", "InvalidParams", "ResourceNotFound"]

const toolError = { type: "tool_error", summary: "The tool reported an error" }

/** What a receiver knows about how a failure is answered. */
export interface Answering {
  /** The code that goes on the wire. */
  readonly codeOf?: (error: ProtocolError) => number
  /** Once a tool has started, every failure is sent as `isError`. */
  readonly started?: boolean
}

export const outcomeOf = (
  message: Message,
  exit: Exit.Exit<unknown, unknown>,
  { codeOf = (error) => error.reason.code, started = false }: Answering = {}
): Outcome => {
  if (exit._tag === "Success") {
    const isError = isToolCall(message) && Predicate.hasProperty(exit.value, "isError") && exit.value.isError === true
    return isError ? { ...toolError, result: exit.value } : { result: exit.value }
  }
  const { cause } = exit
  if (Cause.hasInterruptsOnly(cause)) return { cause }
  const error = Cause.hasDies(cause) ? undefined : Cause.squash(cause)
  if (error instanceof TransportError) {
    const { _tag, status } = error.reason
    // These two quote the peer.
    const summary = _tag === "Unreadable" || _tag === "Rejected" ? _tag : undefined
    return { type: String(status ?? _tag), summary, cause }
  }
  if (started && isToolCall(message)) return { ...toolError, summary: error ? toolError.summary : undefined, cause }
  if (!(error instanceof ProtocolError)) {
    const code = String(ProtocolError.of("InternalError", "").reason.code)
    return message.kind === "server" ? { type: code, code, cause } : { type: "_OTHER", cause }
  }
  const code = String(codeOf(error))
  const { _tag } = error.reason
  const isError = message.kind === "client" || !sendersMistakes.includes(_tag)
  return { type: isError ? code : undefined, code, summary: _tag, cause, isNameDoubtful: _tag === "InvalidParams" }
}
