/**
 * A frame's text, beyond what `Json` does: the id of what cannot be parsed, the numbers that may be rounded, and the
 * characters at which some readers cut a line.
 */
import { type JsonObject, MetaKey, type RequestId } from "../../protocol/Wire.ts"
import { isContainer, rounded } from "../../schema/internal/jsonValue.ts"
import { Printed } from "../../schema/internal/printed.ts"
import * as Json from "../../schema/Json.ts"

/** An id as JSON text. */
export const printId = (id: RequestId): string => (typeof id === "string" ? JSON.stringify(id) : `${id}`)

/** A result as JSON text. */
export const printResult = (result: JsonObject): string => {
  const text = Printed.of(result)
  if (text === undefined) return Json.stringify(result)
  const both = `{"content":[{"type":"text","text":${JSON.stringify(text)}}],"structuredContent":${text}`
  if (Object.keys(result).length === 2) return `${both}}`
  const rest = Json.stringify({ ...result, content: undefined, structuredContent: undefined })
  return rest === "{}" ? `${both}}` : `${both},${rest.slice(1)}`
}

/** The same JSON on one line, even for a reader that takes U+2028 and U+2029 for line breaks. */
export const oneLine = (text: string): string =>
  text.includes("\u2028") || text.includes("\u2029")
    ? text.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")
    : text

/** What describes a peer or a tool. Bounds such as 2^63 - 1 are common there, and programs hand it to `JSON.stringify`. */
const descriptions = new Set([
  "inputSchema",
  "outputSchema",
  "requestedSchema",
  "capabilities",
  "clientInfo",
  "serverInfo",
  MetaKey.capabilities,
  MetaKey.client,
  MetaKey.server
])
const payloads = new Set(["arguments", "structuredContent", "input", "data", MetaKey.failure])

/** Rounds the large numbers in the descriptions within a freshly parsed message. All others stay exact. */
export const roundDescriptions = (json: unknown): void => {
  if (!isContainer(json)) return
  const holder: { -readonly [Key in keyof JsonObject]: unknown } = json
  for (const [key, child] of Object.entries(json)) {
    if (descriptions.has(key)) holder[key] = rounded(child)
    else if (!payloads.has(key)) roundDescriptions(child)
  }
}

const idMember = String.raw`"id"\s*:\s*(-?(?:0|[1-9]\d{0,99})|"(?:[^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*")`
// Only an id before the first nested value or after the last one is surely the message's own.
const leadingId = new RegExp(String.raw`^\s*\{[^{[]*?${idMember}\s*,`, "u")
const trailingId = new RegExp(String.raw`,\s*${idMember}[^{}[\]]*\}\s*$`, "u")

/** The id of a message that cannot be parsed, if it stands near either end. */
export const salvageId = (text: string): RequestId | undefined => {
  const source = (leadingId.exec(text.slice(0, 512)) ?? trailingId.exec(text.slice(-512)))?.[1]
  return source === undefined ? undefined : (Json.parse(source) as RequestId)
}
