/**
 * Fits what a handler wrote to an older revision, losing as little as that revision allows.
 */
import * as Predicate from "effect/Predicate"
import type { Revision } from "./Revision.ts"
import type * as Wire from "./Wire.ts"

/** Rewrites a value for a revision, or returns it as it is. */
export type Downgrade<A> = (value: A, revision: Revision) => A

const without = <A extends object>(value: A, keys: ReadonlyArray<string>): A =>
  keys.some((key) => key in value)
    ? (Object.fromEntries(Object.entries(value).filter(([key]) => !keys.includes(key))) as A)
    : value

const content: Downgrade<Wire.Content> = (block, { lacksContent }) => {
  if (block.type === "audio" && lacksContent.includes(block.type)) {
    return { type: "resource", resource: { uri: "audio:inline", mimeType: block.mimeType, blob: block.data } }
  }
  if (block.type === "resource_link" && lacksContent.includes(block.type)) {
    return { type: "text", text: `${block.name}: ${block.uri}`, annotations: block.annotations }
  }
  return block
}

const carries = (revision: Revision, isObject: boolean): boolean =>
  revision.structured === "any" || (revision.structured === "object" && isObject)

export const toolResult: Downgrade<Wire.CallToolResult> = (result, revision) => {
  const { content: blocks, structuredContent } = result
  const fitted =
    revision.lacksContent.length > 0 ? { ...result, content: blocks.map((block) => content(block, revision)) } : result
  if (structuredContent === undefined || carries(revision, Predicate.isObject(structuredContent))) return fitted
  const asText: Wire.Content = { type: "text", text: JSON.stringify(structuredContent) }
  return { ...fitted, structuredContent: undefined, content: blocks.length > 0 ? fitted.content : [asText] }
}

export const promptResult: Downgrade<Wire.GetPromptResult> = (result, revision) => ({
  ...result,
  messages: result.messages.map((message) => ({ ...message, content: content(message.content, revision) }))
})

export const page =
  <List extends Wire.ListName>(list: List): Downgrade<Wire.Page<List>> =>
  (result, revision) => ({
    ...result,
    [list]: result[list].map((item: Wire.Listings[Wire.ListName]) => {
      const dropsSchema = "outputSchema" in item && !carries(revision, item.outputSchema?.type === "object")
      return without(item, dropsSchema ? [...revision.lacksFields, "outputSchema"] : revision.lacksFields)
    })
  })

export const initializeResult: Downgrade<Wire.InitializeResult> = (result, revision) => ({
  ...result,
  serverInfo: result.serverInfo && without(result.serverInfo, revision.lacksFields)
})

/** Only the handshake era gives a URL request an id, and there it must have one. */
export const elicitParams: Downgrade<Wire.FormRequest | Wire.UrlRequest> = (params, revision) =>
  params.mode === "url"
    ? { ...params, elicitationId: revision.stateless ? undefined : (params.elicitationId ?? crypto.randomUUID()) }
    : params
