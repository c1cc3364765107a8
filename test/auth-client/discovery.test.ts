import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { OAuth } from "mcp-effect/auth"
import { vetter } from "../../src/auth/internal/client/addresses.ts"
import * as OAuthHttp from "../../src/auth/internal/client/oauthHttp.ts"
import * as NodeFetcher from "../../src/transport/http/internal/client/nodeFetcher.ts"
import { mock } from "../http-client/mock.ts"
import { challenge, errorOf, issuer, issuerDocument, makeWorld, resourceDocument, server } from "./world.ts"

type World = ReturnType<typeof makeWorld>

describe("a remote server's metadata", () => {
  const places: Record<string, (world: World, url: string) => unknown> = {
    challenge: (world, url) => (world.routes[server] = () => challenge(401, `Bearer resource_metadata="${url}"`)),
    redirect: (world, location) =>
      (world.routes[resourceDocument] = () => new Response(null, { status: 302, headers: { location } })),
    issuer: (world, url) => (world.resource.authorization_servers = [url]),
    "registration endpoint": (world, url) => (world.issuer.registration_endpoint = url),
    "authorization endpoint": (world, url) => (world.issuer.authorization_endpoint = url),
    "token endpoint": (world, url) => (world.issuer.token_endpoint = url)
  }
  const hosts =
    "localhost localhost. app.localhost intranet db.internal 127.0.0.1 0x7f.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 [::1] [::] [::ffff:10.0.0.1] [fd00::1] [fe80::1]"
  const urls = [
    "http://auth.example.com",
    "file:///etc/hosts",
    "javascript:alert(1)",
    ...hosts.split(" ").map((host) => `https://${host}`)
  ]

  for (const [place, point] of Object.entries(places)) {
    it.live(`cannot point its ${place} at a private, plain or other address`, () =>
      Effect.gen(function* () {
        for (const url of urls) {
          const world = makeWorld()
          point(world, url)
          expect(errorOf(yield* Effect.flip(world.connect())).reason, url).toBe("UnsafeUrl")
          expect(world.sent.filter((sent) => !/^https:\/\/(mcp|auth)\.example\.com\//.test(sent.url))).toEqual([])
          expect(world.signIns).toHaveLength(place === "token endpoint" ? 1 : 0)
        }
      })
    )
  }

  it.live("can point at an origin that the user trusts", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      world.issuer.token_endpoint = "http://10.1.2.3/token"
      world.routes["http://10.1.2.3/token"] = world.routes[`${issuer}/token`]!
      expect((yield* Effect.flip(world.connect())).message).toContain("add http://10.1.2.3 to OAuth's `trust`")
      yield* world.connect({ trust: ["http://10.1.2.3/"] })
    })
  )

  it.live("is held to the same when a local server has named the remote issuer", () =>
    Effect.gen(function* () {
      const [world, local] = [makeWorld(), "http://127.0.0.1:1/mcp"]
      world.routes[local] = world.routes[server]!
      world.routes["http://127.0.0.1:1/.well-known/oauth-protected-resource"] = () =>
        Response.json({ resource: local, authorization_servers: [issuer] })
      yield* world.connect({}, {}, local)
      world.issuer.token_endpoint = "http://127.0.0.1:2/token"
      expect(errorOf(yield* Effect.flip(world.connect({}, {}, local))).reason).toBe("UnsafeUrl")
    })
  )

  it.live("cannot use a name that resolves to a private address", () =>
    Effect.gen(function* () {
      const { log, origin } = yield* mock("stateless")
      const web = OAuthHttp.make(yield* NodeFetcher.make, vetter([]))
      const url = new URL(origin.replace("127.0.0.1", "localhost"))
      const named = yield* web.vet(issuer, { url: new URL(server), mustBePublic: false })
      expect((yield* Effect.flip(web.get({ ...named, url }))).reason).toBe("UnsafeUrl")
      expect(log).toEqual([])
      expect((yield* web.get({ url, mustBePublic: false })).status).toBe(405)
    })
  )
})

describe("a remote server on plain HTTP", () => {
  const origin = "http://mcp.example.com"
  const plainWorld = (issuers: Array<string> | undefined) => {
    const world = makeWorld()
    world.routes[`${origin}/mcp`] = world.routes[server]!
    for (const path of ["/register", "/token"]) world.routes[origin + path] = world.routes[issuer + path]!
    if (issuers) {
      world.routes[`${origin}/.well-known/oauth-protected-resource/mcp`] = () =>
        Response.json({ resource: `${origin}/mcp`, authorization_servers: issuers })
      world.routes[`${origin}/.well-known/oauth-authorization-server`] = () =>
        Response.json(JSON.parse(JSON.stringify(world.issuer).replaceAll(issuer, origin)))
    }
    return world
  }

  it.live.each([[[origin]], [undefined]])("is its own issuer only if it is trusted: %j", ([issuers]) =>
    Effect.gen(function* () {
      const world = plainWorld(issuers)
      expect(errorOf(yield* Effect.flip(world.connect({}, {}, `${origin}/mcp`))).reason).toBe("UnsafeUrl")
      expect([world.signIns, world.grants()]).toEqual([[], []])
      yield* world.connect({ trust: [origin] }, {}, `${origin}/mcp`)
      expect(world.grants()).toEqual(["authorization_code"])
    })
  )

  it.live("gets a token from an HTTPS issuer only if it is trusted", () =>
    Effect.gen(function* () {
      const world = plainWorld([issuer])
      expect(errorOf(yield* Effect.flip(world.connect({}, {}, `${origin}/mcp`))).reason).toBe("UnsafeUrl")
      expect([world.signIns, world.grants()]).toEqual([[], []])
      yield* world.connect({ trust: [origin] }, {}, `${origin}/mcp`)
      expect(world.grants()).toEqual(["authorization_code"])
    })
  )

  it.live.each(["its own origin", "an HTTPS origin"])("is sent no stored token, with its metadata on %s", (where) =>
    Effect.gen(function* () {
      const world = plainWorld([issuer])
      if (where === "an HTTPS origin") {
        const elsewhere = "https://cdn.example.com/metadata"
        world.routes[elsewhere] = world.routes[`${origin}/.well-known/oauth-protected-resource/mcp`]!
        world.routes[`${origin}/mcp`] = (sent) =>
          sent.headers.authorization
            ? world.routes[server]!(sent)
            : challenge(401, `Bearer resource_metadata="${elsewhere}"`)
      }
      const store = yield* Layer.build(OAuth.memoryStore())
      const connect = (options: OAuth.Options) => Effect.provide(world.connect(options, {}, `${origin}/mcp`), store)
      yield* connect({ trust: [origin] })
      world.sent.length = 0
      expect(errorOf(yield* Effect.flip(connect({}))).reason).toBe("UnsafeUrl")
      expect(world.sent.filter(({ headers }) => headers.authorization)).toEqual([])

      // The entry is still there for when the server is trusted again.
      yield* connect({ trust: [origin] })
      expect([world.signIns.length, world.grants()]).toEqual([1, []])
    })
  )

  it.live("is not where an HTTPS issuer's endpoints may lead", () =>
    Effect.gen(function* () {
      const world = plainWorld([issuer])
      world.issuer.token_endpoint = `${origin}/token`
      expect(errorOf(yield* Effect.flip(world.connect())).reason).toBe("UnsafeUrl")
    })
  )
})

describe("discovery", () => {
  it.live("tries the places in order, and keeps an issuer's path", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const root = "https://mcp.example.com/.well-known/oauth-protected-resource"
      const last = `${issuer}/tenant/.well-known/openid-configuration`
      const usual = world.routes[server]!
      world.routes[server] = (sent) =>
        sent.headers.authorization
          ? usual(sent)
          : challenge(401, "Bearer resource_metadata=https://mcp.example.com/gone")
      world.routes[resourceDocument] = () => new Response("<html></html>")
      world.routes[root] = () => Response.json({ ...world.resource, authorization_servers: [`${issuer}/tenant`] })
      world.routes[last] = () => Response.json({ ...world.issuer, issuer: `${issuer}/tenant`, scopes_supported: null })
      yield* world.connect()
      expect(world.sent.slice(1, 7).map(({ url }) => url)).toEqual([
        "https://mcp.example.com/gone",
        resourceDocument,
        root,
        `${issuerDocument}/tenant`,
        `${issuer}/.well-known/openid-configuration/tenant`,
        last
      ])
    })
  )

  it.live("discards what speaks for another server or issuer", () =>
    Effect.gen(function* () {
      for (const change of [
        (world: World) => (world.resource.resource = "https://other.example.com/mcp"),
        (world: World) => (world.resource.resource = "https://mcp.example.com/mc"),
        (world: World) => (world.issuer.issuer = "https://other.example.com")
      ]) {
        const world = makeWorld()
        change(world)
        expect(errorOf(yield* Effect.flip(world.connect())).reason).toBe("Discovery")
        expect(world.signIns).toEqual([])
      }
    })
  )

  it.live("does not take an outage for a server without metadata", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      world.routes[resourceDocument] = () => new Response(null, { status: 502 })
      expect(errorOf(yield* Effect.flip(world.connect())).reason).toBe("Unavailable")
      expect(world.sent).toHaveLength(2)
    })
  )
})
