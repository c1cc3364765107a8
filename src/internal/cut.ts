/**
 * Cuts a result's content to a number of characters, for whoever hands it to a model.
 */
import type * as Wire from "../protocol/Wire.ts"
import * as Json from "../schema/Json.ts"

export const defaultMaxChars = 50_000

/** In the `_meta` of a result whose content is not whole. A typed call does not read its value from such content. */
export const cutMark = "mcp-effect/cut"

export interface Cut {
  readonly kept: ReadonlyArray<Wire.Content>
  /** How many characters were left out. */
  readonly omitted: number
}

/** The text that a model reads for a block. Images, audio and blobs have none, and are never cut. */
export const textOfBlock = (block: Wire.Content): string => {
  if (block.type === "text") return block.text
  if (block.type === "resource") return "text" in block.resource ? block.resource.text : ""
  return block.type === "image" || block.type === "audio" ? "" : Json.stringify(block)
}

/** The longest start of the text that fits, without half a surrogate pair. */
export const cutText = (text: string, maxChars: number): string =>
  text.slice(0, (text.codePointAt(maxChars - 1) ?? 0) > 0xffff ? maxChars - 1 : maxChars)

const withText = (block: Wire.Content, text: string): Wire.Content | undefined => {
  if (text === "") return undefined
  if (block.type === "text") return { ...block, text }
  return block.type === "resource" ? { ...block, resource: { ...block.resource, text } } : undefined
}

/** Keeps the first `maxChars` characters. A link is kept whole or not at all. */
export const cut = (content: ReadonlyArray<Wire.Content>, maxChars: number): Cut => {
  const kept: Array<Wire.Content> = []
  let omitted = 0
  let room = maxChars
  for (const block of content) {
    const text = textOfBlock(block)
    const fitting = text.length <= room ? block : withText(block, cutText(text, room))
    if (fitting) kept.push(fitting)
    if (fitting !== block) omitted += text.length - (fitting ? textOfBlock(fitting).length : 0)
    room = Math.max(0, room - text.length)
  }
  return { kept, omitted }
}
