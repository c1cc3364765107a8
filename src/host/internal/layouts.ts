/**
 * Where each host keeps its servers in its file, and the settings beside them that turn a server or a tool off.
 */
import { dirname, resolve } from "node:path"
import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../protocol/Wire.ts"
import { asSchema as asObject } from "../../schema/JsonSchema.ts"
import { matches } from "../../extension/Tools.ts"

/** A server's entry, not yet checked. */
export interface Found {
  readonly name: string
  readonly json: unknown
  readonly isOff: boolean
  /** Whether the settings outside the entry allow this tool. */
  readonly allows: (tool: string) => boolean
  /** The folder of the Claude Code project that it belongs to. */
  readonly project: string | undefined
}

/** Of two entries with one name, the one in the later place counts. */
const places: ReadonlyArray<ReadonlyArray<string>> = [
  ["customizations", "vscode", "mcp", "servers"], // A dev container
  ["settings", "mcp", "servers"], // A VS Code workspace
  ["mcp", "servers"], // VS Code's settings, opencode
  ["mcp.servers"],
  ["context_servers"], // Zed
  ["mcp_servers"], // Codex
  ["servers"], // VS Code
  ["mcpServers"]
]

const at = (root: unknown, ...path: ReadonlyArray<string>): unknown =>
  path.reduce((parent, key) => asObject(parent)[key], root)

const textsAt = (root: unknown, ...path: ReadonlyArray<string>): ReadonlyArray<string> =>
  [at(root, ...path)].flat().filter(Predicate.isString)

const looksLikeServer = (json: unknown): boolean =>
  ["command", "url", "serverUrl", "httpUrl", "type"].some((key) => Predicate.isNotUndefined(at(json, key))) &&
  !Predicate.isObject(at(json, "type"))

/** The entries of a map of servers, or of a list in which each has a `name`. */
const entriesOf = (servers: unknown): ReadonlyArray<readonly [string, unknown]> =>
  Array.isArray(servers)
    ? servers.map((json, index) => [textsAt(json, "name")[0] ?? `server${index + 1}`, json])
    : // People keep a comment in JSON under a key such as "//".
      Object.entries(asObject(servers)).filter(
        ([key, json]) => !(/^(\/\/|[_$#])/.test(key) && !Predicate.isObject(json))
      )

/** Whether any of the patterns, in which `*` stands for any text, is the name. */
export const isAmong = (patterns: ReadonlyArray<string>, name: string): boolean =>
  matches(...patterns)({ name, inputSchema: {} })

const allowsTool =
  (root: JsonObject, server: string) =>
  (tool: string): boolean => {
    const denied = [
      ...textsAt(root, "excludeTools"), // Gemini
      ...textsAt(root, "tools", "exclude"),
      ...textsAt(root, "permissions", "deny") // Claude Code
    ]
    const spellings = [tool, `${server}__${tool}`, `mcp_${server}_${tool}`, `mcp__${server}__${tool}`, `mcp__${server}`]
    // In opencode, the last rule that matches decides.
    const own = `${server}_${tool}`.replace(/[^\w-]/g, "_")
    const rules = [root.tools, root.permission].flatMap((each) => Object.entries(asObject(each)))
    const verdict = rules.findLast(([pattern]) => isAmong([pattern], own))?.[1]
    return verdict !== false && verdict !== "deny" && !spellings.some((name) => isAmong(denied, name))
  }

/** Claude Code's project for a folder: the nearest that holds it. */
const projectOf = (root: JsonObject, folder: string): string | undefined =>
  Object.keys(asObject(root.projects)).find((key) => resolve(key) === folder) ??
  (dirname(folder) === folder ? undefined : projectOf(root, dirname(folder)))

/** The servers that the host would have when it is run in the folder. */
export const serversIn = (root: JsonObject, cwd: string): ReadonlyArray<Found> => {
  const project = projectOf(root, cwd)
  const settings = project === undefined ? undefined : at(root, "projects", project)
  const ofProject = new Map(entriesOf(at(settings, "mcpServers")))
  const listed = new Map([
    // opencode keeps them directly under the key where Gemini keeps settings.
    ...entriesOf(root.mcp).filter(([, json]) => looksLikeServer(json)),
    ...places.flatMap((path) => entriesOf(at(root, ...path))),
    ...ofProject
  ])
  // A plugin's file, or a snippet from a README, is the bare map.
  const isBare = listed.size === 0 && entriesOf(root).every(([, json]) => looksLikeServer(json))

  const only = at(root, "mcp", "allowed") ?? root.allowMCPServers
  const off = [
    ...textsAt(root, "mcp", "excluded"),
    ...textsAt(root, "excludeMCPServers"),
    ...[root, settings].flatMap((each) => textsAt(each, "disabledMcpServers"))
  ]
  return [...(isBare ? entriesOf(root) : listed)].map(([name, json]) => ({
    name,
    json,
    isOff: off.includes(name) || (Array.isArray(only) && only.length > 0 && !only.includes(name)),
    allows: allowsTool(root, name),
    project: ofProject.has(name) ? project : undefined
  }))
}

/** The folders of Claude Code's projects that have a server of this name or, without one, any server. */
export const projectsWith = (root: JsonObject, name: string | undefined): ReadonlyArray<string> =>
  Object.keys(asObject(root.projects)).filter((folder) =>
    entriesOf(at(root, "projects", folder, "mcpServers")).some(([own]) => own === (name ?? own))
  )

/** The default of each of VS Code's `inputs` that has one. */
export const inputDefaults = (root: JsonObject): ReadonlyMap<string, string> =>
  new Map(
    [root.inputs, at(root, "mcp", "inputs")]
      .flat()
      .flatMap((input) => textsAt(input, "default").map((text) => [textsAt(input, "id").join(), text] as const))
  )
