/**
 * From a folder or a value to resources and catalog entries. Files are read once, so a digest always fits its file.
 */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Yaml from "effect/encoding/Yaml"
import * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { Content, Registry, type Wire } from "../../index.ts"
import { SkillCatalog } from "./skillCatalog.ts"
import { bytesOf, digestOf, type Draft, encodePath, limitExceeded, parseManifest, textOf } from "./skillFormat.ts"
import { type Frontmatter, manifestName, rootOf } from "./skillMethods.ts"

/** A skill cannot be served. The message names it and its mistake. */
export class InvalidSkill extends Data.TaggedError("InvalidSkill")<{ readonly message: string }> {}

/** Where skills are served, and to whom. */
export interface SourceOptions {
  /** A path to put before theirs. With `acme/billing`, a skill is at `skill://acme/billing/NAME/SKILL.md`. */
  readonly prefix?: string | undefined
  /** The OAuth scopes that a caller needs. */
  readonly scopes?: ReadonlyArray<string> | undefined
}

/** A skill as data. A `Skill` of `effect/ai` is one. */
export interface Value {
  readonly frontmatter: Frontmatter
  /** The Markdown of SKILL.md. */
  readonly instructions: string
  /** The other files, by their paths within the skill. */
  readonly files?: { readonly [path: string]: string | Uint8Array } | undefined
}

interface Checked extends Pick<Draft, "files"> {
  readonly uri: string
  readonly frontmatter: Frontmatter
}

const problemWith = ({ description, name }: Wire.JsonObject, directory: string | undefined): string | undefined => {
  if (typeof name !== "string") return "its frontmatter needs a name, as text"
  if (!/^(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*$/.test(name)) {
    return `the name ${JSON.stringify(name)} must be up to 64 lowercase letters, digits and single hyphens`
  }
  if (name !== (directory ?? name)) return `the name ${name} must be that of its directory, ${directory}`
  if (typeof description !== "string" || description.trim() === "")
    return "its frontmatter needs a description, as text"
  return [...description].length > 1024 ? "its description must be at most 1024 characters" : undefined
}

const check = ({ files, origin, segments }: Draft, prefix = ""): Result.Result<Checked, string> =>
  parseManifest(files.get(manifestName)!).pipe(
    Result.flatMap(({ frontmatter }) => {
      const problem = problemWith(frontmatter, segments.at(-1))
      if (problem) return Result.fail(problem)
      const path = [...prefix.split("/").filter(Boolean), ...segments.slice(0, -1), frontmatter.name, manifestName]
      return Result.succeed({
        uri: `skill://${encodePath(path.join("/"))}`,
        frontmatter: frontmatter as Frontmatter,
        files
      })
    }),
    Result.mapError((problem) => `${origin}: ${problem}`)
  )

const mimeTypes = new Map(
  Object.entries({
    text: {
      md: "markdown",
      html: "html",
      css: "css",
      csv: "csv",
      js: "javascript",
      py: "x-python",
      sh: "x-shellscript"
    },
    image: { png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp", svg: "svg+xml" },
    application: { json: "json", yaml: "yaml", yml: "yaml", xml: "xml", pdf: "pdf", zip: "zip" }
  }).flatMap(([type, subtypes]) => Object.entries(subtypes).map(([ending, subtype]) => [ending, `${type}/${subtype}`]))
)

const serve: (
  skills: ReadonlyArray<Checked>,
  options: SourceOptions
) => Effect.Effect<void, never, Registry | SkillCatalog | Scope.Scope> = Effect.fnUntraced(function* (
  skills,
  { scopes }
) {
  const registry = yield* Registry
  const catalog = yield* SkillCatalog
  const digests = new Map<string, string>()

  const addFile = (skill: Checked, path: string, uri: string, bytes: Uint8Array) => {
    const text = textOf(bytes)
    const ending = /\.(\w+)$/.exec(path)?.[1]?.toLowerCase() ?? ""
    const mimeType = mimeTypes.get(ending) ?? (text === undefined ? "application/octet-stream" : "text/plain")
    const { description, name } = skill.frontmatter
    const isManifest = uri === skill.uri
    return registry.add("resources", {
      key: uri,
      scopes,
      listing: {
        uri,
        ...(isManifest ? { name, description } : { name: path.split("/").at(-1)! }),
        mimeType,
        size: bytes.length
      },
      unlisted: !isManifest,
      // Whatever hides a SKILL.md hides the rest of its skill.
      visible: isManifest ? undefined : (caller) => registry.get("resources", skill.uri)?.visible?.(caller) ?? true,
      handle: () => Effect.sync(() => ({ contents: [Content.contents(uri, text ?? bytes, mimeType)] }))
    })
  }

  // A nested skill comes first, and so registers the files that it shares with the enclosing one.
  for (const skill of skills.toSorted((a, b) => b.uri.length - a.uri.length)) {
    const resources = []
    for (const [path, bytes] of skill.files) {
      const uri = rootOf(skill) + encodePath(path)
      if (!digests.has(uri)) {
        digests.set(uri, yield* digestOf(bytes))
        yield* addFile(skill, path, uri, bytes)
      }
      resources.push({ uri, digest: digests.get(uri)!, size: bytes.length })
    }
    yield* catalog.add({ uri: skill.uri, frontmatter: skill.frontmatter, resources })
  }
})

/** It is built anew each time, so that a use behind middleware is never taken for a use without. */
const layerOf = (
  skills: Effect.Effect<ReadonlyArray<Checked>, InvalidSkill>,
  options: SourceOptions
): Layer.Layer<never, InvalidSkill, Registry | SkillCatalog> =>
  Layer.fresh(Layer.effectDiscard(Effect.flatMap(skills, (checked) => serve(checked, options))))

/**
 * Serves each directory under the folder that has a SKILL.md, or the folder itself if it has one. A bad skill is logged
 * and left out. The Layer fails if there is no good one.
 *
 * @example
 * ```ts
 * import * as Layer from "effect/Layer"
 * import { Skills } from "mcp-effect/skills"
 *
 * const features = Skills.fromFolder(new URL("skills", import.meta.url)).pipe(Layer.provide(Skills.layer()))
 * ```
 */
export const fromFolder = (
  folder: string | URL,
  options: SourceOptions = {}
): Layer.Layer<never, InvalidSkill, Registry | SkillCatalog> => {
  const skills = Effect.gen(function* () {
    const { drafts, problems, root } = yield* Effect.tryPromise({
      try: async () => (await import("./skillFolder.ts")).read(folder),
      catch: (cause) => new InvalidSkill({ message: `Cannot read the skills: ${(cause as Error).message}` })
    })
    // A folder that is itself a skill goes by that skill's name, whatever its own is.
    const top = drafts.find(({ segments }) => segments.length === 0)
    const topName = top && Result.getOrUndefined(check(top))?.frontmatter.name
    const results = drafts.map((draft) =>
      check(draft, draft === top ? options.prefix : `${options.prefix ?? ""}/${topName ?? ""}`)
    )
    const good = results.filter(Result.isSuccess).map(({ success }) => success)
    const bad = [...problems, ...results.filter(Result.isFailure).map(({ failure }) => failure)]
    if (good.length === 0)
      return yield* new InvalidSkill({ message: [`There is no skill in ${root}`, ...bad].join(". ") })
    for (const problem of bad) yield* Effect.logWarning(`Left out ${problem}`)
    return good
  })
  return layerOf(skills, options)
}

/**
 * Serves one skill that is given as data.
 *
 * @example
 * ```ts
 * import * as Layer from "effect/Layer"
 * import { Skills } from "mcp-effect/skills"
 *
 * const features = Skills.fromValue({
 *   frontmatter: { name: "refunds", description: "How to refund an order." },
 *   instructions: "Follow policy.md.",
 *   files: { "policy.md": "Refund within 30 days." }
 * }).pipe(Layer.provide(Skills.layer()))
 * ```
 */
export const fromValue = (
  { files: others = {}, frontmatter, instructions }: Value,
  options: SourceOptions = {}
): Layer.Layer<never, InvalidSkill, Registry | SkillCatalog> => {
  const skill = Effect.suspend(() => {
    const origin = `The skill ${frontmatter.name}`
    const header = Result.getOrThrow(Yaml.stringify(JSON.parse(JSON.stringify(frontmatter)))).trimEnd()
    const all = [[manifestName, `---\n${header}\n---\n\n${instructions}`] as const, ...Object.entries(others)]
    const files = new Map(all.map(([path, content]) => [path, bytesOf(content).slice()]))
    const isUnfit = (path: string): boolean => path === manifestName || /(^|\/)\.{0,2}(\/|$)|\\/.test(path)
    const unfit = Object.keys(others).find(isUnfit)
    const problem =
      unfit === undefined
        ? limitExceeded([...files.values()].map(({ length }) => length))
        : `${JSON.stringify(unfit)} must be a path such as docs/guide.md, and not ${manifestName}`
    return Effect.fromResult(
      problem ? Result.fail(`${origin}: ${problem}`) : check({ origin, segments: [], files }, options.prefix)
    )
  })
  return layerOf(
    Effect.mapBoth(skill, { onSuccess: (checked) => [checked], onFailure: (message) => new InvalidSkill({ message }) }),
    options
  )
}
