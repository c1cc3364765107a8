/**
 * From the flags for signing in to an OAuth client, whose tokens are kept in the user's configuration folder.
 */
import { homedir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as OAuth from "../../auth/OAuth.ts"
import type { Authorizer } from "../../transport/http/Authorizer.ts"
import { isLoopback } from "../../internal/loopback.ts"
import { usage, type UsageError } from "./cliErrors.ts"

export interface Flags {
  readonly clientId: string | undefined
  readonly issuer: string | undefined
  readonly clientSecretEnv: string | undefined
  readonly scopes: ReadonlyArray<string>
  readonly redirectUri: string | undefined
  readonly omitResource: boolean
  readonly trust: ReadonlyArray<string>
}

const isHttpUrl = (text: string): boolean => /^https?:$/.test(URL.parse(text)?.protocol ?? "")

const clientOf = Effect.fnUntraced(function* ({ clientId: id, clientSecretEnv, issuer }: Flags) {
  if ((id ?? issuer ?? clientSecretEnv) === undefined) return undefined
  if (id === undefined || issuer === undefined) {
    return yield* usage("A registered client needs both --client-id and --issuer, as it is shown to no other issuer")
  }
  if (clientSecretEnv === undefined) return { id, issuer }
  const secret = process.env[clientSecretEnv]?.trim()
  // The name is not repeated, as it may be the secret itself, given by mistake.
  if (!secret) return yield* usage("The environment variable that --client-secret-env names is not set")
  return { id, issuer, secret: Redacted.make(secret) }
})

export const authorizer: (flags: Flags) => Effect.Effect<Layer.Layer<Authorizer>, UsageError> = Effect.fnUntraced(
  function* (flags) {
    const { issuer, omitResource, redirectUri, scopes, trust } = flags
    if (issuer !== undefined && !isHttpUrl(issuer)) return yield* usage("--issuer takes an http:// or https:// URL")
    if (!trust.every(isHttpUrl)) return yield* usage("--trust takes an origin, such as https://auth.example.com")
    const redirect = URL.parse(redirectUri ?? "http://127.0.0.1")
    if (redirect?.protocol !== "http:" || !isLoopback(redirect.host)) {
      return yield* usage("--redirect-uri takes an http:// URL on loopback, such as http://127.0.0.1:8976/callback")
    }
    const file = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "mcp-effect", "tokens.json")
    const options: OAuth.Options = {
      registration: { client_name: "mcp-effect" },
      client: yield* clientOf(flags),
      scopes: scopes.length > 0 ? scopes.flatMap((text) => text.trim().split(/\s+/)) : undefined,
      trust,
      adjust: omitResource ? (parameters) => parameters.delete("resource") : undefined
    }
    return Layer.provide(OAuth.layer(options), [OAuth.fileStore(file), OAuth.loopback({ redirectUri })])
  }
)
