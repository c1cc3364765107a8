/**
 * Codec: from a frame to typed messages and back, through Schema, for a revision. It is pure and synchronous.
 * Decoding never throws: what cannot be read becomes an `Invalid` message that holds the error to answer with.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaParser from "effect/SchemaParser"
import { compile, memoise } from "../internal/memo.ts"
import { ProtocolError } from "../protocol/Errors.ts"
import type { Message } from "../protocol/Message.ts"
import type * as Methods from "../protocol/Methods.ts"
import type { Revision } from "../protocol/Revision.ts"
import * as Json from "../schema/internal/exactJson.ts"
import * as Validator from "../schema/Validator.ts"
import * as Wire from "../protocol/Wire.ts"
import * as JsonText from "./internal/jsonText.ts"
import type { Frame } from "./Transport.ts"

type Id = Wire.RequestId

/** What a result is written for. */
export interface Answering {
  readonly id: Id
  readonly revision: Revision
  /** Who answers. Stateless results say so. */
  readonly info: Wire.Implementation
}

/** What a Codec does. Encoding a value that breaks its schema is a defect, and throws. */
export interface Service {
  /** One message, or the members of a batch. */
  readonly decode: (frame: Frame) => Message | ReadonlyArray<Message>
  /** What can be told about a frame that is refused unread. */
  readonly refuse: (excerpt: string, reason: string) => Message
  /** Params or a result, as its type or else the explanation. */
  readonly decodeValue: <A>(shape: Validator.Validator<A, never>, json: unknown) => Exit.Exit<A, string>
  /** A request, or without an id a notification. `meta` is added to the params' `_meta`. */
  readonly encodeCall: <P>(
    method: Methods.Notification<P>,
    params: P,
    options: { readonly id?: Id | undefined; readonly revision: Revision; readonly meta?: Wire.JsonObject | undefined }
  ) => Frame
  readonly encodeResult: <P, R>(method: Methods.Request<P, R>, result: R | Wire.Interim, to: Answering) => Frame
  /** `notRun` asks for the mark which promises that the request did not run. */
  readonly encodeError: (
    error: ProtocolError,
    id: Id | undefined,
    revision: Revision | undefined,
    notRun?: boolean
  ) => Frame
  readonly encodeBatch: (frames: ReadonlyArray<Frame>) => Frame
}

// ---- Decoding

const jsonrpc = Schema.Literal("2.0")
const JsonObject = Wire.JsonObject
const RequestId = Wire.RequestId
/** Some peers write an empty object as `null`, or, from PHP, as `[]`. */
const Loose = Schema.Union([JsonObject, Schema.Null, Schema.Tuple([])])
const CallFrame = Schema.Struct({
  jsonrpc,
  method: Schema.String,
  id: Schema.optionalKey(RequestId),
  params: Schema.optionalKey(Loose)
})
const ResponseFrame = Schema.Union([
  Schema.Struct({ jsonrpc, id: RequestId, result: Loose, error: Schema.optionalKey(Schema.Null) }),
  Schema.Struct({
    jsonrpc,
    id: Schema.optionalKey(Schema.NullOr(RequestId)),
    error: Wire.ErrorObject,
    result: Schema.optionalKey(Schema.Null)
  })
])
const isCall = SchemaParser.is(compile(CallFrame))
const isResponse = SchemaParser.is(compile(ResponseFrame))
const isId = SchemaParser.is(RequestId)

const invalid = (id: Id | undefined, meant: (Message & { _tag: "Invalid" })["meant"], reason: string): Message => ({
  _tag: "Invalid",
  id,
  meant,
  error: ProtocolError.of("InvalidRequest", `Invalid message: ${reason}`)
})

const classify = (json: unknown): Message => {
  if (isCall(json)) {
    const { id, method } = json
    const params = Predicate.isObject(json.params) ? json.params : {}
    return id === undefined ? { _tag: "Notification", method, params } : { _tag: "Request", id, method, params }
  }
  if (isResponse(json)) {
    const id = json.id ?? undefined
    return json.error ? { _tag: "Error", id, error: json.error } : { _tag: "Result", id: id!, result: json.result }
  }
  if (!Predicate.isObject(json)) return invalid(undefined, "unknown", "Expected an object")
  const isAnswer = !("method" in json) && ("result" in json || "error" in json)
  const isNotice = json.jsonrpc === "2.0" && typeof json.method === "string" && !("id" in json)
  const meant = isAnswer ? "response" : isNotice ? "notification" : "method" in json ? "request" : "unknown"
  const reason = Effect.runSync(Effect.flip((isAnswer ? responseShape : callShape).encode(json as never)))
  return invalid(isId(json.id) ? json.id : undefined, meant, reason)
}

const callShape = Validator.wire(CallFrame)
const responseShape = Validator.wire(ResponseFrame)

const refuse: Service["refuse"] = (excerpt, reason) => {
  const ends = excerpt.length > 1024 ? excerpt.slice(0, 512) + excerpt.slice(-512) : excerpt
  const isAnswer = /^\s*\{[^{[]*"(result|error)"\s*:/.test(ends)
  return invalid(JsonText.salvageId(excerpt), isAnswer ? "response" : "request", reason)
}

/** The most messages in one batch. Each draws an answer, so a long one would multiply the work. */
const maxBatch = 1024

const decode: Service["decode"] = (frame) => {
  let parsed: ReturnType<typeof Json.read>
  try {
    parsed = Json.read(frame)
  } catch (cause) {
    const error = ProtocolError.of("ParseError", `Invalid JSON: ${(cause as SyntaxError).message}`)
    return { _tag: "Invalid", id: undefined, meant: "unknown", error }
  }
  if (parsed === undefined) return refuse(frame, Json.tooDeep)
  const json = parsed.value
  if (parsed.hasLarge) JsonText.roundDescriptions(json)
  if (!Array.isArray(json)) return classify(json)
  if (json.length === 0 || json.length > maxBatch) {
    return invalid(undefined, "unknown", `a batch holds 1 to ${maxBatch} messages`)
  }
  return json.map(classify)
}

// ---- Encoding

const encodeValue = <A>(name: string, shape: Validator.Validator<unknown, A>, value: A): Wire.WithMeta => {
  const exit = Effect.runSyncExit(shape.encode(value))
  if (exit._tag === "Success") return exit.value as Wire.WithMeta
  throw new TypeError(`Invalid message for ${name}: ${Effect.runSync(Effect.flip(exit))}`)
}

const nameOf = memoise(({ name }: { readonly name: string }) => JSON.stringify(name))

const encodeCall: Service["encodeCall"] = (method, params, { id, meta, revision }) => {
  const json = encodeValue(method.name, method.params, method.fitParams?.(params, revision) ?? params)
  const whole = meta ? Object.assign({}, json, { _meta: json._meta ? { ...json._meta, ...meta } : meta }) : json
  const head = id === undefined ? "" : `"id":${JsonText.printId(id)},`
  return JsonText.oneLine(`{"jsonrpc":"2.0",${head}"method":${nameOf(method)},"params":${Json.stringify(whole)}}`)
}

const printResult = <P, R>(
  method: Methods.Request<P, R>,
  result: R | Wire.Interim,
  { info, revision }: Answering
): string => {
  const isFinal = !Wire.isInterim(result)
  const json = isFinal
    ? encodeValue(method.name, method.result, method.fitResult?.(result, revision) ?? result)
    : (result as Wire.WithMeta)
  if (!revision.stateless) {
    return JsonText.printResult(method.cacheable ? { ...json, ttlMs: undefined, cacheScope: undefined } : json)
  }
  const stamped: Record<string, unknown> = { resultType: "complete", ...json }
  stamped._meta = { [Wire.MetaKey.server]: info, ...json._meta }
  if (isFinal && method.cacheable) {
    stamped.ttlMs ??= 0
    stamped.cacheScope ??= "private"
  }
  return JsonText.printResult(stamped)
}

const textsOf = memoise((_result: object) => new Map<Revision, string>())

const encodeResult: Service["encodeResult"] = (method, result, to) => {
  const texts = method.repeats ? textsOf(result as object) : undefined
  const text = texts?.get(to.revision) ?? printResult(method, result, to)
  texts?.set(to.revision, text)
  return JsonText.oneLine(`{"jsonrpc":"2.0","id":${JsonText.printId(to.id)},"result":${text}}`)
}

const encodeError: Service["encodeError"] = (error, id, revision, notRun) => {
  const head = id !== undefined ? `"id":${JsonText.printId(id)},` : revision?.nullId ? `"id":null,` : ""
  return JsonText.oneLine(`{"jsonrpc":"2.0",${head}"error":${Json.stringify(error.toWire(revision, notRun))}}`)
}

/** The service that turns frames into messages and back. Unless a Layer provides another, it is `Codec.json`. */
export class Codec extends Context.Service<Codec, Service>()("mcp-effect/Codec") {
  /**
   * JSON-RPC as MCP specifies it. Spread it to change one member.
   *
   * @example
   * ```ts
   * import { Layer } from "effect"
   * import { Codec } from "mcp-effect"
   *
   * const Loud = Layer.succeed(Codec, { ...Codec.json, decode: (frame) => (console.error(frame), Codec.json.decode(frame)) })
   * ```
   */
  static readonly json: Service = {
    decode,
    refuse,
    decodeValue: (shape, json) => Effect.runSyncExit(shape.decode(json)),
    encodeCall,
    encodeResult,
    encodeError,
    encodeBatch: (frames) => `[${frames.join(",")}]`
  }

  /** Provides the default. */
  static readonly layer: Layer.Layer<Codec> = Layer.succeed(Codec, Codec.json)
}
