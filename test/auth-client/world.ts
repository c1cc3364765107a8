// A remote server and its issuer behind a fake HttpClient, which sends nothing.
import { Effect, Layer } from "effect"
import { HttpClient, HttpClientRequest, HttpClientResponse } from "effect/http"
import { Client, type ClientOptions, type RequestError } from "mcp-effect"
import { OAuth } from "mcp-effect/auth"
import { Http } from "mcp-effect/http"

export const server = "https://mcp.example.com/mcp"
export const issuer = "https://auth.example.com"
export const resourceDocument = "https://mcp.example.com/.well-known/oauth-protected-resource/mcp"
export const issuerDocument = `${issuer}/.well-known/oauth-authorization-server`

export interface Sent {
  readonly url: string
  readonly headers: Record<string, string>
  readonly body: string
  readonly form: URLSearchParams
}
type Route = (sent: Sent) => Response | Promise<Response>

export const errorOf = (error: RequestError) => (error.reason as { cause?: OAuth.OAuthError }).cause!
export const challenge = (status: number, value: string) =>
  new Response(null, { status, headers: { "www-authenticate": value } })

export const makeWorld = () => {
  let serial = 0
  const world = {
    sent: [] as Array<Sent>,
    signIns: [] as Array<URLSearchParams>,
    /** The good access tokens with their scopes, and the refresh tokens that have not been spent. */
    access: new Map<string, Array<string>>(),
    refresh: new Map<string, Array<string>>(),
    resource: { resource: server, authorization_servers: [issuer] } as Record<string, unknown>,
    issuer: {
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      registration_endpoint: `${issuer}/register`,
      code_challenge_methods_supported: ["S256"]
    } as Record<string, unknown>,
    /** Laid over each token reply. */
    reply: {} as Record<string, unknown>,
    user: (page: URL): Effect.Effect<string, OAuth.OAuthError> =>
      Effect.succeed(`code=c0de&state=${page.searchParams.get("state")}`),
    routes: {} as Record<string, Route>,
    grants: () => world.sent.flatMap(({ form }) => form.get("grant_type") ?? []),

    layer: (options?: OAuth.Options, url = server) =>
      Http.client(url).pipe(Layer.provide(OAuth.layer(options)), Layer.provide([http, signIn])),
    connect: (options?: OAuth.Options, client?: ClientOptions, url?: string) =>
      Effect.provide(Client.make(client), world.layer(options, url))
  }

  world.routes = {
    [resourceDocument]: () => Response.json(world.resource),
    [issuerDocument]: () => Response.json(world.issuer),
    [`${issuer}/register`]: () => Response.json({ client_id: `client-${++serial}`, client_secret: null }),
    [`${issuer}/token`]: ({ form }) => {
      const spent = form.get("refresh_token")
      const asked = form.get("scope") ?? world.signIns.at(-1)?.get("scope")
      const scopes = spent ? world.refresh.get(spent) : (asked?.split(" ") ?? [])
      if (!scopes) return Response.json({ error: "invalid_grant" }, { status: 400 })
      world.refresh.delete(spent!)
      const [access_token, refresh_token] = [`access-${++serial}`, `refresh-${serial}`]
      world.access.set(access_token, scopes)
      world.refresh.set(refresh_token, scopes)
      return Response.json({ access_token, refresh_token, token_type: "Bearer", expires_in: 3600, ...world.reply })
    },
    /** A tool needs the scope of its own name. */
    [server]: ({ body, headers }) => {
      const scopes = world.access.get(headers.authorization?.split(" ")[1] ?? "")
      if (!scopes) return challenge(401, 'Bearer scope="read"')
      const { id, params } = JSON.parse(body)
      if (params.name && !scopes.includes(params.name)) {
        return challenge(403, `Bearer error="insufficient_scope", scope="${params.name}"`)
      }
      const result = params.name ? { content: [] } : { supportedVersions: ["2026-07-28"], capabilities: {} }
      return Response.json({ jsonrpc: "2.0", id, result })
    }
  }

  const http = Layer.succeed(
    HttpClient.HttpClient,
    HttpClient.make((request, url) =>
      Effect.promise(async () => {
        const body = await (await Effect.runPromise(HttpClientRequest.toWeb(request))).text()
        const sent = { url: url.href, headers: request.headers, body, form: new URLSearchParams(body) }
        world.sent.push(sent)
        const response = await world.routes[url.href]?.(sent)
        return HttpClientResponse.fromWeb(request, response ?? new Response("No", { status: 404 }))
      })
    )
  )
  const redirectUri = "http://127.0.0.1:1/callback"
  const ask = (page: URL) => {
    world.signIns.push(page.searchParams)
    return Effect.map(world.user(page), (query) => new URL(`${redirectUri}?${query}`))
  }
  const signIn = Layer.succeed(OAuth.SignIn, { begin: () => Effect.succeed({ redirectUri, ask }) })
  return world
}

export const inParallel = <A, E>(count: number, effect: Effect.Effect<A, E>) =>
  Effect.all(
    Array.from({ length: count }, () => effect),
    { concurrency: "unbounded" }
  )
