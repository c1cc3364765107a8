/**
 * Cuts long results, and keeps each whole for its caller to read in pages. They are kept in a `TaskStore`, which
 * bounds them, gives each caller a share, and can be shared by replicas.
 */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Call, Content, Extension, Json, Middleware, Registry, Tool, ToolError, type Wire } from "../index.ts"
import { Ownership, TaskStore } from "../tasks/index.ts"

/** How much of a result is sent. */
export interface Options {
  /** The characters of text in one result or page. The default is 50,000. */
  readonly maxChars?: number | undefined
  /** How long the whole is kept. The default is 15 minutes. */
  readonly ttl?: Duration.Input | undefined
  /** The name of the tool that reads pages. The default is `read_result`. */
  readonly name?: string | undefined
}

type Kept = Omit<Ownership.Ownership, "owner"> & { readonly text: string }

/** The colon keeps these records from being taken for tasks. */
const idPrefix = "result:"

/** Leaves room for the notes, so that a host with the same limit cuts nothing more. */
const noteSize = 500

/** The least that `maxChars` can be. */
export const minChars: number = 2 * noteSize

const count = (chars: number): string => chars.toLocaleString("en-US")

const hasView = (tool: Wire.Tool | undefined): boolean => tool !== undefined && Extension.viewOf(tool) !== undefined

/** Many servers repeat their text as `{ content: text }` or `{ result: text }`, which a model need not read again. */
const wrapsOneOf = (texts: ReadonlyArray<unknown>, structured: unknown): boolean => {
  const values = Predicate.isObject(structured) ? Object.values(structured) : []
  return values.length === 1 && texts.includes(values[0])
}

const make = Effect.fnUntraced(function* ({
  maxChars = Extension.defaultMaxChars,
  name = "read_result",
  ttl = "15 minutes"
}: Options) {
  const registry = yield* Registry
  const store = Option.getOrUndefined(yield* Effect.serviceOption(TaskStore)) ?? (yield* TaskStore.make())
  const pageSize = maxChars - noteSize

  /** Says what is missing from `offset` on, and how to read it. */
  const noteFor = (what: string, text: string, offset: number, id: string | undefined): Wire.Content => {
    const missing = `${count(text.length - offset)} of the ${count(text.length)} characters of ${what} are left out`
    const how = id ? `To read on, call ${name} with ${JSON.stringify({ id, offset })}` : "They could not be kept"
    return Content.text(`[${missing}. ${how}.]`)
  }

  const keep = Effect.fnUntraced(function* (what: string, text: string, offset: number) {
    const { owner, ...access } = Ownership.of(registry, yield* Call)
    const id = crypto.randomUUID()
    const expiresAt = (yield* Clock.currentTimeMillis) + Duration.toMillis(ttl)
    const state: Kept = { ...access, text }
    const isKept = yield* Effect.isSuccess(store.create({ id: idPrefix + id, owner, expiresAt, state }))
    return noteFor(what, text, offset, isKept ? id : undefined)
  })

  const limit = Effect.fnUntraced(function* (result: Wire.CallToolResult, tool: Wire.Tool | undefined) {
    const { content, structuredContent } = result
    const texts = content.map(Extension.textOfBlock).filter((text) => text !== "")
    const isTextLong = texts.reduce((sum, text) => sum + text.length, 0) > maxChars
    // An app's structured content is for its view.
    const json = structuredContent === undefined || hasView(tool) ? "" : Json.stringify(structuredContent)
    const isJsonLong = json.length > maxChars
    if (!isTextLong && !isJsonLong) return result

    const { kept } = Extension.cut(content, isTextLong ? pageSize : maxChars)
    const notes: Array<Wire.Content> = []
    if (isTextLong) {
      const shown = kept.map(Extension.textOfBlock).filter((text) => text !== "")
      notes.push(yield* keep("this result", texts.join("\n"), shown.join("\n").length))
    }
    if (isJsonLong && !texts.includes(json) && !wrapsOneOf(texts, structuredContent))
      notes.push(yield* keep("its structured content", json, 0))
    return {
      ...result,
      content: [...kept, ...notes],
      structuredContent: isJsonLong ? undefined : structuredContent,
      _meta: { ...result._meta, [Extension.cutMark]: true }
    }
  })

  const reader = Tool.make(name, {
    description: "Reads on in a result that was cut. The note at its end gives the arguments.",
    input: {
      id: Schema.String.check(Schema.isMaxLength(64)),
      offset: Schema.Int.check(Schema.isGreaterThanOrEqualTo(0)).annotate({ description: "In characters." })
    },
    annotations: { readOnlyHint: true, openWorldHint: false }
  }).toLayer(
    Effect.fnUntraced(
      function* ({ id, offset }) {
        const record = yield* store.get(idPrefix + id)
        const kept = record?.state as Kept
        if (record === undefined || !(yield* Ownership.admits(registry, { ...kept, owner: record.owner }))) {
          return yield* new ToolError({ message: "There is no such result, or it has expired" })
        }
        const { text } = kept
        if (offset >= text.length)
          return yield* new ToolError({ message: `It has only ${count(text.length)} characters` })
        const page = Extension.cutText(text.slice(offset), pageSize)
        const end = offset + page.length
        return end < text.length ? [page, noteFor("the result", text, end, id)] : [page]
      },
      Effect.catchTag("ProtocolError", ({ message }) => Effect.fail(new ToolError({ message })))
    )
  )

  const cutting = Middleware.tools((next) =>
    Call.use((call) => {
      const tool = Extension.toolNamed(registry, Extension.calledWith(call).name)?.listing
      return tool && !Extension.isVisibleTo(tool, "model")
        ? next
        : Effect.flatMap(next, (result) => limit(result, tool))
    })
  )
  return { cutting, reader }
})

/** A client refuses a result without structured content from a tool that lists a schema for it. */
const withoutOutputSchemas = Extension.mapTools({
  expects: [],
  entry: (tool) =>
    Effect.succeed(hasView(tool.listing) ? tool : { ...tool, listing: { ...tool.listing, outputSchema: undefined } })
})

/**
 * Cuts these tools' results to `maxChars`, with a note of what is missing, and adds a tool that reads the rest.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Process } from "mcp-effect"
 * import { Budget } from "mcp-effect/budget"
 * import { Gateway } from "mcp-effect/gateway"
 *
 * const features = Gateway.layer({ name: "files" }).pipe(
 *   Layer.provide(Process.layer("node files.js")),
 *   Budget.limit({ maxChars: 20_000 })
 * )
 * ```
 */
export const limit = (options: Options = {}): Middleware.Middleware => {
  if (!((options.maxChars ?? Infinity) >= minChars)) throw new RangeError(`maxChars must be at least ${minChars}`)
  return <A, E, R>(features: Layer.Layer<A, E, R>): never =>
    Layer.unwrap(
      Effect.map(make(options), ({ cutting, reader }) => Layer.provide(cutting(withoutOutputSchemas(features)), reader))
    ) as never
}
