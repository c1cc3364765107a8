/**
 * An OAuth resource server, as one Layer for a network transport. It tells clients where to sign in, and lets in only
 * unexpired tokens that a trusted issuer made for this server. While an issuer cannot be asked, nobody new gets in.
 */
import * as Cache from "effect/Cache"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { JsonObject } from "../protocol/Wire.ts"
import { InvalidToken, type Checks, Verifier } from "../transport/http/Verifier.ts"
import * as TokenClaims from "./internal/server/tokenClaims.ts"
import { introspector } from "./internal/server/introspection.ts"
import { isSecure, type Issuer, spellingsOf } from "./internal/server/issuer.ts"
import * as Jwt from "./internal/server/jwt.ts"
import { templateOf, tenantOf } from "./internal/tenants.ts"

export type { Introspection, Issuer } from "./internal/server/issuer.ts"

/** What describes a protected server. */
export interface Options {
  /** The URL at which clients reach it, such as `https://mcp.example.com/mcp`. Tokens must name it as their audience. */
  readonly resource: string
  /** The authorization servers that it trusts. A string is an issuer of JWTs that publishes its metadata. */
  readonly issuers: ReadonlyArray<string | Issuer>
  /** The scopes that every caller needs. */
  readonly requiredScopes?: ReadonlyArray<string> | undefined
  /** The scopes that clients are told to ask for at first. The required ones are always among them. */
  readonly scopes?: ReadonlyArray<string> | undefined
  /** The narrower scopes that each broad one includes, such as `{ "notes:write": ["notes:read"] }`. */
  readonly implies?: { readonly [scope: string]: ReadonlyArray<string> } | undefined
  /** More fields for the metadata document, such as `resource_name`. */
  readonly metadata?: JsonObject | undefined
  /** How far an issuer's clock may differ from ours. The default is 5 seconds. */
  readonly clockTolerance?: Duration.Input | undefined
  /** How long a good token goes unchecked, and so how long a revoked one still works. The default is 30 seconds. */
  readonly cacheFor?: Duration.Input | undefined
}

/** How many good tokens are remembered. */
const cacheCapacity = 10_000

const problemWith = (resource: string, issuers: ReadonlyArray<Issuer>): string | undefined => {
  if (!/^https?:\/\/[^#]+$/i.test(resource) || !URL.canParse(resource)) {
    return `the resource must be an http or https URL without a fragment, not ${JSON.stringify(resource)}`
  }
  if (issuers.length === 0) return "at least one issuer is needed"
  const insecure = issuers
    .flatMap(({ introspection, issuer, jwksUri }) => [issuer, jwksUri, introspection?.endpoint])
    .find((url) => url !== undefined && !isSecure(url))
  if (insecure !== undefined) return `${JSON.stringify(insecure)} must be an https URL, or an http one on loopback`
  if (issuers.some(({ issuer }) => /[?#]/.test(issuer))) return "an issuer has no query or fragment"
  const unclear = issuers.find(({ issuer, tenants }) => (templateOf(issuer) === undefined) !== (tenants === undefined))
  if (unclear?.tenants) return "`tenants` is for an issuer that ends in /common/v2.0 or /organizations/v2.0"
  if (unclear) return `${unclear.issuer} signs for every tenant. Give \`tenants\`: the ids of those to let in, or "any"`
  if (issuers.filter(({ introspection }) => introspection).length > 1) {
    return "only one issuer can have introspection: an opaque token does not say whose it is, and must not be shown to another"
  }
  return undefined
}

/** The metadata of RFC 9728, and the challenge that points to it. */
const publish = (resource: string, options: Options, issuers: ReadonlyArray<Issuer>): Omit<Checks, "verify"> => {
  const { metadata, requiredScopes } = options
  const scopes = [...new Set([...(requiredScopes ?? []), ...(options.scopes ?? [])])]
  const { origin, pathname, search } = new URL(resource)
  const path = `/.well-known/oauth-protected-resource${pathname.replace(/\/$/, "")}`
  const document = {
    scopes_supported: scopes.length > 0 ? scopes : undefined,
    ...metadata,
    resource,
    authorization_servers: issuers.map(({ issuer }) => issuer),
    bearer_methods_supported: ["header"]
  }
  return {
    requiredScopes,
    documents: { [path]: document },
    challenge: { resource_metadata: origin + path + search, scope: scopes.join(" ") || undefined }
  }
}

/** The URL of a second path, if the resource is the URL of the first. One that lies above both covers both already. */
const siblingOf = (resource: string, second: string, first: string): string | undefined => {
  const { origin, pathname } = new URL(resource)
  const own = pathname.replace(/\/$/, "")
  return first !== "" && own.endsWith(first) ? origin + own.slice(0, -first.length) + second : undefined
}

const trust = Effect.fnUntraced(function* (issuer: Issuer, options: Options) {
  const rules: TokenClaims.Rules = {
    issuer: issuer.issuer,
    audiences: [issuer.audience ?? spellingsOf(options.resource)].flat(),
    clients: [issuer.audience ?? []].flat(),
    tolerance: Duration.toMillis(options.clockTolerance ?? "5 seconds"),
    implies: new Map(Object.entries(options.implies ?? {}))
  }
  const introspect = issuer.introspection && (yield* introspector(issuer, issuer.introspection))
  const { tenants } = issuer
  const admits = (tenant: string): boolean => tenants === "any" || tenants!.some((id) => id.toLowerCase() === tenant)

  /** The rules for a JWT that names this issuer or one of its tenants. Each tenant's subjects are its own. */
  const rulesFor = ({ iss, tid }: JsonObject): TokenClaims.Rules | undefined => {
    if (typeof iss !== "string") return undefined
    if (tenants === undefined) return spellingsOf(issuer.issuer).includes(iss) ? rules : undefined
    return typeof tid === "string" && tenantOf(issuer.issuer, iss) === tid && admits(tid)
      ? { ...rules, issuer: iss }
      : undefined
  }
  return { rules, rulesFor, introspect, checkSignature: yield* Jwt.checker(issuer) }
})

const make = Effect.fnUntraced(function* (options: Options): Effect.fn.Return<Checks> {
  const issuers = options.issuers.map((issuer) => (typeof issuer === "string" ? { issuer } : issuer))
  const problem = problemWith(options.resource, issuers)
  if (problem) return yield* Effect.die(new TypeError(`ResourceServer: ${problem}`))
  const trusted = yield* Effect.forEach(issuers, (issuer) => trust(issuer, options))
  const ofOpaque = trusted.find(({ introspect }) => introspect)
  const cacheFor = Duration.toMillis(options.cacheFor ?? "30 seconds")

  /** The token's claims, once an issuer has vouched for them, with that issuer's rules. */
  const vouch = Effect.fnUntraced(function* (token: string) {
    const jwt = Jwt.read(token)
    if (jwt === undefined) {
      const claims = ofOpaque?.introspect && (yield* ofOpaque.introspect(token))
      if (!claims) return yield* new InvalidToken({ message: "The token is not a JWT" })
      return { claims, rules: ofOpaque.rules }
    }
    const issuer = trusted.find(({ rulesFor }) => rulesFor(jwt.claims))
    if (!issuer)
      return yield* new InvalidToken({ message: "The token is from an issuer that this server does not trust" })
    // Nothing could ever withdraw it.
    if (typeof jwt.claims.exp !== "number") return yield* new InvalidToken({ message: "The token has no expiry" })
    yield* issuer.checkSignature(jwt)
    return { claims: jwt.claims, rules: issuer.rulesFor(jwt.claims)!, confirm: issuer.introspect }
  })

  const check = Effect.fnUntraced(function* (token: string, resource: string) {
    const askedAt = yield* Clock.currentTimeMillis
    const { claims, confirm, rules } = yield* vouch(token)
    const now = yield* Clock.currentTimeMillis
    const audiences = resource === options.resource ? rules.audiences : [...rules.audiences, resource]
    const caller = yield* Effect.fromResult(TokenClaims.toCaller(claims, { ...rules, audiences }, now))
    // A signature cannot tell that a token has been revoked.
    if (confirm) yield* confirm(token)
    const goodUntil = Math.min(askedAt + cacheFor, caller.expiresAt ?? Infinity)
    return {
      caller: { ...caller, recheckAt: askedAt + cacheFor },
      goodFor: Math.max(0, goodUntil - (yield* Clock.currentTimeMillis))
    }
  })

  const protect = Effect.fnUntraced(function* (resource: string): Effect.fn.Return<Checks> {
    const checked = yield* Cache.makeWith((token: string) => check(token, resource), {
      capacity: cacheCapacity,
      timeToLive: (exit) => (Exit.isSuccess(exit) ? exit.value.goodFor : 0)
    })
    return {
      ...publish(resource, options, issuers),
      verify: (token) => Effect.mapEager(Cache.get(checked, Redacted.value(token)), ({ caller }) => caller)
    }
  })

  // A client takes metadata only for a URL at or above its own, so a second path is a resource of its own.
  const alsoAt: Checks["alsoAt"] = (second, first) =>
    protect(siblingOf(options.resource, second, first) ?? options.resource)
  return { ...(yield* protect(options.resource)), alsoAt }
})

/**
 * Protects the network transport that it is provided to.
 *
 * @example
 * ```ts
 * import { ResourceServer } from "mcp-effect/auth"
 *
 * const Auth = ResourceServer.layer({ resource: "https://notes.example.com/mcp", issuers: ["https://auth.example.com"] })
 * ```
 */
export const layer = (options: Options): Layer.Layer<Verifier> => Verifier.fromEffect(make(options))
