// Derived tools in an app with several tenants.
import { createServer } from "node:http"
import { NodeHttpServer } from "@effect/platform-node"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Context, Effect, Layer, Schema } from "effect"
import { HttpMiddleware, HttpRouter, HttpServer, HttpServerRequest, HttpServerResponse } from "effect/http"
import { HttpApi, HttpApiBuilder, HttpApiEndpoint, HttpApiGroup } from "effect/http-api"
import { Rpc, RpcGroup, RpcSerialization, RpcServer } from "effect/rpc"
import { Client, Middleware, Server } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { HttpApiTools } from "mcp-effect/http-api"
import { RpcTools } from "mcp-effect/rpc"
import { captureLogs } from "../support/logs.ts"
import { connect, textOf } from "./support.ts"

class Tenant extends Context.Service<Tenant, string>()("Tenant") {}
const success = Schema.String
const Api = HttpApi.make("api").add(
  HttpApiGroup.make("g").add(
    HttpApiEndpoint.get("invoice", "/:tenant/invoice", { params: { tenant: Schema.String }, success }),
    HttpApiEndpoint.get("shard", "/shards/:tenant/:id", { params: { tenant: Schema.Int, id: Schema.Int }, success }),
    HttpApiEndpoint.get("plain", "/plain", { success }),
    HttpApiEndpoint.get("admin", "/admin", { success })
  )
)
const handlers = HttpApiBuilder.group(Api, "g", (h) =>
  h.handleAll({
    invoice: () => Tenant,
    shard: ({ params }) => Effect.succeed(JSON.stringify(params)),
    plain: () => Tenant,
    admin: () => Effect.succeed("secret")
  })
)
const choices = { invoice: "g.invoice", shard: "g.shard", plain: "g.plain", admin: "g.admin" } as const
const open = HttpApiTools.make(Api, choices)
const fixed = HttpApiTools.make(Api, choices, { fixedParams: ["tenant"] })
const served = (tools: typeof open | typeof fixed, options = {}) =>
  HttpApiTools.layer(tools, options).pipe(HttpApiTools.provide(handlers))

const Group = RpcGroup.make(Rpc.make("Who", { success }))
const rpcTools = RpcTools.make(Group, { who: "Who" })
const procedures = Group.toLayer({ Who: () => Tenant })

const Tenants = HttpRouter.middleware<{ provides: Tenant }>()((next) =>
  Effect.flatMap(HttpRouter.params, ({ tenant = "nobody" }) => Effect.provideService(next, Tenant, tenant))
)

/** A client at /acme/mcp. */
const atAcme = (features: Layer.Layer<never, never, any>, beside: Layer.Layer<never, never, any> = Layer.empty) =>
  Effect.gen(function* () {
    const mcp = Server.layer({ name: "s", version: "1", features }).pipe(
      Layer.provide(Http.layerRouter({ path: "/:tenant/mcp", auth: "none" })),
      Layer.provide(Tenants.layer)
    )
    const app = HttpRouter.serve(Layer.provideMerge(beside, mcp), { disableLogger: true }).pipe(
      Layer.provideMerge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })),
      Layer.provide(captureLogs().layer)
    )
    const { address } = Context.get(
      yield* Layer.build(app as Layer.Layer<HttpServer.HttpServer>),
      HttpServer.HttpServer
    )
    return yield* Effect.provide(
      Client.make({}),
      yield* Layer.build(Http.client(`${HttpServer.formatAddress(address)}/acme/mcp`))
    )
  })

it.live("a path parameter that the MCP route has too cannot name another tenant", () =>
  Effect.gen(function* () {
    const client = yield* atAcme(served(open))
    expect(yield* client.call(open.invoice, { tenant: "acme" })).toBe("acme")
    expect((yield* Effect.flip(client.call(open.invoice, { tenant: "globex" }))).message).toBe(
      'Invalid arguments: tenant must be "acme"'
    )
  })
)

it.live("router middleware sees the MCP route's parameters, also for an endpoint without them", () =>
  Effect.gen(function* () {
    expect(yield* (yield* atAcme(served(open))).call(open.plain)).toBe("acme")
  })
)

it.live("a fixed parameter is no argument, and comes from the route or from the options", () =>
  Effect.gen(function* () {
    const client = yield* atAcme(served(fixed))
    expect(yield* client.call(fixed.invoice)).toBe("acme")
    expect(textOf(yield* client.callTool("invoice", { tenant: "globex" }))).toContain("Unexpected key")

    const params = Effect.map(Tenant, (tenant) => ({ tenant }))
    const seven = yield* connect(served(fixed, { params }).pipe(Middleware.provide(Tenant, Effect.succeed("7"))))
    expect(yield* seven.client.call(fixed.shard, { id: 1 })).toBe('{"tenant":7,"id":1}')

    const unset = yield* connect(served(fixed))
    expect(yield* unset.client.callTool("shard", { id: 1 })).toMatchObject({ isError: true })
    expect(unset.logs.join()).toContain("tenant has no value")
  })
)

it.live("the router's global middleware sees the endpoint's request", () =>
  Effect.gen(function* () {
    const guard = HttpRouter.middleware(
      (next) =>
        Effect.flatMap(HttpServerRequest.HttpServerRequest, ({ url }) =>
          url.endsWith("/admin") ? Effect.succeed(HttpServerResponse.text("No", { status: 403 })) : next
        ),
      { global: true }
    )
    const client = yield* atAcme(served(open), guard)
    expect(textOf(yield* client.callTool("admin"))).toBe("HTTP 403\nNo")
    expect(yield* client.call(open.plain)).toBe("acme")
  })
)

describe("router middleware that guards only the app's own routes", () => {
  const { layer: closed } = HttpRouter.middleware(() => Effect.succeed(HttpServerResponse.text("No", { status: 403 })))
  const refusalOf = (...app: Parameters<typeof atAcme>) =>
    Effect.map(Effect.exit(atAcme(...app)), (exit) => exit._tag === "Failure" && Cause.pretty(exit.cause))

  it.live("stops the start, until an endpoint's tool has it too or is said not to need it", () =>
    Effect.gen(function* () {
      const rest = HttpApiBuilder.layer(Api).pipe(Layer.provide([handlers, closed]))
      expect(yield* refusalOf(served(open), rest)).toMatch(/HttpApiTools.*Provide.*ignoreOtherMiddleware/)
      const guarded = yield* atAcme(Layer.provide(served(open), closed), rest)
      expect(textOf(yield* guarded.callTool("admin"))).toBe("HTTP 403\nNo")
      const apart = yield* atAcme(served(open, { ignoreOtherMiddleware: true }), rest)
      expect(yield* apart.call(open.admin)).toBe("secret")
    })
  )

  it.live("does not stop the start if it is Effect's own for logs", () =>
    Effect.gen(function* () {
      const health = Layer.provide(HttpRouter.add("GET", "/health", HttpServerResponse.empty()), [
        HttpRouter.disableLogger,
        HttpRouter.middleware(HttpMiddleware.logger).layer
      ])
      const features = Layer.merge(served(open), Layer.provide(RpcTools.layer(rpcTools), procedures))
      expect(yield* (yield* atAcme(features, health)).call(open.plain)).toBe("acme")
    })
  )

  it.live("stops the start of a procedure's tool, which only the MCP route's middleware guards", () =>
    Effect.gen(function* () {
      const route = RpcServer.layerHttp({ group: Group, path: "/rpc", protocol: "http" }).pipe(
        Layer.provide([procedures, RpcSerialization.layerJson, closed])
      )
      const features = (options = {}) => Layer.provide(RpcTools.layer(rpcTools, options), procedures)
      expect(yield* refusalOf(features(), route)).toMatch(/RpcTools.*Provide.*ignoreOtherMiddleware/)
      expect(yield* refusalOf(Layer.provide(features(), closed), route)).toMatch(/RpcTools/)
      expect(yield* (yield* atAcme(features())).call(rpcTools.who)).toBe("acme")
      expect(yield* (yield* atAcme(features({ ignoreOtherMiddleware: true }), route)).call(rpcTools.who)).toBe("acme")
    })
  )
})

it.live("a service that the request sets wins over a Layer's, wherever that is provided", () =>
  Effect.gen(function* () {
    const perRequest = Middleware.provide(Tenant, Effect.succeed("acme"))
    const system = Layer.provide(Layer.succeed(Tenant, "system"))
    expect(yield* (yield* connect(served(open).pipe(perRequest))).client.call(open.plain)).toBe("acme")
    expect(yield* (yield* connect(served(open).pipe(system))).client.call(open.plain)).toBe("system")

    const app = Layer.provide(Layer.succeed(Tenant, "acme"))
    const ownSystem = HttpApiTools.layer(open).pipe(HttpApiTools.provide(handlers.pipe(system)))
    for (const [features, tenant] of [
      [served(open).pipe(perRequest, system), "acme"],
      [ownSystem.pipe(perRequest), "acme"],
      [ownSystem.pipe(perRequest, app), "acme"],
      [ownSystem.pipe(app), "system"]
    ] as const) {
      expect(yield* (yield* connect(features)).client.call(open.plain)).toBe(tenant)
    }
    expect(yield* (yield* atAcme(ownSystem)).call(open.plain)).toBe("acme")

    for (const features of [
      RpcTools.layer(rpcTools).pipe(Layer.provide(procedures), perRequest, system),
      RpcTools.layer(rpcTools).pipe(Layer.provide(procedures.pipe(system)), perRequest)
    ]) {
      expect(yield* (yield* connect(features)).client.call(rpcTools.who)).toBe("acme")
    }
  })
)

it.live("log annotations, levels and spans may differ for each request", () =>
  Effect.gen(function* () {
    const observed =
      <A, E, R>(name: string) =>
      (effect: Effect.Effect<A, E, R>) =>
        effect.pipe(
          Effect.annotateLogs("by", name),
          Effect.annotateSpans("by", name),
          Effect.withLogSpan(name),
          Effect.withSpan(name)
        )
    const { client } = yield* connect(served(open).pipe(Middleware.wrap(observed("request")))).pipe(observed("app"))
    expect(yield* client.call(open.admin)).toBe("secret")
  })
)
