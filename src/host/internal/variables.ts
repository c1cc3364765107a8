/**
 * Fills in the variables of a host's file, in every host's spelling. Text that was filled in is not read again.
 */
import { readFile } from "node:fs/promises"
import { homedir } from "node:os"
import { basename, dirname, resolve, sep } from "node:path"
import * as Effect from "effect/Effect"
import { mayBeSecret } from "../../internal/secrets.ts"

export type Variables = ReadonlyMap<string, string>

/** What the variables of one file refer to. */
export interface Surroundings {
  /** The file's absolute path. */
  readonly path: string
  readonly workspace: string
  readonly inputDefaults: Variables
}

export const withHome = (text: string): string =>
  text.replace(/^(--?[\w-]+=)?~(?=$|[/\\])/, (_, flag: string = "") => flag + homedir())

/** A file as text, or why not. */
export const textOf = (path: string): Effect.Effect<string, string> =>
  Effect.tryPromise({
    try: async () => new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path)),
    catch: (cause) =>
      cause instanceof TypeError
        ? `Cannot read ${path}: it is not valid utf-8. Save it with that encoding.`
        : `Cannot read ${path}: ${(cause as Error).message}`
  })

export const fromEnvironment = (name: string): string | undefined =>
  Object.hasOwn(process.env, name) ? process.env[name] : undefined

const builtIns = ({ path, workspace }: Surroundings): Variables =>
  new Map([
    ...["workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR", "cwd"].map((name) => [name, workspace] as const),
    ["workspaceFolderBasename", basename(workspace)],
    ["CLAUDE_PLUGIN_ROOT", dirname(path)],
    ["extensionPath", dirname(path)],
    ["userHome", homedir()],
    ["pathSeparator", sep],
    ["/", sep]
  ])

const reference = new RegExp(
  [
    String.raw`\$\{(?:(?<kind>\w+):(?!-))?(?<name>[^\s:{}$%#]+|[A-Z]:[\\/][^{}]*)(?::-(?<fallback>(?:[^{}$]|\$(?!\{)|\$\{[^{}]*\})*))?\}`,
    String.raw`\{(?<bareKind>env|file):(?<bareName>[^{}]+)\}`,
    String.raw`\$(?<shell>[A-Za-z_]\w*)`,
    String.raw`%(?<windows>[A-Z_][A-Z_0-9]{2,})%`
  ].join("|"),
  "g"
)

/** Where `$NAME` cannot be part of a password or of a script: as a whole value, a token or the start of a path. */
const plainlyVariable = /^(Bearer )?\$[A-Z_][A-Z_0-9]*($|\/)/

/** The environment variable that stands in for an input that VS Code would ask for. */
const inputVariable = (id: string): string => `MCP_INPUT_${id.toUpperCase().replace(/\W/g, "_")}`

/** Fills in a text. `own` holds the entry's `env`, and `onSecret` hears of each value that may be one. */
export const expander = (
  surroundings: Surroundings,
  own: (name: string) => string | undefined,
  onSecret: (value: string) => void
): ((text: string) => Effect.Effect<string, string>) => {
  const known = builtIns(surroundings)
  const isGemini = basename(dirname(surroundings.path)) === ".gemini"
  const secret = (value: string): string => (onSecret(value), value)
  const variable = (name: string, value: string): string =>
    !known.has(name) && mayBeSecret(name, value) ? secret(value) : value
  const unset = (whole: string, name: string): Effect.Effect<never, string> =>
    Effect.fail(`${whole} has no value. Set the environment variable ${name}.`)

  const valueOf = ({ 0: whole, groups = {}, input }: RegExpExecArray): Effect.Effect<string, string> => {
    const { bareKind, bareName, fallback, kind = bareKind, name = bareName!, shell, windows } = groups
    const orWhole = (key: string, value: string | undefined): Effect.Effect<string> =>
      Effect.succeed(value === undefined ? whole : variable(key, value))
    if (windows) return orWhole(windows, fromEnvironment(windows))
    if (shell) {
      const value = isGemini || plainlyVariable.test(input) ? own(shell) : undefined
      return value === undefined && isGemini && plainlyVariable.test(input)
        ? unset(whole, shell)
        : orWhole(shell, value)
    }
    switch (kind) {
      case "file":
        return Effect.map(textOf(resolve(dirname(surroundings.path), withHome(name))), (text) => secret(text.trim()))
      case "input": {
        const given = fromEnvironment(inputVariable(name))
        const value = given === undefined ? (surroundings.inputDefaults.get(name) ?? fallback) : secret(given)
        return value === undefined ? unset(whole, inputVariable(name)) : Effect.succeed(value)
      }
      case "env":
      case "localEnv":
      case undefined: {
        // A script in the arguments has parameters of its own.
        if (!known.has(name) && !/^[A-Za-z_][\w.-]*$/.test(name)) return Effect.succeed(whole)
        const value = (kind ? fromEnvironment(name) : known.get(name)) ?? own(name)
        if (!value && fallback !== undefined) return expand(fallback)
        return value === undefined ? unset(whole, name) : orWhole(name, value)
      }
      default:
        return Effect.fail(`${whole} has a value only in its own editor. Write the value, or use \${env:NAME}.`)
    }
  }

  const expand = Effect.fnUntraced(function* (text: string) {
    let filled = ""
    let from = 0
    for (const match of text.matchAll(reference)) {
      filled += text.slice(from, match.index) + (yield* valueOf(match))
      from = match.index + match[0].length
    }
    return filled + text.slice(from)
  })
  return expand
}
