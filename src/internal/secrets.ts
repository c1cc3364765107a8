/**
 * Keeps known secrets out of text that other programs wrote, such as a child's stderr.
 */
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"

export const hidden = "[hidden]"

/** Headers or environment variables. */
export type Named = { readonly [name: string]: string | Redacted.Redacted | undefined }

/** The pattern of a name that stands for a secret, such as `GITHUB_TOKEN` or `apiKey`. */
export const secretName: string = String.raw`(?:(?<!progress)token|secret|passw(?:or)?d|passphrase|authorization|cookie|credentials?|(?:api|access|secret|private)[-_]?key)`

const isSecretName = new RegExp(`${secretName}|[-_](key|pat|pass|pwd?|auth)$|^auth[-_]header$`, "i")

/** A shorter value would match ordinary text. */
const shortestSecret = 6

const passwordInUrl = /:\/\/[^/@:\s]*:([^/@\s]+)@/

/** What a system, a shell or a package manager sets, and HTTP's own headers. */
const harmlessName = new RegExp(
  `^(${[
    "_|(old)?pwd|home\\w*|user(name|profile)?|logname|hostname|shell|editor|visual|pager|display|tz|lang(uage)?|lc_\\w+",
    "(color)?term\\w*|ls_colors|te?mp(dir)?|xdg_\\w+|npm_\\w+|\\w*_proxy|node_(env|options)|(\\w+_)?log_?level",
    "(man|node_|python|class)?path(ext)?|(local)?appdata|comspec|system(drive|root)|program\\w+|processor_\\w+|os",
    "accept(-\\w+)?|content-type|user-agent|origin|host|cache-control|mcp-protocol-version"
  ].join("|")})$`,
  "i"
)

/** A path under a usual root, a URL with nothing after its host, or a common setting. */
const harmlessValue =
  /^((\/(home|Users|root|usr|opt|etc|var|tmp|private|mnt|srv|app|workspace)|~|\.\.?)\/.*|[A-Z]:[\\/].*|\w+:\/\/[\w.:-]+\/?|production|development|staging|localhost|enabled|disabled|default|verbose|warning)$/

/** Whether a header or a variable may be a secret. Secrets go by all sorts of names, so any may be, unless it is known not to. */
export const mayBeSecret = (name: string, value: string): boolean =>
  value.length >= shortestSecret &&
  (isSecretName.test(name) || passwordInUrl.test(value) || !(harmlessName.test(name) || harmlessValue.test(value)))

/** The password of a URL, and the values of its query that may be secrets. */
export const inUrl = (text: string): ReadonlyArray<string> => {
  const { password = "", searchParams = [] } = URL.parse(text) ?? {}
  return [["password", password] as const, ...searchParams].flatMap(([name, value]) =>
    mayBeSecret(name, value) ? value : []
  )
}

/** Among a command's arguments, the values of flags that are named like secrets, and the secrets in URLs. */
export const inArguments = (args: ReadonlyArray<string>): ReadonlyArray<string> =>
  args.flatMap((arg, index) => {
    const [, name = "", value = args[index + 1] ?? ""] = /^(--?[\w-]+|\w+(?==))(?:=(.*))?$/s.exec(arg) ?? []
    const isSecret = isSecretName.test(name) && value.length >= shortestSecret && !value.startsWith("--")
    return isSecret ? value : inUrl(arg.replace(/^[\w-]+=/, ""))
  })

/** Makes `Redacted` each value that may be a secret, or that holds a known one. */
export const guarded = (named: Named, known: ReadonlyArray<string> = []): Named =>
  Record.map(named, (value, name) =>
    typeof value === "string" && (mayBeSecret(name, value) || known.some((each) => each !== "" && value.includes(each)))
      ? Redacted.make(value)
      : value
  )

const looksGenerated = (value: string): boolean =>
  (value.match(/[a-z\d]{12,}/gi) ?? []).some((run) => /\d/.test(run) && /\D/.test(run))

/** The same for a shell's environment, which is full of ordinary words. There a secret has to look like one. */
export const guardedShell = (named: { readonly [name: string]: string | undefined }): Named => ({
  ...named,
  ...guarded(
    Record.filter(
      named,
      (value = "", name) => isSecretName.test(name) || passwordInUrl.test(value) || looksGenerated(value)
    )
  )
})

/** The values of those that are `Redacted`. */
export const secretsIn = (named: Named): ReadonlyArray<string> =>
  Object.values(named).flatMap((value) => (Redacted.isRedacted(value) ? [Redacted.value(value)] : []))

export const revealed = (named: Named): { readonly [name: string]: string | undefined } =>
  Record.map(named, (value) => (Redacted.isRedacted(value) ? Redacted.value(value) : value))

/** The ways in which a program prints a secret, longest first, since one may be part of another. */
const spellingsOf = (secrets: ReadonlyArray<string>): ReadonlyArray<string> => {
  const parts = secrets.flatMap((secret) => [
    secret.trim().replace(/^(bearer|basic)\s+/i, ""),
    // A key in PEM form is printed line by line, and a database driver quotes the password of its URL.
    ...[...secret.split(/\r?\n/).slice(1), passwordInUrl.exec(secret)?.[1] ?? ""].filter(
      (part) => part.length >= shortestSecret
    )
  ])
  const spellings = parts.flatMap((part) => [
    part,
    JSON.stringify(part).slice(1, -1),
    new URLSearchParams({ "": part }).toString().slice(1)
  ])
  return [...new Set(spellings)].filter((text) => text !== "").sort((a, b) => b.length - a.length)
}

const patternOf = (spellings: ReadonlyArray<string>): RegExp =>
  new RegExp(spellings.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|") || "(?!)", "g")

/** Replaces each of the secrets in a text by `[hidden]`. */
export const hiding = (secrets: ReadonlyArray<string>): ((text: string) => string) => {
  const pattern = patternOf(spellingsOf(secrets))
  return (text) => text.replace(pattern, hidden)
}

/** The same for text that comes in pieces. What may be the start of a secret is held back until the next piece, or the last. */
export const hidingInPieces = (secrets: ReadonlyArray<string>): ((piece: string, isLast?: boolean) => string) => {
  const spellings = spellingsOf(secrets)
  const pattern = patternOf(spellings)
  let held = ""
  return (piece, isLast = false) => {
    const text = held + piece
    const opensSecret = (rest: string): boolean => spellings.some((it) => it !== rest && it.startsWith(rest))
    let cut = isLast ? text.length : Math.max(text.length - (spellings[0]?.length ?? 0), 0)
    while (cut < text.length && !opensSecret(text.slice(cut))) cut++
    for (const { 0: found, index } of text.matchAll(pattern)) if (index < cut && cut < index + found.length) cut = index
    held = text.slice(cut)
    return text.slice(0, cut).replace(pattern, hidden)
  }
}
