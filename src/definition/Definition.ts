/**
 * What server and client share about a tool, a resource or a prompt: how it is listed, and how its typed input,
 * success and failure become JSON and come back. Each pair of directions sits side by side here.
 */
import * as Effect from "effect/Effect"
import * as Base64 from "effect/encoding/Base64"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { cutMark } from "../internal/cut.ts"
import { once } from "../internal/memo.ts"
import * as Content from "../protocol/Content.ts"
import { Printed } from "../schema/internal/printed.ts"
import { placeholder } from "../schema/internal/redaction.ts"
import * as Json from "../schema/Json.ts"
import { isAlways } from "../schema/JsonSchema.ts"
import { brief } from "../protocol/Errors.ts"
import * as Validator from "../schema/Validator.ts"
import * as Wire from "../protocol/Wire.ts"

/** How a handler's value becomes a result, and how the caller gets the value back. A failure is the explanation. */
export interface Output<in Returned, out Received, Result> {
  readonly write: (value: Returned, subject: string) => Effect.Effect<Result, string>
  readonly read: (result: Result) => Effect.Effect<Received, string>
}

/** The types of a definition, gathered in one parameter so that signatures stay shallow. */
export interface Types {
  /** What the caller passes. */
  readonly given: unknown
  /** What the handler receives. */
  readonly input: unknown
  /** What the handler returns. */
  readonly returned: unknown
  /** What the caller gets. */
  readonly received: unknown
  readonly failure: unknown
}

/** The types of a definition whose caller and handler see the same values. */
export interface Plain<Input, Success, Failure> {
  readonly given: Input
  readonly input: Input
  readonly returned: Success
  readonly received: Success
  readonly failure: Failure
}

/** A tool, a resource or a prompt. */
export interface Definition<T extends Types, Result> {
  /** For the compiler only. */
  readonly "~types"?: T
  /** The name, or a resource's URI or template. */
  readonly key: string
  readonly input: Validator.Validator<T["input"], T["given"]>
  readonly output: Output<T["returned"], T["received"], Result>
  readonly failure: Validator.Validator<T["failure"]>
}

/** What the client needs of a tool. */
export interface Tool<T extends Types> extends Definition<T, Wire.CallToolResult> {
  readonly _tag: "Tool"
}

/** What the client needs of a resource or a template. */
export interface Resource<T extends Types> extends Definition<T, Wire.ReadResourceResult> {
  readonly _tag: "Resource"
  /** The URI for these encoded parameters, unless it would be read as other ones. */
  readonly expand: (encoded: unknown) => Effect.Effect<string, string>
}

/** What the client needs of a prompt. */
export interface Prompt<T extends Types> extends Definition<T, Wire.GetPromptResult> {
  readonly _tag: "Prompt"
}

/** What the client needs of a tool whose handler returns a Stream. Each element is the message of a progress report. */
export interface Streaming<T extends Types, Element> extends Tool<T> {
  readonly element: {
    readonly write: (element: Element) => Effect.Effect<string, string>
    readonly read: (text: string) => Effect.Effect<Element, string>
  }
  /** Whether the result is the list of all the elements. */
  readonly collects: boolean
}

/** What goes with a value in a result. */
export interface Extras extends Wire.WithMeta {
  /** What the model sees, in place of the value as text. */
  readonly content?: Content.Blocks | undefined
}

/** A handler's value, with what goes with it. */
export class Rich<out A> {
  // Without a hidden member, any object of this shape would pass for one.
  declare protected readonly rich: true
  readonly value: A
  readonly extras: Extras

  constructor(value: A, extras: Extras) {
    this.value = value
    this.extras = extras
  }
}

// ---- Values as text

/** A success schema. One that encodes to a string travels as that text; any other as JSON. */
interface Textual<A> {
  readonly shape: Validator.Validator<A>
  readonly isText: () => boolean
  readonly print: (json: unknown) => string
  readonly parse: (text: string) => Effect.Effect<A, string>
}

const parseJson = (text: string): Effect.Effect<unknown, string> =>
  Effect.try({
    try: () => Json.parse(text),
    catch: (error) => `Expected JSON, got ${JSON.stringify(brief(text))}: ${(error as SyntaxError).message}`
  })

const textual = <A>(success: Schema.ConstraintCodec<A, unknown>): Textual<A> => {
  const shape = Validator.effect(success, "ignore", { withholds: "secrets" })
  const isText = once(() => isAlways(shape.jsonSchema(), "string"))
  return {
    shape,
    isText,
    print: (json) => (isText() ? (json as string) : Json.stringify(json)),
    parse: (text) => (isText() ? shape.decode(text) : Effect.flatMap(parseJson(text), shape.decode))
  }
}

/** The elements of a streaming tool. */
export const elementOf = <A>(element: Validator.Plain<A>): Streaming<Types, A>["element"] => {
  const { parse, print, shape } = textual(element)
  return { write: (value) => Effect.mapEager(shape.encode(value), print), read: parse }
}

// ---- Tools

/** A tool's output, with the JSON Schema to list for it. */
export interface ToolOutput<Returned, Received> extends Output<Returned, Received, Wire.CallToolResult> {
  readonly jsonSchema: () => Wire.JsonObject | undefined
}

const wasCut = Effect.fail("it was cut to the server's budget. Use callTool to read it in pages.")

/** Without a success schema, a tool returns content. */
export const toolContent: ToolOutput<
  Content.Blocks | void | Rich<Content.Blocks | void>,
  ReadonlyArray<Wire.Content>
> = {
  write: (returned) => {
    if (!(returned instanceof Rich)) return Effect.succeed({ content: Content.from(returned ?? []) })
    const { _meta, content = [] } = returned.extras
    return Effect.succeed({ content: Content.from([returned.value ?? [], content].flat()), _meta })
  },
  read: (result) => (result._meta?.[cutMark] ? wasCut : Effect.succeed(result.content)),
  jsonSchema: () => undefined
}

/** Text and structured content each hold the whole value, as hosts show the model only one of them. */
export const toolValue = <A>(success: Validator.Plain<A>): ToolOutput<A | Rich<A>, A> => {
  const { isText, parse, print, shape } = textual(success)
  const isVoid = once(() => shape.jsonSchema().type === "null")
  const toResult = (json: unknown): Wire.CallToolResult => {
    if (isVoid()) return { content: [] }
    if (isText()) return { content: [Content.text(print(json))] }
    return { content: [new Printed(print(json), json)], structuredContent: json }
  }
  const toRichResult = (json: unknown, { _meta, content }: Extras): Wire.CallToolResult => {
    if (content === undefined) return { ...toResult(json), _meta }
    const result = { content: Content.from(content), _meta }
    if (isVoid()) return result
    return isText() || json === null
      ? { ...result, _meta: { ..._meta, [Wire.MetaKey.value]: json } }
      : { ...result, structuredContent: json }
  }
  const read = ({ _meta, content, structuredContent }: Wire.CallToolResult): Effect.Effect<A, string> => {
    if (isVoid()) return shape.decode(null)
    if (_meta?.[Wire.MetaKey.value] !== undefined) return shape.decode(_meta[Wire.MetaKey.value])
    if (_meta?.[cutMark])
      return Predicate.isNullish(structuredContent)
        ? wasCut
        : Effect.catchEager(shape.decode(structuredContent), () => wasCut)
    const hasText = content.some(({ type }) => type === "text")
    if (hasText && isText()) return parse(Content.textOf(content))
    if (Predicate.isNullish(structuredContent)) {
      return hasText || content.length === 0
        ? parse(Content.textOf(content))
        : Effect.fail(`Expected text, got ${content[0]!.type}`)
    }
    // Where structured content must be an object, servers wrap anything else, and the text holds it bare.
    return Effect.catchEager(shape.decode(structuredContent), (why) =>
      isAlways(shape.jsonSchema(), "object") || !hasText ? Effect.fail(why) : parse(Content.textOf(content))
    )
  }
  return {
    write: (returned) =>
      returned instanceof Rich
        ? Effect.mapEager(shape.encode(returned.value), (json) => toRichResult(json, returned.extras))
        : Effect.mapEager(shape.encode(returned), toResult),
    read,
    jsonSchema: () => (isText() || isVoid() ? undefined : shape.jsonSchema())
  }
}

// ---- Resources

/** What a resource without a success schema returns: text, bytes, or contents in full. */
export type Body = string | Uint8Array | ReadonlyArray<Wire.ResourceContents>

/** Without a success schema, a resource returns a body. */
export const resourceBody = (
  mimeType: string | undefined
): Output<Body, ReadonlyArray<Wire.ResourceContents>, Wire.ReadResourceResult> => ({
  write: (body, uri) =>
    Effect.succeed({
      contents: typeof body === "string" || body instanceof Uint8Array ? [Content.contents(uri, body, mimeType)] : body
    }),
  read: (result) => Effect.succeed(result.contents)
})

/** With one, its value is one text, or one blob if it is bytes. */
export const resourceValue = <A>(
  success: Validator.Plain<A>,
  mimeType: string | undefined
): Output<A, A, Wire.ReadResourceResult> => {
  const { isText, parse, print, shape } = textual(success)
  const isBytes = once(() => shape.jsonSchema().contentEncoding === "base64")
  const toContents = (json: unknown, uri: string): Wire.ResourceContents =>
    isBytes()
      ? { uri, mimeType, blob: json as string }
      : { uri, mimeType: mimeType ?? (isText() ? undefined : "application/json"), text: print(json) }
  return {
    write: (value, uri) => Effect.mapEager(shape.encode(value), (json) => ({ contents: [toContents(json, uri)] })),
    read: ({ contents: [only, ...others] }) => {
      if (only === undefined || others.length > 0) return Effect.fail("Expected exactly one item in contents")
      if ("text" in only) return parse(isBytes() ? Base64.encode(only.text) : only.text)
      return isBytes() ? parse(only.blob) : Effect.fail("Expected text, got a blob")
    }
  }
}

/** Lets a resource's handler give its contents `_meta`. */
export const withContentsMeta = <A, B>({
  read,
  write
}: Output<A, B, Wire.ReadResourceResult>): Output<A | Rich<A>, B, Wire.ReadResourceResult> => ({
  read,
  write: (returned, uri) =>
    returned instanceof Rich
      ? Effect.mapEager(write(returned.value, uri), ({ contents }) => ({
          contents: contents.map((item) => ({ ...item, _meta: { ...returned.extras._meta, ...item._meta } }))
        }))
      : write(returned, uri)
})

// ---- Prompts

/** What a prompt returns: content that the user says, or whole messages. */
export type Messages = Content.Blocks | ReadonlyArray<string | Wire.Content | Wire.PromptMessage>

/** A prompt's messages. */
export const promptMessages = (
  description: string | undefined
): Output<Messages, ReadonlyArray<Wire.PromptMessage>, Wire.GetPromptResult> => ({
  write: (value) => {
    const messages = [value]
      .flat()
      .map((item): Wire.PromptMessage =>
        typeof item !== "string" && "role" in item ? item : { role: "user", content: Content.from(item)[0]! }
      )
    return Effect.succeed({ description, messages })
  },
  read: (result) => Effect.succeed(result.messages)
})

// ---- Declared failures

/** What a definition may give as its `failure`: a Schema, or a list of them. */
export type Failures = Validator.Plain | ReadonlyArray<Validator.Plain> | undefined

/** The errors that `Failures` declares. */
export type FailureOf<F> = F extends Validator.Plain
  ? F["Type"]
  : F extends ReadonlyArray<Validator.Plain>
    ? F[number]["Type"]
    : never

/** The declared failures as one Schema. */
export const failureSchema = (failure: Failures): Validator.Plain | undefined =>
  Array.isArray(failure)
    ? Schema.Union<ReadonlyArray<Validator.Plain>>(failure)
    : (failure as Validator.Plain | undefined)

/** The shape of a declared failure. Without a schema, nothing is one. */
export const failureOf = (failure: Failures): Validator.Validator<unknown> =>
  Validator.effect(failureSchema(failure) ?? Schema.Never, "ignore", { withholds: "causes" })

/** The message, and the fields that it does not tell already. Without a message, the tag and all the fields. */
const failureText = (message: string, json: unknown): string => {
  if (!Predicate.isObject(json)) return message || (typeof json === "string" ? json : Json.stringify(json))
  const { _tag, ...fields } = Record.filter(json, (field) => field !== placeholder && field !== undefined)
  if (message === "") return _tag ? `${_tag}: ${Json.stringify(fields)}` : Json.stringify(fields)
  const others = Record.filter(fields, (field, key) => key !== "message" || field !== message)
  const isTold = (field: unknown): boolean => typeof field === "string" && message.includes(field)
  return Object.values(others).flat().every(isTold) ? message : `${message}\n${Json.stringify(others)}`
}

/** A declared failure as words for the model, and as data for a typed client. */
export const writeFailure = <E>(
  shape: Validator.Validator<E>,
  error: E
): Effect.Effect<{ readonly message: string; readonly data: Wire.JsonObject }, string> =>
  Effect.map(shape.encode(error), (json) => {
    const said = Predicate.hasProperty(error, "message") && Predicate.isString(error.message) ? error.message : ""
    return { message: failureText(said, json), data: { [Wire.MetaKey.failure]: json } }
  })

/** Fails with the declared failure that `data` carries, or with `otherwise` if it carries none that we know. */
export const readFailure = <E, Other>(
  shape: Validator.Validator<E>,
  data: unknown,
  otherwise: Other
): Effect.Effect<never, E | Other> =>
  Predicate.hasProperty(data, Wire.MetaKey.failure)
    ? Effect.matchEffect(shape.decode(data[Wire.MetaKey.failure]), {
        onSuccess: (failure): Effect.Effect<never, E | Other> => Effect.fail(failure),
        onFailure: () => Effect.fail(otherwise)
      })
    : Effect.fail(otherwise)
