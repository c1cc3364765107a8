/**
 * What both roles compute from a skill's bytes: text, frontmatter and digests.
 */
import * as Effect from "effect/Effect"
import * as Hex from "effect/encoding/Hex"
import * as Yaml from "effect/encoding/Yaml"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { Wire } from "../../index.ts"

/** A BOM stays in the text, since the digest covers it. */
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })

export const textOf = (bytes: Uint8Array): string | undefined =>
  Result.getOrUndefined(Result.try(() => utf8.decode(bytes)))

export const bytesOf = (content: string | Uint8Array): Uint8Array =>
  typeof content === "string" ? new TextEncoder().encode(content) : content

export const digestOf = (bytes: Uint8Array): Effect.Effect<string> =>
  Effect.promise(
    async () => `sha256:${Hex.encode(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes as BufferSource)))}`
  )

export interface Manifest {
  readonly frontmatter: Wire.JsonObject
  /** The Markdown after the frontmatter. */
  readonly instructions: string
}

/** Reads a SKILL.md, or says what is wrong with it. */
export const parseManifest = (bytes: Uint8Array): Result.Result<Manifest, string> => {
  const text = textOf(bytes)?.replace(/^\uFEFF/, "")
  if (text === undefined || text.includes("\0")) return Result.fail("it is not UTF-8 text")
  if (!/^---[ \t]*\r?\n/.test(text)) return Result.fail("its first line must be ---, which opens the frontmatter")
  const end = /\n---[ \t]*(\r?\n|$)/.exec(text)
  if (end === null) return Result.fail("its frontmatter has no closing --- line")
  // The opening line is YAML too, and so the parser's line numbers are the file's.
  const parsed = Yaml.parse(text.slice(0, end.index + 1))
  if (Result.isFailure(parsed)) return Result.fail(`its frontmatter is not valid YAML: ${parsed.failure.message}`)
  if (!Predicate.isObject(parsed.success)) return Result.fail("its frontmatter must have a name and a description")
  return Result.succeed({
    frontmatter: parsed.success,
    instructions: text.slice(end.index + end[0].length).trimStart()
  })
}

/** A path within a skill, as the end of a URI. */
export const encodePath = (path: string): string => path.split("/").map(encodeURIComponent).join("/")

/** A skill's files, before they are checked. */
export interface Draft {
  /** What messages call its SKILL.md. */
  readonly origin: string
  /** The path of its directory. It is empty if the skill's name alone says where it goes. */
  readonly segments: ReadonlyArray<string>
  readonly files: ReadonlyMap<string, Uint8Array>
}

const maxFiles = 512
const maxBytes = 16 * 1024 * 1024

/** Which of the limits that every host supports is exceeded by files of these sizes. */
export const limitExceeded = (sizes: ReadonlyArray<number>): string | undefined => {
  if (sizes.length > maxFiles) return `the skill has ${sizes.length} files, and hosts take at most ${maxFiles}`
  const total = sizes.reduce((sum, size) => sum + size, 0)
  return total > maxBytes ? `the skill has ${total} bytes, and hosts take at most 16 MiB` : undefined
}
