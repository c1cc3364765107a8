import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Redacted } from "effect"
import { TestClock } from "effect/testing"
import { decodeJwt, decodeProtectedHeader } from "jose"
import { OAuth } from "mcp-effect/auth"
import { inspect } from "node:util"
import { until } from "../http-client/mock.ts"
import { challenge, errorOf, inParallel, issuer, makeWorld, server } from "./world.ts"

const tokenEndpoint = `${issuer}/token`
const down = () => new Response(null, { status: 503 })

describe("refreshing", () => {
  it.live("happens once for parallel calls, with the scopes and the resource", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      for (const _round of [1, 2]) {
        world.access.clear()
        yield* inParallel(10, client.callTool("read"))
      }
      expect(world.grants()).toEqual(["authorization_code", "refresh_token", "refresh_token"])
      const { form } = world.sent.findLast(({ url }) => url === tokenEndpoint)!
      expect([form.get("scope"), form.get("resource")]).toEqual(["read", server])
    })
  )

  it.effect("comes before the token expires, and waits while the issuer is down", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      const working = world.routes[tokenEndpoint]!
      world.routes[tokenEndpoint] = down
      yield* TestClock.adjust("3590 seconds")
      yield* client.callTool("read")
      yield* TestClock.adjust("20 seconds")
      expect((yield* Effect.flip(client.callTool("read"))).reason._tag).toBe("Unreachable")

      world.routes[tokenEndpoint] = working
      world.sent.length = 0
      yield* client.callTool("read")
      expect(world.sent.map(({ url }) => url)).toEqual([tokenEndpoint, server])
      expect(world.signIns).toHaveLength(1)
    })
  )

  it.effect("gives up on an issuer that stays silent", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      world.routes[tokenEndpoint] = () => new Promise(() => {})
      world.access.clear()
      const call = yield* Effect.forkChild(Effect.flip(client.callTool("read")))
      yield* TestClock.withLive(until(() => world.grants().length === 2))
      yield* TestClock.adjust("15 seconds")
      expect(errorOf(yield* Fiber.join(call)).reason).toBe("Unavailable")
    })
  )

  it.live("takes up what another client has put into the store", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const clients = [yield* world.connect(), yield* world.connect()]
      world.access.clear()
      yield* Effect.forEach(clients, (client) => client.callTool("read"), { concurrency: 2 })
      expect(world.grants()).toEqual(["authorization_code", "refresh_token"])
    }).pipe(Effect.provide(OAuth.memoryStore()))
  )

  it.live("keeps the new token although the call that wanted it was interrupted", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      const [spent, mayAnswer] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
      const usual = world.routes[tokenEndpoint]!
      world.routes[tokenEndpoint] = (sent) => {
        const response = usual(sent)
        Deferred.doneUnsafe(spent, Effect.void)
        return Effect.runPromise(Effect.as(Deferred.await(mayAnswer), response as Response))
      }
      world.access.clear()
      const call = yield* Effect.forkChild(client.callTool("read"))
      yield* Deferred.await(spent)
      yield* Fiber.interrupt(call)
      yield* Deferred.succeed(mayAnswer, undefined)
      yield* client.callTool("read")
      expect(world.grants()).toEqual(["authorization_code", "refresh_token"])
    })
  )

  it.live("keeps a refresh token that is not rotated, and leaves out scopes that the issuer refuses", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      let serial = 0
      world.routes[tokenEndpoint] = ({ form }) => {
        if (form.has("scope")) return Response.json({ error: "invalid_request" }, { status: 400 })
        world.access.set(`next-${++serial}`, ["read"])
        return Response.json({ access_token: `next-${serial}`, refresh_token: null, scope: null, expires_in: "60" })
      }
      for (const _round of [1, 2]) {
        world.access.clear()
        yield* client.callTool("read")
      }
      expect([serial, world.signIns.length]).toEqual([2, 1])
    })
  )
})

describe("signing in", () => {
  it.live("asks the user once for parallel calls, whether they agree or not", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      const agree = world.user
      world.access.clear()
      world.refresh.clear()
      world.user = (page) =>
        Effect.delay(Effect.succeed(`error=access_denied&state=${page.searchParams.get("state")}`), 200)
      const errors = yield* inParallel(5, Effect.flip(client.callTool("read")))
      expect(errors.map(errorOf)).toMatchObject(Array(5).fill({ reason: "SignIn", code: "access_denied" }))
      world.user = agree
      yield* inParallel(5, client.callTool("read"))
      expect(world.signIns).toHaveLength(3)
    })
  )

  it.effect("does not count the user's time against the timeouts", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const agree = world.user
      world.user = (page) => Effect.andThen(TestClock.adjust("4 minutes"), agree(page))
      yield* (yield* world.connect()).callTool("write")
      expect(world.signIns).toHaveLength(2)
    })
  )

  it.live("uses no code that comes with another state", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      world.user = () => Effect.succeed("code=c0de&state=other")
      expect(errorOf(yield* Effect.flip(world.connect())).reason).toBe("SignIn")
      expect(world.grants()).toEqual([])
    })
  )

  it.live("does not start without PKCE", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      delete world.issuer.code_challenge_methods_supported
      expect((yield* Effect.flip(world.connect())).message).toContain("PKCE")
      expect(world.signIns).toEqual([])
    })
  )

  it.live("stops after one sign-in at a server that refuses every token", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      world.routes[server] = ({ headers }) => challenge(401, `Bearer error_description="Bad ${headers.authorization}"`)
      const errors = yield* inParallel(4, Effect.flip(client.callTool("read")))
      expect(errors.map(errorOf)).toMatchObject(Array(4).fill({ reason: "Refused" }))
      expect(world.grants()).toEqual(["authorization_code", "refresh_token", "authorization_code"])
      expect(inspect(errors, { depth: 20 })).not.toContain("access-")
    })
  )

  it.live("sends the resource as published, and lets the user adjust the parameters", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      world.resource.resource = "https://mcp.example.com"
      yield* world.connect({ adjust: (parameters, endpoint) => endpoint === "token" && parameters.delete("resource") })
      expect(world.signIns[0]!.get("resource")).toBe("https://mcp.example.com")
      expect(world.sent.find(({ url }) => url === tokenEndpoint)!.form.has("resource")).toBe(false)
    })
  )
})

describe("stepping up", () => {
  it.live("asks for the union of scopes, as the same client, also for parallel calls", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      yield* Effect.forEach(["a", "b", "c", "a"], (name) => client.callTool(name), { concurrency: 4 })
      expect(world.signIns.map((page) => page.get("scope"))).toEqual(["read", "read a", "read a b", "read a b c"])
      expect(new Set(world.signIns.map((page) => page.get("client_id"))).size).toBe(1)
    })
  )

  it.live("does not ask twice for a scope that was withheld", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      world.routes[server] = () => challenge(403, "Bearer error=insufficient_scope scope=admin")
      world.reply = { scope: "read" }
      for (const _call of [1, 2]) {
        expect((yield* Effect.flip(client.callTool("admin"))).reason).toMatchObject({
          _tag: "Unauthorized",
          status: 403
        })
      }
      expect(world.signIns).toHaveLength(2)
    })
  )

  it.live("stops at a server that always wants one scope more", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const client = yield* world.connect()
      world.routes[server] = () => challenge(403, `Bearer error="insufficient_scope", scope="s${world.sent.length}"`)
      yield* Effect.flip(client.callTool("any"))
      expect(world.signIns).toHaveLength(3)
    })
  )
})

describe("without a user", () => {
  const client = { issuer, id: "my-app", secret: Redacted.make("s3_cr.et/") }
  const grant = { type: "client_credentials" } as const

  it.live("gets tokens that stay out of the user's store", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const store = Layer.succeed(OAuth.TokenStore, { update: () => Effect.die("The store was used") })
      yield* (yield* Effect.provide(world.connect({ client, grant }), store)).callTool("write")
      const asked = world.sent.filter(({ url }) => url === tokenEndpoint)
      expect(asked.map(({ form }) => form.get("scope"))).toEqual(["read", "read write"])
      expect(asked[0]!.headers.authorization).toBe(`Basic ${btoa("my-app:s3_cr.et%2F")}`)
      expect(world.signIns).toEqual([])
    })
  )

  it.live("shows its secret to no issuer but its own", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const error = yield* Effect.flip(
        world.connect({ client: { ...client, issuer: "https://ours.example.com" }, grant })
      )
      expect(errorOf(error).reason).toBe("Registration")
      expect(world.grants()).toEqual([])
    })
  )

  it.live("reads an assertion anew each time, and keeps it out of an error that repeats it", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      let serial = 0
      const assertion = Effect.sync(() => Redacted.make(`jwt-${++serial}\n`))
      const mcp = yield* world.connect({ client: { issuer, id: "job" }, grant: { type: "jwt_bearer", assertion } })
      world.routes[tokenEndpoint] = ({ form }) =>
        Response.json({ error: "invalid_grant", error_description: `Bad ${form.get("assertion")}!` }, { status: 400 })
      const error = yield* Effect.flip(mcp.callTool("write"))
      expect(world.sent.at(-1)!.form.get("assertion")).toBe("jwt-2")
      expect(errorOf(error)).toMatchObject({ reason: "Grant", code: "invalid_grant" })
      expect(error.message).toContain("Bad <redacted>!")
    })
  )

  it.live("names a key that cannot be read", () =>
    Effect.gen(function* () {
      const privateKey = { pem: Redacted.make("not a key"), algorithm: "ES256" }
      const error = yield* Effect.flip(makeWorld().connect({ client: { issuer, id: "job", privateKey }, grant }))
      expect(error.message).toContain("PKCS#8")
    })
  )
})

describe("DPoP", () => {
  it.live("is not used with a server that has not asked for it", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      world.issuer.dpop_signing_alg_values_supported = ["ES256"]
      yield* world.connect()
      expect(world.sent.filter(({ headers }) => headers.dpop)).toEqual([])
    })
  )

  for (const alg of ["ES256", "Ed25519", "RS256"]) {
    it.live(`proves each request with one ${alg} key, across a restart and a refresh, and follows nonces`, () =>
      Effect.gen(function* () {
        const world = makeWorld()
        world.issuer.dpop_signing_alg_values_supported = [alg]
        world.resource.dpop_bound_access_tokens_required = true
        world.reply = { token_type: "DPoP" }
        const usual = world.routes[server]!
        const headers = { "www-authenticate": 'DPoP error="use_dpop_nonce"', "dpop-nonce": "n1" }
        world.routes[server] = (sent) =>
          sent.headers.dpop && decodeJwt(sent.headers.dpop).nonce !== "n1"
            ? new Response(null, { status: 401, headers })
            : usual(sent)
        yield* world.connect()
        world.access.clear()
        yield* world.connect()

        const proofs = world.sent.flatMap((sent) => sent.headers.dpop ?? [])
        expect(world.grants()).toEqual(["authorization_code", "refresh_token"])
        expect(world.sent.at(-1)!.headers.authorization).toMatch(/^DPoP /)
        expect(new Set(proofs.map((proof) => JSON.stringify(decodeProtectedHeader(proof)))).size).toBe(1)
        expect(decodeProtectedHeader(proofs[0]!).jwk).not.toHaveProperty("d")
        expect(new Set(proofs.map((proof) => decodeJwt(proof).jti)).size).toBe(proofs.length)
      }).pipe(Effect.provide(OAuth.memoryStore()))
    )
  }
})
