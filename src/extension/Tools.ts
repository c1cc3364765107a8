/**
 * Combinators that choose and reshape the tools of any Layer of features: your own, an adapter's or a gateway's.
 * Each applies to whatever that Layer registers, then or later. A tool that is left out is never registered, so it
 * cannot be called. Resources and prompts pass unchanged.
 */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { ProtocolError } from "../protocol/Errors.ts"
import type * as Wire from "../protocol/Wire.ts"
import { listsArgument, requiresArgument, withoutArguments } from "./internal/toolArguments.ts"
import { type Expectation, mapTools } from "./internal/mapTools.ts"
import type { Middleware } from "../server/Middleware.ts"

/** Which tools are meant: a name, in which `*` stands for any text, a RegExp, a definition, or a test of the listing. */
export type Matcher = string | RegExp | { readonly key: string } | ((tool: Wire.Tool) => boolean)

/** What `describe` changes. Annotations are merged with those that the tool has. */
export type Description = Pick<Wire.Tool, "title" | "description" | "annotations">

/** An argument's value as JSON, or an Effect that finds it anew for each call. */
export type Fixed = Schema.Json | Effect.Effect<Schema.Json, ProtocolError, unknown>

type ByName = Exclude<Matcher, (tool: Wire.Tool) => boolean>

const isByName = (matcher: Matcher): matcher is ByName => typeof matcher !== "function"

const testOfName = (matcher: ByName): ((name: string) => boolean) => {
  // Unlike `test`, `search` keeps no position between uses of a global RegExp.
  if (matcher instanceof RegExp) return (name) => name.search(matcher) >= 0
  if (typeof matcher !== "string") return (name) => name === matcher.key
  const literals = matcher.split("*").map((literal) => literal.replace(/\W/g, "\\$&"))
  return testOfName(new RegExp(`^${literals.join(".*")}$`, "s"))
}

const testOfNames = (matchers: ReadonlyArray<Matcher>): ((name: string) => boolean) => {
  const tests = matchers.filter(isByName).map(testOfName)
  return (name) => tests.some((test) => test(name))
}

/** Whether any of the matchers means this tool. */
export const matches = (...matchers: ReadonlyArray<Matcher>): ((tool: Wire.Tool) => boolean) => {
  const isNamed = testOfNames(matchers)
  return (tool) => isNamed(tool.name) || matchers.some((matcher) => !isByName(matcher) && matcher(tool))
}

const expectTools = (matchers: ReadonlyArray<Matcher>): ReadonlyArray<Expectation> =>
  matchers.filter(isByName).map((matcher) => ({
    isMetBy: matches(matcher),
    otherwise: `No tool matches ${Predicate.hasProperty(matcher, "key") ? matcher.key : matcher}`
  }))

/**
 * Keeps the tools that match, and no others.
 *
 * @example
 * ```ts
 * import { Tools } from "mcp-effect"
 *
 * const issuesAndReads = Tools.pick("issues_*", (tool) => tool.annotations?.readOnlyHint === true)
 * ```
 */
export const pick = (...matchers: ReadonlyArray<Matcher>): Middleware => {
  const isPicked = matches(...matchers)
  const isNamed = testOfNames(matchers)
  return mapTools({
    expects: expectTools(matchers),
    name: (name) => (isNamed(name) || !matchers.every(isByName) ? name : undefined),
    entry: (tool) => Effect.succeed(isPicked(tool.listing) ? tool : undefined)
  })
}

/**
 * Leaves out the tools that match.
 *
 * @example
 * ```ts
 * import { Tools } from "mcp-effect"
 *
 * const withoutDeletes = Tools.omit("delete_*")
 * ```
 */
export const omit = (...matchers: ReadonlyArray<Matcher>): Middleware => {
  const isOmitted = matches(...matchers)
  const isNamed = testOfNames(matchers)
  return mapTools({
    expects: expectTools(matchers),
    name: (name) => (isNamed(name) ? undefined : name),
    entry: (tool) => Effect.succeed(isOmitted(tool.listing) ? undefined : tool)
  })
}

const expectKeys = (byName: object): ReadonlyArray<Expectation> =>
  typeof byName === "function" ? [] : expectTools(Object.keys(byName).map((key) => ({ key })))

const lookUp = <A>(table: { readonly [name: string]: A }, name: string): A | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined

/**
 * Gives tools other names, from a table or a function. The old names are gone.
 *
 * @example
 * ```ts
 * import { Tools } from "mcp-effect"
 *
 * const plainer = Tools.rename({ issues_list_for_repo: "list_issues" })
 * ```
 */
export const rename = (names: { readonly [name: string]: string } | ((name: string) => string)): Middleware =>
  mapTools({
    expects: expectKeys(names),
    name: typeof names === "function" ? names : (name) => lookUp(names, name) ?? name
  })

/**
 * Puts text before each tool's name.
 *
 * @example
 * ```ts
 * import { Tools } from "mcp-effect"
 *
 * const underGitHub = Tools.prefix("github_")
 * ```
 */
export const prefix = (text: string): Middleware => rename((name) => text + name)

/**
 * Changes what the model is told about tools, from a table or a function. A string is the description.
 *
 * @example
 * ```ts
 * import { Tools } from "mcp-effect"
 *
 * const clearer = Tools.describe({
 *   search: "Finds open tickets by their words.",
 *   close: { title: "Close a ticket", annotations: { destructiveHint: false } }
 * })
 * ```
 */
export const describe = (
  descriptions:
    | { readonly [name: string]: string | Description }
    | ((tool: Wire.Tool) => string | Description | undefined)
): Middleware =>
  mapTools({
    expects: expectKeys(descriptions),
    entry: (tool) => {
      const given = typeof descriptions === "function" ? descriptions(tool.listing) : lookUp(descriptions, tool.key)
      if (given === undefined) return Effect.succeed(tool)
      const change: Description = typeof given === "string" ? { description: given } : given
      const annotations = change.annotations
        ? { ...tool.listing.annotations, ...change.annotations }
        : tool.listing.annotations
      return Effect.succeed({ ...tool, listing: { ...tool.listing, ...change, annotations } })
    }
  })

/** Takes arguments away from the caller. Those without a value in `values` are simply never sent. */
const takeArguments = (
  names: ReadonlyArray<string>,
  values: { readonly [name: string]: Fixed },
  matchers: ReadonlyArray<Matcher>
): Middleware => {
  const isMeant = matchers.length > 0 ? matches(...matchers) : Predicate.isObject
  const expectArgument = (name: string): Expectation => ({
    isMetBy: (tool) => isMeant(tool) && listsArgument(tool, name),
    otherwise: `No tool has the argument ${name}`
  })
  return mapTools({
    expects: [...expectTools(matchers), ...names.map(expectArgument)],
    entry: (tool, provide) => {
      if (!isMeant(tool.listing)) return Effect.succeed(tool)
      const needed = names.find((name) => !Object.hasOwn(values, name) && requiresArgument(tool.listing, name))
      if (needed !== undefined) {
        const problem = `Tool ${tool.key} is left out: it requires ${needed}, which can be fixed but not hidden`
        return Effect.as(Effect.logError(problem), undefined)
      }
      const supplied = Object.entries(values)
        .filter(([name]) => listsArgument(tool.listing, name))
        .map(([name, value]) => [name, Effect.isEffect(value) ? value : Effect.succeed(value)] as const)
      return Effect.succeed(
        withoutArguments(
          tool,
          names,
          provide(() => Effect.all(Object.fromEntries(supplied)))
        )
      )
    }
  })
}

/**
 * Gives arguments their values, in the tools that match, or in all tools if no matcher is given. The arguments are
 * no longer listed, and a call that has one is refused.
 *
 * @example
 * ```ts
 * import { Tools } from "mcp-effect"
 *
 * const oneRepository = Tools.fix({ owner: "acme", repo: "site" })
 * ```
 */
export const fix = <const Values extends { readonly [name: string]: Fixed }>(
  values: Values,
  ...matchers: ReadonlyArray<Matcher>
): Middleware<Effect.Services<Values[keyof Values]>> => takeArguments(Object.keys(values), values, matchers)

/**
 * Takes optional arguments away, in the tools that match, or in all tools if no matcher is given. The tool goes by
 * its own defaults, and a call that has one of them is refused.
 *
 * @example
 * ```ts
 * import { Tools } from "mcp-effect"
 *
 * const neverForced = Tools.hide(["force"], "git_*")
 * ```
 */
export const hide = (names: string | ReadonlyArray<string>, ...matchers: ReadonlyArray<Matcher>): Middleware =>
  takeArguments([names].flat(), {}, matchers)
