import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Schema } from "effect"
import { Middleware, Registry, Tool } from "mcp-effect"
import { serveTo } from "./callers.ts"

const Name = Context.Reference("Name", { defaultValue: () => "default" })
const Which = Tool.make("which", { success: Schema.String })
const which = Which.toLayer(() => Name)
const given = (name: string) => Layer.provide(Layer.succeed(Name, name))
const provided = (name: string) => Middleware.provide(Name, Effect.succeed(name))
const wrapped = (name: string) => Middleware.wrap((next) => Effect.provideService(next, Name, name))
const passing = Middleware.wrap((next) => next)

const cases = [
  ["the server's, if there is no other", which.pipe(passing), "server"],
  ["the handler's Layer's over the server's", which.pipe(given("own")), "own"],
  ["the handler's Layer's over the middleware's", which.pipe(given("own"), passing, given("outer")), "own"],
  [
    "the handler's Layer's, though the server has the same",
    which.pipe(given("server"), passing, given("outer")),
    "server"
  ],
  ["the request's over the handler's Layer's", which.pipe(given("own"), provided("request")), "request"],
  [
    "the request's, though the server has the same",
    which.pipe(given("own"), passing, given("mid"), provided("server")),
    "server"
  ],
  [
    "what wrap sets over the handler's Layer's",
    which.pipe(given("own"), passing, given("mid"), wrapped("request")),
    "request"
  ],
  ["the innermost middleware's", which.pipe(wrapped("inner"), provided("outer")), "inner"]
] as const

for (const [registry, layer] of [
  ["its own Registry", Layer.empty],
  ["a shared Registry", Registry.layer]
] as const) {
  it.live.each(cases)(`with ${registry}, a handler sees %s`, ([, features, expected]) =>
    Effect.gen(function* () {
      const [client] = yield* Effect.provideService(serveTo([undefined], { features }), Name, "server")
      expect(yield* client.call(Which)).toBe(expected)
    }).pipe(Effect.provide(layer))
  )
}

it.live("middleware sees its own Layer's service, and not the handler's", () =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    const look = Middleware.wrap((next) => Name.use((name) => (seen.push(name), next)))
    const [client] = yield* serveTo([undefined], { features: which.pipe(given("own"), look, given("middleware")) })
    expect([yield* client.call(Which), seen]).toEqual(["own", ["middleware"]])
  })
)

it.live("an entry that a request registers keeps what it was given, and nothing of that request", () =>
  Effect.gen(function* () {
    const scope = yield* Effect.scope
    const Own = Tool.make("own", { success: Schema.String })
    const later = Layer.merge(which, Own.toLayer(() => Name).pipe(given("own")))
    const enable = Tool.make("enable").toLayer(() => Effect.asVoid(Layer.buildWithScope(later, scope)))
    const whileEnabling = Middleware.wrap((next, { key }) =>
      key === "enable" ? Effect.provideService(next, Name, "first") : next
    )
    const [client] = yield* serveTo([undefined], { features: enable.pipe(whileEnabling) })
    yield* client.callTool("enable")
    expect([yield* client.call(Which), yield* client.call(Own)]).toEqual(["default", "own"])
  })
)

it.live("once the handler has ended, middleware has its own services again", () =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    const after = Middleware.wrap((next) => Effect.tap(next, () => Name.useSync((name) => seen.push(name))))
    const [client] = yield* serveTo([undefined], { features: which.pipe(given("own"), after, given("outer")) })
    expect([yield* client.call(Which), seen]).toEqual(["own", ["outer"]])
  })
)
