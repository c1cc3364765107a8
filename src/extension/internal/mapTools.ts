/**
 * The one mechanism under the `Tools` combinators: a Registry that changes each tool on its way to the real one.
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { type Entries, type Kind, Registry, type Service } from "../../core/Registry.ts"
import { memoise } from "../../internal/memo.ts"
import type * as Wire from "../../protocol/Wire.ts"
import type { Middleware } from "../../server/Middleware.ts"
import { capture, type Provide } from "../../server/internal/handlerServices.ts"
import { renameInViews } from "./renamingView.ts"

export type ToolEntry = Entries["tools"]

/** Something that the author named, and so probably misspelt if no tool bears it out. */
export interface Expectation {
  readonly isMetBy: (tool: Wire.Tool) => boolean
  readonly otherwise: string
}

export interface Mapping {
  readonly expects: ReadonlyArray<Expectation>
  /** The name that callers use, or nothing if the name alone shows that the tool is left out. */
  readonly name?: (name: string) => string | undefined
  /** The changed entry, or nothing to leave it out. */
  readonly entry?: (tool: ToolEntry, provide: Provide) => Effect.Effect<ToolEntry | undefined>
}

const named = (tool: ToolEntry, name: string): ToolEntry =>
  name === tool.key
    ? tool
    : {
        ...tool,
        key: name,
        listing: { ...tool.listing, name },
        handle: (params) => tool.handle({ ...params, name: tool.key })
      }

/** The Layers that have given their tools to a combinator, in each build. */
const usedIn = memoise((_build: Layer.MemoMap) => new WeakSet<object>())

const usedTwice =
  "One Layer of features is under two Tools combinators, but Effect builds it only once. Wrap each use in Layer.fresh."

export const mapTools =
  ({ entry = Effect.succeed, expects, name: outerName = (name) => name }: Mapping): Middleware =>
  <A, E, R>(features: Layer.Layer<A, E, R>): never => {
    const build = Effect.fnUntraced(function* (memoMap: Layer.MemoMap, scope: Scope.Scope) {
      const outer = yield* Registry
      const provide = yield* capture()
      const renaming = { registry: outer, names: new Map<string, string>(), prefix: "" }
      let unmet: ReadonlyArray<Expectation> | undefined

      const addTool = Effect.fnUntraced(function* (tool: ToolEntry) {
        usedIn(memoMap).add(features)
        unmet = (unmet ?? expects).filter(({ isMetBy }) => !isMetBy(tool.listing))
        const name = outerName(tool.key)
        const changed = name === undefined ? undefined : yield* entry(tool, provide)
        if (changed === undefined) return
        renaming.names.set(tool.key, name!)
        yield* outer.add("tools", named(changed, name!))
      })
      const withNewNames = (resource: Entries["resources"]): Entries["resources"] => ({
        ...resource,
        handle: (params) => Effect.flatMap(resource.handle(params), (result) => renameInViews(result, renaming))
      })
      const add = <K extends Kind>(kind: K, added: Entries[K]): Effect.Effect<void, never, Scope.Scope> =>
        kind === "tools"
          ? addTool(added as ToolEntry)
          : outer.add(
              kind,
              kind.startsWith("resource") ? (withNewNames(added as Entries["resources"]) as Entries[K]) : added
            )

      // A gateway asks whether a name is taken before it adds a tool.
      const get: Service["get"] = (kind, key) => {
        const name = kind === "tools" ? outerName(key) : key
        return name === undefined ? undefined : outer.get(kind, name)
      }

      const inner = Layer.provide(features, Layer.succeed(Registry, { ...outer, add, get }))
      const built = yield* Layer.buildWithMemoMap(inner, memoMap, scope)
      if (unmet === undefined && usedIn(memoMap).has(features)) return yield* Effect.die(new Error(usedTwice))
      // Without any tool so far, as when an upstream is down, nothing can be said about the names.
      for (const { otherwise } of unmet ?? []) yield* Effect.logWarning(otherwise)
      return built
    })
    const layerFor = memoise((_outer: Service) => Layer.fromBuildMemo(build))
    return Layer.fromBuild((memoMap, scope) =>
      Registry.use((outer) => Layer.buildWithMemoMap(layerFor(outer), memoMap, scope))
    ) as never
  }
