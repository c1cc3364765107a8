/**
 * The Schemas of the types in Wire.ts. None transforms its input, so a value that passes is used as it came,
 * unknown keys included.
 */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Wire from "./Wire.ts"

const { Array, Boolean, Finite, Literal, Literals, optional, String, Struct, Union, Unknown } = Schema
type Of<A> = Schema.Codec<A>

const text = optional(String)
const flag = optional(Boolean)
const number = optional(Finite)
const strings = optional(Array(String))

export const JsonObject: Of<Wire.JsonObject> = Schema.Record(String, Unknown)
const object = optional(JsonObject)
const meta = { _meta: object }

export const Empty: Of<Wire.WithMeta> = Struct(meta)
export const RequestId: Of<Wire.RequestId> = Union([String, Finite, Schema.BigInt])
export const ErrorObject: Of<Wire.ErrorObject> = Struct({ code: Schema.Int, message: String, data: optional(Unknown) })
export const LogLevel: Of<Wire.LogLevel> = Literals(Wire.logLevels)

// ---- Peers

const Icon = Struct({ src: String, mimeType: text, sizes: strings, theme: optional(Literals(["light", "dark"])) })
const named = { name: String, title: text, description: text, icons: optional(Array(Icon)) }
const listChanged = optional(Struct({ listChanged: flag }))
const extensible = { extensions: object, experimental: object }
const cacheable = { ...meta, ttlMs: number, cacheScope: optional(Literals(["public", "private"])) }

export const Implementation: Of<Wire.Implementation> = Struct({ ...named, version: String, websiteUrl: text })

export const ClientCapabilities: Of<Wire.ClientCapabilities> = Struct({
  elicitation: optional(Struct({ form: object, url: object })),
  sampling: optional(Struct({ context: object, tools: object })),
  roots: object,
  ...extensible
})

const ServerCapabilities = Struct({
  tools: listChanged,
  prompts: listChanged,
  resources: optional(Struct({ listChanged: flag, subscribe: flag })),
  completions: object,
  logging: object,
  ...extensible
})

/** What each request of the stateless era says about its sender. */
export interface Envelope {
  readonly [Wire.MetaKey.version]: string
  readonly [Wire.MetaKey.capabilities]: Wire.ClientCapabilities
  readonly [Wire.MetaKey.client]?: Wire.Implementation | undefined
  readonly [Wire.MetaKey.logLevel]?: Wire.LogLevel | undefined
}

export const Envelope: Of<Envelope> = Struct({
  [Wire.MetaKey.version]: String,
  [Wire.MetaKey.capabilities]: ClientCapabilities,
  [Wire.MetaKey.client]: optional(Implementation),
  [Wire.MetaKey.logLevel]: optional(LogLevel)
})

export const InitializeParams: Of<Wire.InitializeParams> = Struct({
  ...meta,
  protocolVersion: String,
  capabilities: optional(ClientCapabilities),
  clientInfo: optional(Implementation)
})

export const InitializeResult: Of<Wire.InitializeResult> = Struct({
  ...meta,
  protocolVersion: String,
  capabilities: ServerCapabilities,
  serverInfo: optional(Implementation),
  instructions: text
})

export const DiscoverResult: Of<Wire.DiscoverResult> = Struct({
  ...cacheable,
  supportedVersions: Array(String),
  capabilities: ServerCapabilities,
  instructions: text
})

// ---- Content

const Role = Literals(["user", "assistant"])
const annotations = optional(Struct({ audience: optional(Array(Role)), priority: number, lastModified: text }))
const annotated = { ...meta, annotations }
const resource = { ...named, ...annotated, uri: String, mimeType: text, size: number }
const contents = { ...meta, uri: String, mimeType: text }
const media = { ...annotated, data: String, mimeType: String }

const ResourceContents = Union([Struct({ ...contents, text: String }), Struct({ ...contents, blob: String })])

const plainBlocks = [
  Struct({ type: Literal("text"), text: String, ...annotated }),
  Struct({ type: Literal("image"), ...media }),
  Struct({ type: Literal("audio"), ...media })
] as const

const knownTypes = new Set(["text", "image", "audio", "resource_link", "resource", "tool_use", "tool_result"])
const isUnknownType = (type: string): type is Wire.UnknownContent["type"] => !knownTypes.has(type)
const UnknownContent = Schema.toType(
  Struct({ type: String.pipe(Schema.refine(isUnknownType, { expected: "the fields of this content type" })) })
)

export const Content: Of<Wire.Content> = Union([
  ...plainBlocks,
  Struct({ type: Literal("resource_link"), ...resource }),
  Struct({ type: Literal("resource"), resource: ResourceContents, ...annotated }),
  UnknownContent
])

// ---- Features

const ToolAnnotations = Struct({
  title: text,
  readOnlyHint: flag,
  destructiveHint: flag,
  idempotentHint: flag,
  openWorldHint: flag
})
const PromptArgument = Struct({ name: String, title: text, description: text, required: flag })

export const listings: { readonly [List in Wire.ListName]: Of<Wire.Listings[List]> } = {
  tools: Struct({
    ...named,
    ...meta,
    inputSchema: JsonObject,
    outputSchema: object,
    annotations: optional(ToolAnnotations)
  }),
  resources: Struct(resource),
  resourceTemplates: Struct({ ...named, ...annotated, uriTemplate: String, mimeType: text }),
  prompts: Struct({ ...named, ...meta, arguments: optional(Array(PromptArgument)) })
}

export const PageParams: Of<Wire.PageParams> = Struct({ ...meta, cursor: text })

/** A page whose items are still unchecked, so that one bad item need not hide the others. */
export const page = <List extends Wire.ListName>(list: List): Of<Wire.Page<List>> =>
  Schema.make(Struct({ ...cacheable, nextCursor: text, [list]: Array(Unknown) }).ast)

const resumable = { ...meta, inputResponses: object, requestState: text }
const toolResult = { ...meta, content: Array(Content), structuredContent: optional(Unknown), isError: flag }

export const CallParams: Of<Wire.CallParams> = Struct({ ...resumable, name: String, arguments: object })
export const CallToolResult: Of<Wire.CallToolResult> = Struct(toolResult)
export const UriParams: Of<Wire.UriParams> = Struct({ ...resumable, uri: String })
export const ReadResourceResult: Of<Wire.ReadResourceResult> = Struct({
  ...cacheable,
  contents: Array(ResourceContents)
})

export const GetPromptResult: Of<Wire.GetPromptResult> = Struct({
  ...meta,
  description: text,
  messages: Array(Struct({ role: Role, content: Content }))
})

export const CompleteParams: Of<Wire.CompleteParams> = Struct({
  ...meta,
  ref: Union([
    Struct({ type: Literal("ref/prompt"), name: String }),
    Struct({ type: Literal("ref/resource"), uri: String })
  ]),
  argument: Struct({ name: String, value: String }),
  context: optional(Struct({ arguments: optional(Schema.Record(String, String)) }))
})

export const CompleteResult: Of<Wire.CompleteResult> = Struct({
  ...meta,
  completion: Struct({ values: Array(String), total: number, hasMore: flag })
})

// ---- Questions for the client

export const ElicitParams: Of<Wire.FormRequest | Wire.UrlRequest> = Union([
  Struct({ ...meta, mode: optional(Literal("form")), message: String, requestedSchema: JsonObject }),
  Struct({ ...meta, mode: Literal("url"), message: String, url: String, elicitationId: text })
])

export const ElicitResult: Of<Wire.ElicitResult> = Struct({
  ...meta,
  action: Literals(["accept", "decline", "cancel"]),
  content: object
})

const SamplingContent = Union([
  ...plainBlocks,
  Struct({ type: Literal("tool_use"), id: String, name: String, input: JsonObject, ...meta }),
  Struct({ type: Literal("tool_result"), toolUseId: String, ...toolResult }),
  UnknownContent
])
const samplingMessage = { ...meta, role: Role, content: Union([SamplingContent, Array(SamplingContent)]) }

export const SamplingRequest: Of<Wire.SamplingRequest> = Struct({
  ...meta,
  messages: Array(Struct(samplingMessage)),
  maxTokens: Finite,
  systemPrompt: text,
  modelPreferences: object,
  includeContext: optional(Literals(["none", "thisServer", "allServers"])),
  temperature: number,
  stopSequences: strings,
  metadata: object,
  tools: optional(Array(listings.tools)),
  toolChoice: optional(Struct({ mode: optional(Literals(["auto", "required", "none"])) }))
})

export const SamplingResult: Of<Wire.SamplingResult> = Struct({ ...samplingMessage, model: String, stopReason: text })
export const RootsResult: Of<Wire.RootsResult> = Struct({
  ...meta,
  roots: Array(Struct({ ...meta, uri: String, name: text }))
})

export const Questions: Of<Wire.Questions> = Schema.Record(String, Struct({ method: String, params: object }))
export const InputRequired: Of<Wire.InputRequired> = Struct({ inputRequests: optional(Questions), requestState: text })

/** Whether a result is not the final one. Without `resultType` it is final. */
export const isInterim = (result: unknown): result is Wire.Interim =>
  Predicate.isObject(result) && typeof result.resultType === "string" && result.resultType !== "complete"

// ---- Notifications

export const SetLevelParams: Of<Wire.WithMeta & { readonly level: Wire.LogLevel }> = Struct({
  ...meta,
  level: LogLevel
})
export const LogMessage: Of<Wire.LogMessage> = Struct({
  ...meta,
  level: LogLevel,
  logger: text,
  data: optional(Unknown)
})
export const CancelledParams: Of<Wire.CancelledParams> = Struct({
  ...meta,
  requestId: optional(RequestId),
  reason: text
})

export const ProgressParams: Of<Wire.ProgressParams> = Struct({
  ...meta,
  progressToken: RequestId,
  progress: Finite,
  total: number,
  message: text
})

export const ListenParams: Of<Wire.ListenParams> = Struct({
  ...meta,
  notifications: Struct({
    toolsListChanged: flag,
    promptsListChanged: flag,
    resourcesListChanged: flag,
    resourceSubscriptions: strings
  })
})
