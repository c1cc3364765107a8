import { expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Layer, Schema } from "effect"
import { Call, Content, Method, Middleware, Prompt, ProtocolError, Resource, Tool } from "mcp-effect"
import { forEachPair } from "../support/pairs.ts"

class User extends Context.Service<User, string>()("User") {}

const WhoAmI = Tool.make("whoami", { success: Schema.String })
const forbidden = ProtocolError.of("Forbidden", "Not today")
const named = (name: string) => ({ info: { name, version: "1" } })
const fromClientName = Middleware.provide(
  User,
  Effect.map(Call.caller, ({ client }) => client!.name)
)

forEachPair(({ connect, serve }) => {
  it.live("gives handlers a service made for each request, even if the app has one too", () =>
    Effect.gen(function* () {
      const server = yield* serve(
        WhoAmI.toLayer(() => User).pipe(fromClientName, Layer.provide(Layer.succeed(User, "app")))
      )
      for (const name of ["one", "two"]) expect(yield* (yield* server.connect(named(name))).call(WhoAmI)).toBe(name)
    })
  )

  it.live("refuses with a protocol error only while the body has not started", () =>
    Effect.gen(function* () {
      let runs = 0
      const counted = () => WhoAmI.toLayer(() => Effect.sync(() => `${++runs}`))
      const before = yield* connect(counted().pipe(Middleware.wrap(() => Effect.fail(forbidden))))
      expect(yield* Effect.flip(before.call(WhoAmI))).toMatchObject({
        _tag: "ProtocolError",
        reason: { _tag: "Forbidden" }
      })
      expect(runs).toBe(0)
      const after = yield* connect(
        counted().pipe(Middleware.wrap((next) => Effect.andThen(next, Effect.fail(forbidden))))
      )
      expect(yield* Effect.flip(after.call(WhoAmI))).toMatchObject({ _tag: "ToolError", message: "Not today" })
      expect(runs).toBe(1)
    })
  )

  it.live("changes results, the last applied being outermost", () =>
    Effect.gen(function* () {
      const append = (mark: string) =>
        Middleware.tools((next) =>
          Effect.map(next, ({ content }) => ({ content: [Content.text(Content.textOf(content) + mark)] }))
        )
      const client = yield* connect(WhoAmI.toLayer(() => Effect.succeed("x")).pipe(append("1"), append("2")))
      expect(yield* client.call(WhoAmI)).toBe("x12")
    })
  )

  it.live("hides entries from lists, calls, completion and subscriptions alike", () =>
    Effect.gen(function* () {
      const [Plans, Hint] = [Resource.make("a://plans", { name: "plans" }), Prompt.make("hint")]
      const secret = () => Effect.succeed("secret")
      const features = Layer.mergeAll(WhoAmI.toLayer(secret), Plans.toLayer(secret), Hint.toLayer(secret))
      const server = yield* serve(features.pipe(Middleware.visibleWhen(({ client }) => client?.name === "admin")))
      const [admin, guest] = [yield* server.connect(named("admin")), yield* server.connect(named("guest"))]
      expect(yield* admin.call(WhoAmI)).toBe("secret")
      for (const list of ["tools", "resources", "prompts"] as const) {
        expect([(yield* admin.list(list)).length, (yield* guest.list(list)).length]).toEqual([1, 0])
      }
      expect((yield* Effect.flip(guest.call(WhoAmI))).message).toBe("Unknown tool: whoami")
      expect((yield* Effect.flip(guest.prompt(Hint))).message).toBe("Unknown prompt: hint")
      expect(
        (yield* Effect.flip(guest.complete({ type: "ref/prompt", name: "hint" }, { name: "a", value: "" }))).message
      ).toBe("Unknown prompt: hint")
      expect((yield* Effect.flip(guest.read(Plans))).reason._tag).toBe("ResourceNotFound")
      expect((yield* Effect.flip(guest.subscribe({ resources: ["a://plans"] }))).reason._tag).toBe("ResourceNotFound")
    })
  )

  it.live("lets a template serve a URI whose own entry is hidden", () =>
    Effect.gen(function* () {
      const secret = Resource.make("a://plans", { name: "plans" }).toLayer(() => Effect.succeed("secret"))
      const Any = Resource.template("a://{name}", {
        name: "any",
        params: { name: Schema.String },
        success: Schema.String
      })
      const client = yield* connect(
        Layer.merge(
          secret.pipe(Middleware.visibleWhen(() => false)),
          Any.toLayer(() => Effect.succeed("public"))
        )
      )
      expect(yield* client.read(Any, { name: "plans" })).toBe("public")
    })
  )

  it.live("serves custom methods and declares extensions", () =>
    Effect.gen(function* () {
      const Later = Method.request("acme/later", {
        params: { from: Schema.Date },
        result: { at: Schema.Date, by: Schema.String }
      })
      const Tick = Method.notification("acme/tick", { params: { n: Schema.BigInt } })
      const [atServer, atClient] = [yield* Deferred.make<bigint>(), yield* Deferred.make<bigint>()]
      const later = Later.toLayer(
        Effect.fnUntraced(function* ({ from }) {
          yield* Call.notify(Tick, { n: 1n })
          return { at: new Date(from.getTime() + 1), by: yield* User }
        })
      )
      const ticks = Tick.toLayer(({ n }) => Effect.asVoid(Deferred.succeed(atServer, n)))
      const client = yield* connect(
        Layer.mergeAll(later.pipe(fromClientName), ticks, Method.extension("acme/time", { v: 1 })),
        named("one")
      )
      yield* client.hear(Tick, ({ n }) => Effect.asVoid(Deferred.succeed(atClient, n)))
      expect(client.server.capabilities.extensions).toEqual({ "acme/time": { v: 1 } })
      expect(yield* client.request(Later, { from: new Date(0) })).toMatchObject({ at: new Date(1), by: "one" })
      yield* client.notify(Tick, { n: 2n })
      expect([yield* Deferred.await(atClient), yield* Deferred.await(atServer)]).toEqual([1n, 2n])
      const mistaken = Method.request("acme/later", { params: { from: Schema.Int }, result: {} })
      expect((yield* Effect.flip(client.request(mistaken, { from: 1 }))).reason._tag).toBe("InvalidParams")
    })
  )
})
