/**
 * What the Apps extension puts in capabilities and in a tool's `_meta`. The gateway and `mcp-effect/ai` read it too.
 */
import * as Predicate from "effect/Predicate"
import type * as Wire from "../../protocol/Wire.ts"

const extensionId = "io.modelcontextprotocol/ui"

/** The type of a view's document. */
export const mimeType: string = "text/html;profile=mcp-app"

/** What a client that shows views declares. */
export const appsClient: { readonly id: string; readonly settings: Wire.JsonObject } = {
  id: extensionId,
  settings: { mimeTypes: [mimeType] }
}

/** Who can call a tool: the model, or the views of its server. */
export type Audience = "model" | "app"

export const uiOf = ({ _meta }: Wire.WithMeta): Wire.JsonObject => (Predicate.isObject(_meta?.ui) ? _meta.ui : {})

export const withUi = (tool: Wire.Tool, ui: Wire.JsonObject): Wire.Tool => ({
  ...tool,
  _meta: { ...tool._meta, ui: { ...uiOf(tool), ...ui } }
})

/** The URI of the view that shows a tool, if it has one. */
export const viewOf = (tool: Wire.Tool): string | undefined =>
  [uiOf(tool).resourceUri, tool._meta?.["ui/resourceUri"]].find(Predicate.isString)

/** Whether a listed tool is for the model, or for views. A tool that does not say is for both. */
export const isVisibleTo = (tool: Wire.Tool, audience: Audience): boolean => {
  const { visibility } = uiOf(tool)
  return !Array.isArray(visibility) || visibility.includes(audience)
}

/** Whether a client with these capabilities shows views. */
export const showsViews = ({ extensions }: Wire.ClientCapabilities): boolean => {
  const declared = extensions?.[extensionId]
  return Predicate.isObject(declared) && (!Array.isArray(declared.mimeTypes) || declared.mimeTypes.includes(mimeType))
}
