/**
 * From a server's challenge to its issuer's endpoints. A document that speaks for another server or another issuer
 * than the one it was fetched for is discarded.
 */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { nameOf, quote } from "../../../transport/http/internal/client/fetcher.ts"
import { templateOf, tenantOf } from "../tenants.ts"
import type { Address } from "./addresses.ts"
import type { Challenge } from "./challenge.ts"
import { failure, type OAuthError } from "../../OAuthError.ts"
import type { OAuthHttp } from "./oauthHttp.ts"

const Text = Schema.optionalKey(Schema.String)
const List = Schema.optionalKey(Schema.Array(Schema.String))
const Flag = Schema.optionalKey(Schema.Boolean)

const ResourceMetadata = Schema.Struct({
  resource: Schema.String,
  authorization_servers: List,
  scopes_supported: List,
  dpop_signing_alg_values_supported: List,
  dpop_bound_access_tokens_required: Flag
})

const IssuerMetadata = Schema.Struct({
  issuer: Schema.String,
  token_endpoint: Schema.String,
  authorization_endpoint: Text,
  registration_endpoint: Text,
  scopes_supported: List,
  grant_types_supported: List,
  code_challenge_methods_supported: List,
  token_endpoint_auth_methods_supported: List,
  dpop_signing_alg_values_supported: List,
  client_id_metadata_document_supported: Flag,
  authorization_response_iss_parameter_supported: Flag,
  /** Only Microsoft Entra has this. */
  cloud_instance_name: Text
})

/** A document, and where it came from: that decides where its URLs may lead. */
type Found<Document> = Document & { readonly source: Address }

export type Issuer = Found<typeof IssuerMetadata.Type>

/** What a token is asked for, and of whom. */
export interface Target {
  /** Exactly as the server publishes it. */
  readonly resource: string
  readonly issuer: Issuer
  readonly scopes: ReadonlyArray<string>
  readonly takesDpop: boolean
}

const pathOf = (url: URL): string => url.pathname.replace(/\/$/, "")

/** Libraries disagree on whether a bare origin ends in a slash. */
const isSame = (one: string, other: string): boolean => URL.parse(one)?.href === (URL.parse(other)?.href ?? "")

/** The advice for an issuer that bends the rules. */
export const nameIt = (issuer: string): string =>
  `If you trust ${quote(issuer, [])}, register a client there and give it as OAuth's \`client\``

const covers = (resource: string, server: URL): boolean => {
  const url = URL.parse(resource)
  return url?.origin === server.origin && `${pathOf(server)}/`.startsWith(`${pathOf(url)}/`)
}

/** The first document that is about the right thing. It is an error if there are some and none of them is. */
const first = Effect.fnUntraced(function* <Document>(
  http: OAuthHttp,
  places: ReadonlyArray<string>,
  source: Address,
  schema: Schema.Codec<Document>,
  objection: (document: Document) => string | undefined
): Effect.fn.Return<Found<Document> | undefined, OAuthError> {
  let problem: string | undefined
  for (const place of new Set(places)) {
    const { from, json, status } = yield* http.get(yield* http.vet(place, source))
    const document = Option.getOrUndefined(Schema.decodeUnknownOption(schema)(json))
    if (status !== 200 || document === undefined) continue
    const why = objection(document)
    if (why === undefined) return { ...document, source: from }
    problem ??= `The metadata at ${nameOf(from.url)} ${why}`
  }
  return problem === undefined ? undefined : yield* failure("Discovery", problem)
})

/** An issuer for many tenants goes by another name in its metadata, which counts only if the user has named it. */
const issuerAt = (
  http: OAuthHttp,
  address: Address,
  isNamed = false
): Effect.Effect<Issuer | undefined, OAuthError> => {
  const { href, origin } = address.url
  const path = pathOf(address.url)
  const places = [
    `${origin}/.well-known/oauth-authorization-server${path}`,
    `${origin}/.well-known/openid-configuration${path}`,
    `${origin}${path}/.well-known/openid-configuration`
  ]
  return first(http, places, address, IssuerMetadata, ({ issuer }) => {
    if (isSame(issuer, href)) return undefined
    if (issuer === templateOf(href)) return isNamed ? undefined : `is for many tenants. ${nameIt(href)}`
    return `is that of ${quote(issuer, [])}, not of ${href}. Tell the server's operator`
  }).pipe(Effect.map((found) => (found && found.issuer === templateOf(href) ? { ...found, issuer: href } : found)))
}

/** The metadata of the issuer that `source` has named. */
export const issuer: (
  http: OAuthHttp,
  name: string,
  source: Address,
  isNamed: boolean
) => Effect.Effect<Issuer, OAuthError> = Effect.fnUntraced(function* (http, name, source, isNamed) {
  const address = yield* http.vet(name, source)
  const message = `The issuer ${nameOf(address.url)} publishes no metadata that can be read. Tell its operator`
  return (yield* issuerAt(http, address, isNamed)) ?? (yield* failure("Discovery", message))
})

/** Before there was resource metadata, a server was its own issuer, with endpoints at fixed paths. */
const ownIssuer = Effect.fnUntraced(function* (http: OAuthHttp, source: Address): Effect.fn.Return<Issuer, OAuthError> {
  const { origin } = source.url
  return (
    (yield* issuerAt(http, yield* http.vet(origin, source))) ?? {
      source,
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
      code_challenge_methods_supported: ["S256"]
    }
  )
})

/** `wanted` is the issuer of a client that has been registered beforehand. */
export const target: (
  http: OAuthHttp,
  server: URL,
  challenge: Challenge,
  wanted: string | undefined
) => Effect.Effect<Target, OAuthError> = Effect.fnUntraced(function* (http, server, challenge, wanted) {
  const own = { url: server, mustBePublic: false }
  yield* http.vet(server.href, own, "server")
  const root = `${server.origin}/.well-known/oauth-protected-resource`
  const places = [challenge.metadataUrl || root + pathOf(server), root + pathOf(server), root]
  const metadata = yield* first(http, places, own, ResourceMetadata, ({ resource }) =>
    covers(resource, server) ? undefined : `is that of ${quote(resource, [])}, not of ${nameOf(server)}. Check the URL`
  )

  const listed = metadata?.authorization_servers ?? []
  if (
    wanted !== undefined &&
    listed.length > 0 &&
    !listed.some((name) => isSame(name, wanted) || tenantOf(name, wanted))
  ) {
    const message = `The client is registered at ${wanted}, but ${nameOf(server)} takes tokens from ${quote(listed.join(", "), [])}. Register it there if you trust that issuer`
    return yield* failure("Registration", message)
  }
  const name = wanted ?? listed[0]
  return {
    resource: metadata?.resource ?? (server.pathname === "/" ? server.origin : nameOf(server)),
    issuer: yield* name === undefined
      ? ownIssuer(http, own)
      : issuer(http, name, metadata?.source ?? own, wanted !== undefined),
    scopes: metadata?.scopes_supported ?? [],
    takesDpop:
      challenge.offersDpop ||
      Boolean(metadata?.dpop_bound_access_tokens_required || metadata?.dpop_signing_alg_values_supported?.length)
  }
})
