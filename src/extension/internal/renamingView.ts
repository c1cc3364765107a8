/**
 * An MCP App's page calls its server's tools by the names that they were written with. Where those have been changed on
 * the way, the page is served with a script before its own that translates them, whatever library it uses.
 * A second name for each tool would not do: it would be a way around middleware, and two servers could both want it.
 */
import * as Effect from "effect/Effect"
import * as Base64 from "effect/encoding/Base64"
import * as Result from "effect/Result"
import { Call } from "../../core/Call.ts"
import type { Service, Work } from "../../core/Registry.ts"
import { mimeType } from "./uiMeta.ts"
import type * as Wire from "../../protocol/Wire.ts"

/** How tools have been renamed. */
export interface Renaming {
  /** Where the tools are, under their new names. */
  readonly registry: Service
  /** From each tool's own name to its new one. */
  readonly names: ReadonlyMap<string, string>
  /** Put before any other name, so that the page cannot reach another server's tool. */
  readonly prefix: string
}

/** The parent window is of another origin and cannot be changed, so a stand-in takes its place, in events too. */
const translator = `(pairs, prefix) => {
  const host = window.parent
  const names = new Map(pairs)
  const outward = (call) => ({ ...call, params: { ...call.params, name: names.get(call.params.name) ?? prefix + call.params.name } })
  const standIn = { postMessage: (data, ...rest) => host.postMessage(data?.method === "tools/call" ? outward(data) : data, ...rest) }
  const { get } = Object.getOwnPropertyDescriptor(MessageEvent.prototype, "source")
  Object.defineProperty(MessageEvent.prototype, "source", { get() { return get.call(this) === host ? standIn : get.call(this) } })
  window.parent = standIn
  addEventListener("message", ({ data }) => {
    const tool = (data?.result?.hostContext ?? data?.params)?.toolInfo?.tool
    if (tool) tool.name = pairs.find((pair) => pair[1] === tool.name)?.[0] ?? tool.name
  })
}`

const isView = (item: Wire.ResourceContents): boolean => item.mimeType?.replaceAll(" ", "") === mimeType

const withScript = (item: Wire.ResourceContents, script: string): Wire.ResourceContents => {
  const html = "text" in item ? item.text : Result.getOrUndefined(Base64.decodeString(item.blob))
  if (html === undefined) return item
  // Before the doctype, it would put the page in quirks mode.
  const start = /<!doctype[^>]*>/i.exec(html.slice(0, 4096).split(/<script/i)[0]!)
  const at = start ? start.index + start[0].length : 0
  return {
    uri: item.uri,
    mimeType: item.mimeType,
    _meta: item._meta,
    text: html.slice(0, at) + script + html.slice(at)
  }
}

/** The result of a read, in which each view knows the new names of the tools that the caller can see. */
export const renameInViews = (
  result: Wire.ReadResourceResult,
  { names, prefix, registry }: Renaming
): Work<Wire.ReadResourceResult> => {
  if (!result.contents.some(isView)) return Effect.succeed(result)
  if (prefix === "" && [...names].every(([own, listed]) => own === listed)) return Effect.succeed(result)
  return Call.useSync(({ caller }) => {
    const pairs = [...names].filter(([, listed]) => {
      const tool = registry.get("tools", listed)
      return tool && (tool.visible?.(caller) ?? true)
    })
    const given = JSON.stringify([pairs, prefix]).replaceAll("<", "\\u003c")
    const script = `<script>(${translator})(...${given})</script>`
    return { ...result, contents: result.contents.map((item) => (isView(item) ? withScript(item, script) : item)) }
  })
}
