/**
 * From one server's entry, in any host's words, to its address and the tools that it allows.
 */
import { existsSync } from "node:fs"
import { resolve } from "node:path"
import { parseEnv } from "node:util"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { guarded } from "../../internal/secrets.ts"
import { asSchema as asObject } from "../../schema/JsonSchema.ts"
import * as Validator from "../../schema/Validator.ts"
import * as CommandLine from "../../transport/internal/commandLine.ts"
import type { Command } from "../../transport/Process.ts"
import { isAmong } from "./layouts.ts"
import * as Variables from "./variables.ts"

/** A server at a URL. */
export interface Remote {
  readonly url: string
  readonly headers: { readonly [name: string]: string | Redacted.Redacted | undefined }
  /** What variables have put into the URL. */
  readonly secrets?: ReadonlyArray<Redacted.Redacted> | undefined
}

/** How to reach a server. Values that may be secrets are `Redacted`. */
export type Address = Command | Remote

const Scalar = Schema.Union([Schema.String, Schema.Finite, Schema.Boolean])
const scalars = Schema.optional(Schema.Record(Schema.String, Schema.NullOr(Scalar)))
const text = Schema.optional(Schema.String)
const texts = Schema.optional(Schema.Array(Schema.String))
const flag = Schema.optional(Schema.Literals([true, false, "true", "false"]))

const Entry = Schema.Struct({
  type: text,
  command: text,
  args: Schema.optional(Schema.Array(Scalar)),
  cwd: text,
  env: scalars,
  environment: scalars,
  envFile: text,
  env_vars: texts,
  startup_timeout_sec: Schema.optional(Schema.Finite.check(Schema.isGreaterThan(0))),
  url: text,
  serverUrl: text,
  httpUrl: text,
  headers: scalars,
  http_headers: scalars,
  env_http_headers: Schema.optional(Schema.Record(Schema.String, Schema.String)),
  bearer_token_env_var: text,
  headersHelper: text,
  // These are checked here, so that a mistake in them stops the server rather than lets everything through.
  enabled: flag,
  disabled: flag,
  includeTools: texts,
  enabledTools: texts,
  enabled_tools: texts,
  excludeTools: texts,
  disabledTools: texts,
  disabled_tools: texts
})
type Entry = typeof Entry.Type

const shape = Validator.wire(Entry)

const bare = (key: string): string => key.toLowerCase().replace(/[\W_]/g, "")

/** A key such as `exclude_tools` or `Args` would be ignored, and the server run with what it was meant to prevent. */
const misspelt = (json: unknown): string | undefined => {
  const known = Object.keys(Entry.fields)
  const key = Object.keys(asObject(json)).find(
    (own) => !known.includes(own) && /^\s*[a-z]/i.test(own) && known.map(bare).includes(bare(own))
  )
  return key && `${JSON.stringify(key)} must be spelled "${known.find((each) => bare(each) === bare(key))}"`
}

/** opencode gives the command and its arguments as one list, and Zed once gave them as an object. */
const flattened = (json: unknown): unknown => {
  if (!Predicate.isObject(json)) return json
  const { command } = json
  if (Array.isArray(command)) return { ...json, command: command[0], args: command.slice(1).concat(json.args ?? []) }
  return Predicate.isObject(command) ? { ...json, ...command, command: command.path } : json
}

export const isDisabled = (json: unknown): boolean => {
  const { disabled, enabled } = asObject(json)
  return disabled === true || disabled === "true" || enabled === false || enabled === "false"
}

export const allowsTool = (json: unknown, tool: string): boolean => {
  const lists = (...keys: ReadonlyArray<string>): ReadonlyArray<ReadonlyArray<string>> =>
    keys
      .map((key) => asObject(json)[key])
      .filter(Array.isArray)
      // Gemini allows a tool's parameters after its name.
      .map((list) => list.filter(Predicate.isString).map((name) => name.split("(")[0]!.trim()))
  return (
    lists("includeTools", "enabledTools", "enabled_tools", "tools").every((list) => isAmong(list, tool)) &&
    !lists("excludeTools", "disabledTools", "disabled_tools").some((list) => isAmong(list, tool))
  )
}

/** Where a file's entries are read. */
export interface Setting extends Variables.Surroundings {
  /** The folder in which the host starts servers, if it is not ours. */
  readonly cwd: string | undefined
}

/** People type a whole command line as the command. A path with a space in it stays whole. */
const commandOf = (line: string, cwd: string): Effect.Effect<Pick<Command, "command" | "args">, string> => {
  const [first = "", second] = line.split(/\s/, 2)
  const isFile = (path: string): boolean => existsSync(resolve(cwd, path))
  const isLine =
    /^["']/.test(line) || (second !== undefined && !isFile(line) && (!/[/\\]/.test(first) || isFile(first)))
  // Only a shell would read a bare tilde, so it is quoted here and filled in afterwards.
  return isLine
    ? CommandLine.split(line.replace(/(?<=[\s=])~(?=\/)/g, "'~'"))
    : Effect.succeed({ command: line, args: [] })
}

export const addressOf: (json: unknown, setting: Setting) => Effect.Effect<Address, string> = Effect.fnUntraced(
  function* (json, setting) {
    const typo = misspelt(json)
    if (typo) return yield* Effect.fail(typo)
    // The value that was found is not repeated, as it may hold a secret.
    const entry: Entry = yield* Effect.mapError(shape.decode(flattened(json)), (why) => why.replace(/, got .*/s, ""))
    const secrets: Array<string> = []
    const expander = (own: (name: string) => string | undefined) => {
      const expand = Variables.expander(setting, own, (value) => void secrets.push(value))
      return (value: string | number | boolean) => Effect.map(expand(String(value)), Variables.withHome)
    }

    // A value in `env` refers to our environment, as in "PATH": "${PATH}:/opt/bin", or else to its neighbours.
    const env = new Map<string, string | undefined>()
    const inEnv = expander((name) => Variables.fromEnvironment(name) ?? env.get(name))
    if (entry.envFile) {
      const saved = yield* Variables.textOf(resolve(setting.workspace, yield* inEnv(entry.envFile)))
      for (const [name, value] of Object.entries(parseEnv(saved))) env.set(name, value)
    }
    for (const name of entry.env_vars ?? []) env.set(name, Variables.fromEnvironment(name))
    const given = Object.entries({ ...entry.environment, ...entry.env })
    const refers = ([, value]: (typeof given)[number]): number => Number(/[${%]/.test(String(value)))
    for (const [name, value] of given.toSorted((a, b) => refers(a) - refers(b))) {
      env.set(name, Predicate.isNullish(value) ? undefined : yield* inEnv(value))
    }
    const expand = expander((name) => env.get(name) ?? Variables.fromEnvironment(name))

    const secretsIn = (...texts: ReadonlyArray<string>): Pick<Address, "secrets"> => {
      const found = [...new Set(secrets)].filter((value) => value !== "" && texts.some((each) => each.includes(value)))
      return found.length > 0 ? { secrets: found.map((value) => Redacted.make(value)) } : {}
    }

    const isLocal = entry.type === "stdio" || entry.type === "local"
    const url = (isLocal && entry.command ? "" : entry.httpUrl || entry.url || entry.serverUrl)?.trim()
    const line = (url && entry.type && !isLocal ? "" : entry.command)?.trim()
    if (line && url) return yield* Effect.fail(`it has both a "command" and a "url"`)
    if (!line && !url) return yield* Effect.fail(Predicate.hasProperty(json, "settings") ? isExtension : needsOne)

    if (url) {
      if (entry.headersHelper) return yield* Effect.fail(`"headersHelper" is not run. Give "headers" instead.`)
      const headers = new Map<string, string | undefined>()
      for (const [name, value] of Object.entries({ ...entry.http_headers, ...entry.headers })) {
        if (Predicate.isNotNullish(value)) headers.set(name.trim(), (yield* expand(value)).trim())
      }
      for (const [name, variable] of Object.entries(entry.env_http_headers ?? {})) {
        headers.set(name, Variables.fromEnvironment(variable) || headers.get(name))
      }
      if (entry.bearer_token_env_var) {
        const token = Variables.fromEnvironment(entry.bearer_token_env_var)?.trim()
        // The name is not repeated, as it may be the token itself, given by mistake.
        if (!token) return yield* Effect.fail(`the environment variable that "bearer_token_env_var" names is not set`)
        headers.set("Authorization", `Bearer ${token}`)
      }
      const address = { url: yield* expand(url), headers: guarded(Object.fromEntries(headers), secrets) }
      return /^(http|ws)s?:$/.test(URL.parse(address.url)?.protocol ?? "")
        ? { ...address, ...secretsIn(address.url) }
        : yield* Effect.fail(needsScheme)
    }

    const cwd = entry.cwd ? resolve(setting.workspace, yield* expand(entry.cwd)) : setting.cwd
    const { args: first = [], command } = yield* commandOf(yield* expand(line!), cwd ?? ".")
    const args = [...first.map(Variables.withHome), ...(yield* Effect.forEach(entry.args ?? [], expand))]
    return {
      command,
      args,
      ...secretsIn(...args),
      env: guarded(Object.fromEntries(env), secrets),
      cwd,
      startupTimeout: entry.startup_timeout_sec && entry.startup_timeout_sec * 1000
    }
  }
)

const needsOne = `it needs a "command" or a "url"`
const isExtension = "it comes from an editor's extension, which only that editor can start"
const needsScheme = "its URL must start with http://, https://, ws:// or wss://"
