/**
 * Who may reach a network transport: the Host and Origin checks, which stop a web page from calling a server that is
 * not meant for it, and the Verifier. HTTP, SSE and WebSocket all pass through here.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { isLoopback } from "../../../../internal/loopback.ts"
import { brief, type ProtocolError } from "../../../../protocol/Errors.ts"
import { InvalidToken, noTokens, type Checks as Verifier, type Verification, type Verified } from "../../Verifier.ts"
import { type Headers, type Rejection, type RequestHead, unavailable } from "./exchange.ts"
import * as RequestInfo from "./requestInfo.ts"
import { type CommonOptions, sessionHeaderOf } from "./serverOptions.ts"

export interface Guard {
  /** Checks Host and Origin. */
  readonly screen: (headers: Headers) => Rejection | undefined
  /** Whether the options name this origin, which `*` does not. Only such a page's cookies count. */
  readonly isNamed: (origin: string) => boolean
  /** Absent when there is no verifier. */
  readonly authenticate: ((head: RequestHead) => Effect.Effect<Verified, Rejection>) | undefined
  /** What the handlers of a request's calls get: the app's services for it, and the request without its credentials. */
  readonly contextOf: (head: RequestHead) => Context.Context<never>
  /** For an error that a token with more scopes would avoid, the headers that say which. */
  readonly challengeFor: (error: ProtocolError) => Rejection["headers"]
}

/** An Origin that merely equals the Host proves nothing: that is just what DNS rebinding produces. */
const isLocalPage = (origin: string, host: string): boolean =>
  isLoopback(host) && isLoopback(origin.replace(/^https?:\/\//, ""))

/** Browser extensions and editors have origins whose schemes `URL` gives no `origin` for. */
const originOf = (text: string): string => {
  if (text === "*" || text === "null") return text
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url?.host) throw new TypeError(`allowedOrigins takes origins such as "https://app.example", not "${text}"`)
  return `${url.protocol}//${url.host}`.toLowerCase()
}

const quote = (value: string): string => `"${value.replace(/[^ -~]/g, "?").replace(/["\\]/g, "\\$&")}"`

const foreign = (header: string, value: string, option: string): Rejection => ({
  status: 403,
  message: `The ${header} ${quote(brief(value))} is not allowed. If it should be, add it to the server's ${option} option.`
})

type Unverified = Effect.Error<Verification>

const missingToken = new InvalidToken({ message: "Send a token in an Authorization: Bearer header" })
const malformedToken = new InvalidToken({ message: "The Authorization header must hold one token" })

export const make = (options: CommonOptions, verifier: Verifier | undefined, isBoundToLoopback: boolean): Guard => {
  const origins = new Set(options.allowedOrigins?.map(originOf))
  const hosts = new Set((options.allowedHosts ?? (isBoundToLoopback ? [] : ["*"])).map((host) => host.toLowerCase()))

  const isNamed = (origin: string): boolean => origin !== "*" && origins.has(origin.toLowerCase())
  const isOurs = (host: string): boolean =>
    hosts.has("*") || isLoopback(host) || hosts.has(host) || hosts.has(host.replace(/:\d+$/, ""))

  const screen: Guard["screen"] = ({ host = "", origin }) => {
    if (!isOurs(host.toLowerCase())) return foreign("Host", host, "allowedHosts")
    if (origin === undefined || origins.has("*") || isNamed(origin) || isLocalPage(origin, host)) return undefined
    return foreign("Origin", origin, "allowedOrigins")
  }

  const challenge = (parameters: Readonly<Record<string, string>>): Rejection["headers"] => {
    const stated = Object.entries({ ...parameters, ...verifier?.challenge, ...parameters })
    const list = stated.flatMap(([name, value]) => (value === undefined ? [] : `${name}=${quote(value)}`))
    return { "www-authenticate": `Bearer ${list.join(", ")}`.trimEnd() }
  }
  const refuse = (status: number, message: string, error?: string): Effect.Effect<never, Rejection> =>
    Effect.fail({ status, message, headers: challenge(error ? { error, error_description: brief(message) } : {}) })

  /** Only a client that sends tokens can come back with a better one. */
  const takesTokens = verifier !== undefined && verifier.verify !== noTokens
  const required = verifier?.requiredScopes ?? []
  const stepUp = (scopes: ReadonlyArray<string>): Rejection["headers"] =>
    verifier && challenge({ error: "insufficient_scope", scope: [...new Set([...required, ...scopes])].join(" ") })

  const challengeFor: Guard["challengeFor"] = ({ reason }) => {
    const scopes = reason._tag === "Forbidden" && Predicate.hasProperty(reason.data, "scopes") && reason.data.scopes
    return Array.isArray(scopes) && takesTokens ? stepUp(scopes.map(String)) : undefined
  }

  const admit = (caller: Verified): Effect.Effect<Verified, Rejection> =>
    Effect.clockWith((clock) => {
      const hasExpired = (caller.expiresAt ?? Infinity) <= clock.currentTimeMillisUnsafe()
      if (hasExpired) return refuse(401, "The token has expired", "invalid_token")
      if (required.every((scope) => caller.scopes.includes(scope))) return Effect.succeed(caller)
      const message = `The token needs the scopes: ${required.join(" ")}`
      return Effect.fail({ status: 403, message, headers: stepUp([]) })
    })

  const cannotVerify = (cause: unknown): Effect.Effect<never, Rejection> =>
    Effect.andThen(
      Effect.logError("A caller could not be verified", cause),
      Effect.fail(unavailable("The caller cannot be verified just now"))
    )

  const secrets = new Set([sessionHeaderOf(options)])

  /** A browser sends its cookies on a WebSocket that any page opens, so `*` must not let a page use them. */
  const credentialsIn = ({ headers }: RequestHead): Headers => {
    const { host = "", origin } = headers
    const isTrusted = origin === undefined || isNamed(origin) || isLocalPage(origin, host)
    return isTrusted ? headers : { ...headers, cookie: undefined }
  }

  const identify = ({ verify, verifyRequest }: Verifier, head: RequestHead): Effect.Effect<Verified, Unverified> => {
    const { authorization = "" } = head.headers
    const token = /^bearer +(\S+) *$/i.exec(authorization)?.[1]
    const bearer = Effect.suspend((): Verification => {
      if (token !== undefined) return verify(Redacted.make(token))
      return Effect.fail(/^bearer( |$)/i.test(authorization) ? malformedToken : missingToken)
    })
    return verifyRequest?.(RequestInfo.forVerifier(head, credentialsIn(head), secrets), bearer) ?? bearer
  }

  const refuseFor = (error: Unverified): Effect.Effect<never, Rejection> => {
    if (error === missingToken) return refuse(401, error.message)
    if (error === malformedToken) return refuse(400, error.message, "invalid_request")
    return error._tag === "InvalidToken" ? refuse(401, error.message, "invalid_token") : cannotVerify(error)
  }

  const authenticate: Guard["authenticate"] =
    verifier &&
    ((head) => {
      const admitted = Effect.suspend(() => identify(verifier, head)).pipe(
        Effect.catch(refuseFor),
        Effect.flatMap(admit),
        Effect.catchDefect(cannotVerify)
      )
      const { services } = head
      return services
        ? Effect.provideContext(admitted, Context.add(services, RequestInfo.RequestServices, services))
        : admitted
    })

  const contextOf: Guard["contextOf"] = (head) => {
    const own = Context.make(RequestInfo.CurrentRequest, () => RequestInfo.forHandler(head, secrets))
    return head.services ? Context.merge(head.services, own) : own
  }

  return { screen, isNamed, authenticate, contextOf, challengeFor }
}
