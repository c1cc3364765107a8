/**
 * One HTTP request and its response, which is all that the client asks of an HTTP stack. A fetcher follows no
 * redirect, repeats only what does no harm twice, and puts no header, query or password into an error.
 */
import * as Effect from "effect/Effect"
import type { Cookies } from "effect/http/Cookies"
import * as Predicate from "effect/Predicate"
import { brief, TransportError } from "../../../../protocol/Errors.ts"
import { decode } from "../utf8.ts"

/** Headers by their lower-case names. */
export type Headers = Readonly<Record<string, string>>

export interface Request {
  readonly method: string
  readonly url: URL
  readonly headers: Headers
  readonly body?: string | undefined
  /**
   * Vets each address that the host's name resolves to, where the fetcher is the one that resolves it. It gets
   * `undefined` for a name that is unknown here, and that a proxy would resolve.
   */
  readonly allows?: ((address: string | undefined) => boolean) | undefined
  /** Whether it does no harm if it arrives twice. Without this, a POST does and no other does. */
  readonly isRepeatable?: (() => boolean) | undefined
}

export interface Response {
  readonly request: Request
  readonly status: number
  readonly header: (name: string) => string | undefined
  readonly cookies?: Cookies | undefined
  /** The proxy that it came through, which may have made it. */
  readonly proxy?: string | undefined
  /** Hands over the body as it arrives, until it ends or `take` returns true. */
  readonly read: (take: (chunk: Uint8Array) => boolean) => Effect.Effect<void, TransportError>
}

/** The response lives as long as `use` runs. Interrupting drops the connection. */
export type Fetcher = <A>(
  request: Request,
  use: (response: Response) => Effect.Effect<A, TransportError>
) => Effect.Effect<A, TransportError>

/** A URL without the parts that may be secret. */
export const nameOf = (url: URL): string => url.origin + url.pathname

/** A server's words, fit for a message. Some servers repeat the credentials that they refuse. */
export const quote = (words: string, secrets: ReadonlyArray<string>): string =>
  JSON.stringify(brief(secrets.filter(Boolean).reduce((rest, secret) => rest.replaceAll(secret, "<redacted>"), words)))

/** What the user has put into a request's headers, without the name of a scheme. */
export const secretsIn = (headers: Headers): ReadonlyArray<string> =>
  Object.entries(headers)
    .filter(([name, value]) => value.length > 4 && !/^(accept|content-type|mcp-.*)$/.test(name))
    .map(([, value]) => value.replace(/^\w+ /, ""))

export const isOk = ({ status }: Response): boolean => status >= 200 && status < 300

const rootOf = (error: unknown): unknown => {
  if (error instanceof AggregateError) return rootOf(error.errors[0])
  return Predicate.hasProperty(error, "cause") && error.cause !== undefined ? rootOf(error.cause) : error
}

const hints: ReadonlyArray<readonly [RegExp, string]> = [
  [
    /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/,
    ". If a private authority signs it, name its file in NODE_EXTRA_CA_CERTS"
  ],
  // A browser does not tell a page why.
  [/^(Failed to fetch|NetworkError|Load failed)/, ". The server is down, or does not allow this page's origin (CORS)"]
]

/** A network failure. It is `Unreachable` only if it came before anything could have been sent. */
export const networkError = (url: URL, error: unknown): TransportError => {
  const cause = rootOf(error)
  const { code = "", message = String(cause), syscall } = (cause ?? {}) as Partial<NodeJS.ErrnoException>
  const said = `${nameOf(url)}: ${message.trim()}${hints.find(([sign]) => sign.test(code || message))?.[1] ?? ""}`
  return syscall === "connect" || syscall === "getaddrinfo" || /CERT|SIGNATURE|CONNECT_TIMEOUT|EPROTO/.test(code)
    ? TransportError.of("Unreachable", `Cannot reach ${said}`, { cause })
    : TransportError.of("Closed", `Lost the connection to ${said}`, { cause })
}

export const tooLarge = (limit: number): TransportError =>
  TransportError.of("Unreadable", `The server sent a message that is larger than the limit of ${limit} bytes`)

/** The whole body as text, unless it is larger than the limit. */
export const text = (response: Response, limit: number): Effect.Effect<string, TransportError> => {
  const chunks: Array<Uint8Array> = []
  let size = 0
  const reading = response.read((chunk) => {
    chunks.push(chunk)
    return (size += chunk.length) > limit
  })
  return Effect.flatMap(reading, () => (size > limit ? Effect.fail(tooLarge(limit)) : Effect.succeed(decode(chunks))))
}
