import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Layer, Schema, Scope, Stream } from "effect"
import {
  Bus,
  Client,
  ClientLogger,
  Codec,
  Memory,
  Net,
  Registry,
  Resource,
  Server,
  Session,
  Tool,
  Transport
} from "mcp-effect"
import { captureLogs } from "../support/logs.ts"
import { memory, serveOn } from "../support/pairs.ts"

const Hello = Tool.make("hello", { success: Schema.String })
const hello = Hello.toLayer(() => Effect.succeed("hi"))
const connect = (features: Layer.Layer<never, never, Registry>) =>
  Effect.flatMap(serveOn(memory, undefined, features), (server) => server.connect())
const names = (client: Client["Service"]) => Effect.map(client.list("tools"), (tools) => tools.map(({ name }) => name))

describe("a Layer replaces", () => {
  it.live("the Transport", () =>
    Effect.gen(function* () {
      // The least that a transport is: it hands each side's frames to the other.
      let acceptClient: Transport.Accept
      const frames: Array<string> = []
      const to = (peer: () => Transport.Receiver) => (frame: string) =>
        Effect.map(Effect.yieldNow, () => (frames.push(frame), peer().receive(frame)))
      const serverSide = Transport.server((accept) => Effect.sync(() => void (acceptClient = accept)))
      const clientSide = Transport.client((accept) =>
        Effect.sync(() => {
          const server: Transport.Receiver = acceptClient({ send: to(() => client) })
          const client: Transport.Receiver = accept({ send: to(() => server) })
        })
      )
      yield* Layer.build(Layer.provide(Server.layer({ name: "s", version: "1", features: hello }), serverSide))
      expect(yield* (yield* Effect.provide(Client.make(), clientSide)).call(Hello)).toBe("hi")
      expect(frames.length).toBe(4)
    })
  )

  it.live("the Codec", () => {
    const shouting = Layer.succeed(Codec, {
      ...Codec.json,
      decode: (frame) => Codec.json.decode(frame.replace('"hi"', '"HI"'))
    })
    return Effect.gen(function* () {
      expect(yield* (yield* connect(hello)).call(Hello)).toBe("HI")
    }).pipe(Effect.provide(shouting))
  })

  it.live("the Session", () => {
    const asked: Array<string> = []
    const watching = Layer.succeed(Session, {
      serve: (role) =>
        Session.make().serve({ ...role, route: (method) => (asked.push(`${role.side} ${method}`), role.route(method)) })
    })
    return Effect.gen(function* () {
      yield* (yield* connect(hello)).call(Hello)
      expect(asked).toEqual(["server server/discover", "server tools/call"])
    }).pipe(Effect.provide(watching))
  })

  it.live("the Registry", () => {
    const anyCase = Layer.effect(
      Registry,
      Effect.map(Registry.make, (inner): Registry["Service"] => ({
        ...inner,
        get: (kind, key) => inner.get(kind, key.toLowerCase())
      }))
    )
    return Effect.gen(function* () {
      expect((yield* (yield* connect(hello)).callTool("HELLO")).content).toMatchObject([{ text: "hi" }])
    }).pipe(Effect.provide(anyCase))
  })
})

it.live("two servers in one Layer graph share no features by accident, and each gets those that both use", () =>
  Effect.gen(function* () {
    class Open extends Context.Service<Open, Client["Service"]>()("Open") {}
    class Admin extends Context.Service<Admin, Client["Service"]>()("Admin") {}
    const common = Layer.mergeAll(hello)
    const side = <I>(tag: Context.Key<I, Client["Service"]>, features: Layer.Layer<never, never, Registry>) =>
      Layer.effect(tag, Client.make()).pipe(
        Layer.provide(Server.layer({ name: "s", version: "1", features })),
        Layer.provide(Memory.layer())
      )
    const app = yield* Layer.build(
      Layer.merge(
        side(Open, common),
        side(
          Admin,
          Layer.merge(
            common,
            Tool.make("wipe").toLayer(() => Effect.void)
          )
        )
      )
    )
    expect(yield* names(Context.get(app, Open))).toEqual(["hello"])
    expect(yield* names(Context.get(app, Admin))).toEqual(["hello", "wipe"])
  })
)

it.live("a server started inside a handler has a Registry of its own", () =>
  Effect.gen(function* () {
    const Nest = Tool.make("nest", { success: Schema.Array(Schema.String) })
    const client = yield* connect(Nest.toLayer(() => Effect.orDie(Effect.flatMap(connect(hello), names))))
    expect(yield* client.call(Nest)).toEqual(["hello"])
  })
)

it.live("one server listens on several transports at once", () =>
  Effect.gen(function* () {
    const [pair, socket] = [yield* Layer.build(Memory.layer()), yield* Layer.build(Net.layer({ port: 0 }))]
    const both = Transport.all(Layer.succeedContext(pair), Layer.succeedContext(socket))
    yield* Layer.build(Layer.provide(Server.layer({ name: "s", version: "1", features: hello }), both))
    for (const transport of [Layer.succeedContext(pair), Net.client(Context.get(socket, Net.Bound))]) {
      expect(yield* (yield* Effect.provide(Client.make(), transport)).call(Hello)).toBe("hi")
    }
  })
)

it.live("two entries under one name stop the server from starting", () =>
  Effect.gen(function* () {
    const exit = yield* Effect.exit(
      connect(
        Layer.merge(
          hello,
          Hello.toLayer(() => Effect.succeed(""))
        )
      )
    )
    expect(Exit.hasDies(exit) && String(exit)).toContain('Two tools are registered as "hello"')
  })
)

it.live("a Bus carries one replica's updates to another's subscribers", () =>
  Effect.gen(function* () {
    const page = () => Resource.make("a://page", { name: "page" }).toLayer(() => Effect.succeed(""))
    const changes = yield* (yield* connect(page())).subscribe({ resources: ["a://page"] })
    const other = yield* serveOn(memory, undefined, page())
    yield* Effect.provideService(Resource.updated("a://page"), Registry, other.server.registry)
    expect(yield* Stream.runCollect(Stream.take(changes, 1))).toEqual([{ _tag: "ResourceUpdated", uri: "a://page" }])
  }).pipe(Effect.provide(Bus.layer))
)

it.live("a handler's Effect logs reach the client once the author opts in", () =>
  Effect.gen(function* () {
    const features = Layer.provide(
      Hello.toLayer(() => Effect.as(Effect.logWarning("low on", { disk: 1 }), "")),
      ClientLogger.layer
    )
    const heard: Array<unknown> = []
    const client = yield* (yield* serveOn(memory, undefined, features)).connect({
      onLog: (message) => Effect.sync(() => void heard.push(message))
    })
    yield* client.call(Hello)
    expect(heard).toEqual([{ level: "warning", data: 'low on {"disk":1}' }])
  }).pipe(Effect.provide(captureLogs().layer))
)

it.live("a handler's finalizer has the services of the handler's Layer", () =>
  Effect.gen(function* () {
    const logs = captureLogs()
    const features = Hello.toLayer(() =>
      Effect.as(
        Effect.flatMap(Effect.scope, (scope) => Scope.addFinalizer(scope, Effect.logError("Released"))),
        "hi"
      )
    )
    yield* (yield* connect(Layer.provide(features, logs.layer))).call(Hello)
    expect(logs.lines.join()).toContain("Released")
  })
)
