// A real authorization server, oidc-provider, on loopback, and a user with a browser.
import { vi } from "@effect/vitest"
import { Effect } from "effect"
import { exportJWK, generateKeyPair } from "jose"
import type { RequestListener } from "node:http"
import Provider from "oidc-provider"
import { listen } from "../http-client/mock.ts"

/** How many seconds an access token lasts. */
export const lifetime = 120

export const startProvider = (clients: ReadonlyArray<object> = []) =>
  Effect.gen(function* () {
    // It warns that its forms and its storage are not for production.
    vi.spyOn(console, "warn").mockImplementation(() => {})
    let handle: RequestListener
    const url = yield* listen((request, response) => handle(request, response))
    const { privateKey } = yield* Effect.promise(() => generateKeyPair("RS256", { extractable: true }))
    const state = { grants: [] as Array<string>, tokens: [] as Array<string> }
    const scopes = ["notes:read", "notes:write"]
    const provider = new Provider(url, {
      clients,
      scopes: ["openid", "offline_access", ...scopes],
      jwks: { keys: [yield* Effect.promise(() => exportJWK(privateKey))] },
      cookies: { keys: ["test"] },
      findAccount: (_context: unknown, accountId: string) => ({ accountId, claims: () => ({ sub: accountId }) }),
      rotateRefreshToken: true,
      ttl: {
        AccessToken: lifetime,
        ClientCredentials: 600,
        Grant: 600,
        Interaction: 600,
        RefreshToken: 600,
        Session: 600
      },
      features: {
        registration: { enabled: true },
        clientCredentials: { enabled: true },
        resourceIndicators: { getResourceServerInfo: () => ({ scope: scopes.join(" "), accessTokenFormat: "jwt" }) }
      }
    })
    provider.on("grant.success", ({ body, oidc }: any) => {
      state.grants.push(oidc.params.grant_type)
      state.tokens.push(body.access_token)
    })
    handle = provider.callback()
    return Object.assign(state, { url })
  })

/** Follows redirects with cookies, and fills in the provider's forms. */
export const signInAs = (login: string) => (page: URL) =>
  Effect.promise(async () => {
    const cookies = new Map<string, string>()
    let [url, form]: [URL, URLSearchParams?] = [page]
    while (true) {
      const headers = { cookie: [...cookies.values()].join("; ") }
      const response: Response = await fetch(url, {
        method: form ? "POST" : "GET",
        body: form ?? null,
        headers,
        redirect: "manual"
      })
      for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0]!, cookie.split(";")[0]!)
      const [location, html] = [response.headers.get("location"), await response.text()]
      const prompt = /name="prompt" value="(\w+)"/.exec(html)?.[1]
      if (!response.ok && !location) throw new Error(html)
      if (!location && !prompt) return
      url = new URL(location ?? url, url)
      form = prompt && !location ? new URLSearchParams({ prompt, login, password: "any" }) : undefined
    }
  })
