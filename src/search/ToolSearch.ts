/**
 * Takes tools out of the list, and gives the model a way to find and call them. The tools stay in the Registry, and a
 * call through `call_tool` is served as a direct call of its target, so nothing about them changes but the listing.
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Call, type Caller, Extension, type Middleware, Registry, Tool, ToolError, Tools, type Wire } from "../index.ts"
import * as ToolIndex from "./internal/toolIndex.ts"

/** How tools are searched. */
export interface Options {
  /** The tools that stay in the list. A search finds them too, but `call_tool` does not call them. */
  readonly pinned?: ReadonlyArray<Tools.Matcher> | undefined
  /** What the tools are for, such as "GitHub and Slack". It tells the model when a search is worth making. */
  readonly about?: string | undefined
  /** Put before the names `search_tools` and `call_tool`. */
  readonly prefix?: string | undefined
}

type Entry = Extension.Entries["tools"]

/** Tells a client which of the two tools this is, so that it can apply its own rules to what is called through them. */
const roleKey = "mcp-effect/search"

const defaultLimit = 5

const Query = {
  query: Schema.String.check(Schema.isMaxLength(500)).annotate({
    description: 'A few words for the action and its object, such as "create issue", or a tool\'s name.'
  }),
  limit: Schema.optionalKey(
    Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 50 })).annotate({
      description: `How many tools to give at most. The default is ${defaultLimit}.`
    })
  )
}

const Target = {
  name: Schema.String,
  arguments: Schema.optionalKey(
    Schema.Record(Schema.String, Schema.Unknown).annotate({ description: "As the tool's inputSchema describes them." })
  )
}

const Found = Schema.Struct({ tools: Schema.Array(Schema.Record(Schema.String, Schema.Unknown)) })

/** What a model needs in order to choose a tool and call it. */
const described = ({ annotations, description, inputSchema, name, title }: Wire.Tool): Wire.JsonObject =>
  Object.fromEntries(
    Object.entries({ name, title, description, inputSchema, annotations }).filter(([, value]) => value)
  )

/** A host must find an app's tools in the list, and some of them are not for the model. */
const belongsToApp = (tool: Wire.Tool): boolean =>
  Extension.viewOf(tool) !== undefined || !Extension.isVisibleTo(tool, "model")

const ownTools = (registry: Registry["Service"], mark: symbol, { about, prefix = "" }: Options) => {
  const SearchTools = Tool.make(`${prefix}search_tools`, {
    description: `Finds tools${about ? ` for ${about}` : ""}, and gives their input schemas. Most tools are not listed, so search before you conclude that there is none for a task. If nothing fits, try other words.`,
    input: Query,
    success: Found,
    annotations: { readOnlyHint: true, openWorldHint: false },
    _meta: { [roleKey]: "search" }
  })
  const CallTool = Tool.make(`${prefix}call_tool`, {
    description: `Calls a tool that ${SearchTools.key} has found.`,
    input: Target,
    _meta: { [roleKey]: "call" }
  })

  // The server's own list is read, so that whatever is applied outside the search counts too.
  const indexes = new WeakMap<ReadonlyArray<Entry>, (query: string) => ReadonlyArray<Entry>>()
  const rank = (query: string): ReadonlyArray<Entry> => {
    const all = registry.list("tools")
    if (!indexes.has(all)) {
      const members = all.filter((tool) => mark in tool)
      const index = ToolIndex.make(members.map(({ listing }) => listing))
      indexes.set(all, (words) => index(words).map((position) => members[position]!))
    }
    return indexes.get(all)!(query)
  }
  const isOffered = (tool: Entry | undefined, caller: Caller): boolean =>
    tool !== undefined && mark in tool && (tool.visible?.(caller) ?? true)

  const search = SearchTools.toLayer(
    Effect.fnUntraced(function* ({ limit = defaultLimit, query }) {
      const caller = yield* Call.caller
      yield* Effect.ignore(Extension.refresh(registry, "tools"))
      const found = rank(query).filter((tool) => isOffered(tool, caller))
      return { tools: found.slice(0, limit).map(({ listing }) => described(listing)) }
    })
  )

  const redirect: Entry["redirect"] = (params, caller) => {
    const { arguments: given, name, ...unknown } = params.arguments ?? {}
    const args = given ?? {}
    const isWellFormed = Predicate.isString(name) && Predicate.isObject(args) && Object.keys(unknown).length === 0
    if (!isWellFormed) return undefined
    // A host approves a listed tool by its own name, which a call through this one would get around.
    const target = Extension.toolNamed(registry, name)
    return isOffered(target, caller) && target!.unlisted ? { ...params, name, arguments: args } : undefined
  }
  // The handler gets only the calls that lead nowhere.
  const call = CallTool.toLayer(({ name }) =>
    Effect.flatMap(Call.caller, (caller) => {
      const message = isOffered(Extension.toolNamed(registry, name), caller)
        ? `${name} is in your list of tools. Call it directly.`
        : `Unknown tool: ${Extension.brief(name)}. Find one with ${SearchTools.key}.`
      return Effect.fail(new ToolError({ message }))
    })
  )
  return Layer.merge(
    search,
    Extension.mapTools({ expects: [], entry: (tool) => Effect.succeed({ ...tool, redirect }) })(call)
  )
}

/**
 * Lists `search_tools` and `call_tool` in place of these features' tools, beside any that are pinned.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Process } from "mcp-effect"
 * import { Gateway } from "mcp-effect/gateway"
 * import { ToolSearch } from "mcp-effect/search"
 *
 * const features = Gateway.layer({ name: "github" }).pipe(
 *   Layer.provide(Process.layer("github-mcp-server stdio")),
 *   ToolSearch.enable({ about: "GitHub", pinned: ["get_me"] })
 * )
 * ```
 */
export const enable =
  (options: Options = {}): Middleware.Middleware =>
  <A, E, R>(features: Layer.Layer<A, E, R>): never => {
    const { pinned = [] } = options
    const mark = Symbol("searchable")
    const isPinned = Tools.matches(...pinned)
    const behindSearch = Extension.mapTools({
      expects: pinned.filter(Predicate.isString).map((name) => ({
        isMetBy: Tools.matches(name),
        otherwise: `No tool matches ${name}`
      })),
      entry: (tool) =>
        Effect.succeed(
          tool.unlisted || belongsToApp(tool.listing)
            ? tool
            : { ...tool, unlisted: !isPinned(tool.listing), [mark]: true }
        )
    })
    // These two come first, so that a gateway reports an upstream's tool of the same name as a clash.
    const own = Layer.unwrap(Registry.useSync((registry) => ownTools(registry, mark, options)))
    return Layer.provide(behindSearch(features), own) as never
  }
