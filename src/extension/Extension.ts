/**
 * What an extension of the server is made of. Tasks, the gateway and tool search are built from this, `Hooks` and the
 * Registry's entries.
 */
import type { Entries, Service } from "../core/Registry.ts"
import { memoise } from "../internal/memo.ts"

export { onNotification, onRequest } from "../core/Connection.ts"
export type { Entries, Entry, Extension, Listening, Subscriber, Template, Work } from "../core/Registry.ts"
export { cut, cutMark, cutText, defaultMaxChars, textOfBlock } from "../internal/cut.ts"
export { needsOldTask } from "../internal/needsOldTask.ts"
export { portableName } from "../internal/portableName.ts"
export { Abandon } from "../protocol/internal/abandon.ts"
export { appsClient, isVisibleTo, showsViews, viewOf } from "./internal/uiMeta.ts"
export { brief } from "../protocol/Errors.ts"
export { refresh } from "../server/internal/extensions.ts"
export { calledWith, callTool } from "../server/internal/featureRoutes.ts"
export { mapTools } from "./internal/mapTools.ts"
export { renameInViews } from "./internal/renamingView.ts"
export { bindingOf, maxRounds, patience, Phases } from "../server/internal/rounds.ts"

const byName = memoise((tools: ReadonlyArray<Entries["tools"]>) => new Map(tools.map((tool) => [tool.key, tool])))

/** The tool that callers know by this name, whichever combinators stand between this Registry and the server. */
export const toolNamed = (registry: Service, name: string): Entries["tools"] | undefined =>
  byName(registry.list("tools")).get(name)
