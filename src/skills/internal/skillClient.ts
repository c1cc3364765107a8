/**
 * A client's side. Listing fetches no file, and no file is given out before it has been checked against its entry.
 */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Base64 from "effect/encoding/Base64"
import * as Equal from "effect/Equal"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import {
  type CallOptions,
  type Client,
  Extension,
  ProtocolError,
  type RequestError,
  TransportError,
  type Wire
} from "../../index.ts"
import { paginate } from "../../client/internal/lists.ts"
import { bytesOf, digestOf, encodePath, parseManifest, textOf } from "./skillFormat.ts"
import * as SkillMethods from "./skillMethods.ts"
import { extensionId, manifestName, rootOf, type Skill } from "./skillMethods.ts"

/** A file is not what the skill's entry says. The skill may have changed: `get` it again, and ask for approval again. */
export class VerificationError extends Data.TaggedError("VerificationError")<{
  readonly reason: "unlisted" | "size" | "digest" | "frontmatter"
  readonly uri: string
  readonly message: string
}> {}

/** A file of a skill. */
export interface SkillFile {
  readonly uri: string
  readonly mimeType: string | undefined
  readonly bytes: Uint8Array
  /** The bytes, if they are UTF-8. */
  readonly text: string | undefined
  /** For the skill's own SKILL.md, the Markdown after its frontmatter. */
  readonly instructions: string | undefined
  /** Whether the size and digest were checked. A dynamic skill has none. */
  readonly isVerified: boolean
}

const unreadable = (what: string, why: string): TransportError =>
  TransportError.of("Unreadable", `Invalid result of ${what}: ${why}`)

const settingsOf = (client: Client["Service"]): Wire.JsonObject | undefined =>
  client.server.capabilities.extensions?.[extensionId] as Wire.JsonObject | undefined

const lacking = (what: string): Effect.Effect<never, ProtocolError> =>
  Effect.fail(ProtocolError.of("MethodNotFound", `The server does not declare ${what}`))

/**
 * The server's skills, without their files. It is empty if the server lacks the extension.
 *
 * @example
 * ```ts
 * import { Client } from "mcp-effect"
 * import { Skills } from "mcp-effect/skills"
 *
 * const skills = Client.use(Skills.list)
 * ```
 */
export const list = (
  client: Client["Service"],
  options?: CallOptions
): Effect.Effect<ReadonlyArray<Skill>, RequestError> =>
  Effect.suspend(() => {
    if (settingsOf(client) === undefined) return Effect.succeed([])
    const fetch = (cursor: string | undefined) => client.request(SkillMethods.List, { cursor }, options)
    const check = SkillMethods.skill.decode
    return Stream.runCollect(paginate({ method: SkillMethods.List.name, list: "skills", key: "uri", fetch, check }))
  })

/** The current entry of the skill whose SKILL.md has this URI, whether or not it is listed. */
export const get = (
  client: Client["Service"],
  uri: string,
  options?: CallOptions
): Effect.Effect<Skill, RequestError> =>
  Effect.suspend(() => {
    if (settingsOf(client) === undefined) return lacking(extensionId)
    return Effect.flatMap(client.request(SkillMethods.Get, { uri }, options), ({ skill }) =>
      skill.uri === uri
        ? Effect.succeed(skill)
        : Effect.fail(unreadable(uri, `it is the entry of ${Extension.brief(skill.uri)}`))
    )
  })

/** What is directly in a directory, such as `skill://refunds/templates`. Directories have the type `inode/directory`. */
export const readDirectory = (
  client: Client["Service"],
  uri: string,
  options?: CallOptions
): Effect.Effect<ReadonlyArray<Wire.Resource>, RequestError> =>
  Effect.suspend(() => {
    if (settingsOf(client)?.directoryRead !== true) return lacking("directoryRead")
    const { ReadDirectory, resource } = SkillMethods
    const fetch = (cursor: string | undefined) => client.request(ReadDirectory, { uri, cursor }, options)
    const check = resource.decode
    return Stream.runCollect(paginate({ method: ReadDirectory.name, list: "resources", key: "uri", fetch, check }))
  })

const decoded = (text: string): string =>
  Result.getOrElse(
    Result.try(() => decodeURIComponent(text)),
    () => text
  )

/** The URI that a path or a URI stands for, if it is one of the skill's. Servers differ in what they escape. */
const resolve = (skill: Skill, reference: string): string | undefined => {
  const root = rootOf(skill)
  const path = reference.startsWith(root) ? reference.slice(root.length) : reference.replace(/^\.\//, "")
  if (skill.resources === "dynamic") {
    return /(^|[/\\])\.\.([/\\]|$)|^\/|:\/\//.test(decoded(path)) ? undefined : root + encodePath(decoded(path))
  }
  const paths = new Map(skill.resources.map(({ uri }) => [decoded(uri.slice(root.length)), uri]))
  return paths.get(path) ?? paths.get(decoded(path.replace(/#.*/s, "")))
}

/**
 * Fetches one file of a skill and checks it against the entry. The path is from the skill's directory, and the default
 * is its SKILL.md.
 *
 * @example
 * ```ts
 * import * as Effect from "effect/Effect"
 * import { Client } from "mcp-effect"
 * import { Skills } from "mcp-effect/skills"
 *
 * const instructions = Effect.gen(function* () {
 *   const client = yield* Client
 *   const skill = yield* Skills.get(client, "skill://refunds/SKILL.md")
 *   return (yield* Skills.read(client, skill)).instructions
 * })
 * ```
 */
export const read: (
  client: Client["Service"],
  skill: Skill,
  path?: string,
  options?: CallOptions
) => Effect.Effect<SkillFile, VerificationError | RequestError> = Effect.fnUntraced(function* (
  client,
  skill,
  path = manifestName,
  options
) {
  const uri = resolve(skill, path)
  const refuse = (reason: VerificationError["reason"], why: string): VerificationError =>
    new VerificationError({ reason, uri: uri ?? path, message: `${Extension.brief(uri ?? path)} ${why}` })
  if (uri === undefined) return yield* refuse("unlisted", `is not a file of ${skill.uri}`)

  const { contents } = yield* client.readResource(uri, options)
  const item = contents.find((each) => each.uri === uri) ?? contents[0]
  if (item === undefined) return yield* unreadable(uri, "it has no contents")
  const bytes = "text" in item ? bytesOf(item.text) : Result.getOrUndefined(Base64.decode(item.blob))
  if (bytes === undefined) return yield* unreadable(uri, "its blob is not Base64")

  const listed = skill.resources === "dynamic" ? undefined : skill.resources.find((file) => file.uri === uri)
  if (listed && bytes.length !== listed.size)
    return yield* refuse("size", `has ${bytes.length} bytes, not ${listed.size}`)
  if (listed && (yield* digestOf(bytes)) !== listed.digest)
    return yield* refuse("digest", "does not have its listed digest")

  const file = { uri, mimeType: item.mimeType, bytes, text: textOf(bytes), isVerified: listed !== undefined }
  if (uri !== skill.uri) return { ...file, instructions: undefined }
  const manifest = parseManifest(bytes)
  if (Result.isFailure(manifest)) return yield* refuse("frontmatter", `cannot be read: ${manifest.failure}`)
  const { frontmatter, instructions } = manifest.success
  const fields = Object.keys({ ...frontmatter, ...skill.frontmatter })
  const differing = fields.filter((field) => !Equal.equals(frontmatter[field], skill.frontmatter[field]))
  if (differing.length > 0)
    return yield* refuse("frontmatter", `differs from its entry in ${Extension.brief(differing.join(", "))}`)
  return { ...file, instructions }
})
