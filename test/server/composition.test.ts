import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Redacted, Schema } from "effect"
import { Call, Content, Input, Middleware, ProtocolError, Registry, Resource, Tool, ToolError } from "mcp-effect"
import { captureLogs } from "../support/logs.ts"
import { memory, serveOn } from "../support/pairs.ts"

const serve = (features: Layer.Layer<never, never, any>) =>
  Effect.provide(serveOn(memory, undefined, features), captureLogs().layer)
const connect = (features: Layer.Layer<never, never, any>) =>
  Effect.flatMap(serve(features), (server) => server.connect())
const Hello = Tool.make("hello", { success: Schema.String })
const hello = Hello.toLayer(() => Effect.succeed("hi"))
const refusing = Middleware.wrap(() => Effect.fail(ProtocolError.of("Forbidden", "No")))

it.live("a Layer in two groups is registered once, but with and without a guard it is a clash", () =>
  Effect.gen(function* () {
    expect(yield* (yield* connect(Layer.merge(Layer.mergeAll(hello), Layer.mergeAll(hello)))).call(Hello)).toBe("hi")
    expect(String(yield* Effect.exit(connect(Layer.merge(hello, hello.pipe(refusing)))))).toContain("Two tools")
  })
)

it.live("a server inside another's features gets the Layers that both use", () =>
  Effect.gen(function* () {
    const group = Layer.mergeAll(hello)
    let listed = 0
    const inner = Effect.map(
      Effect.flatMap(connect(group), (client) => client.list("tools")),
      (tools) => (listed = tools.length)
    )
    yield* connect(Layer.provide(Layer.effectDiscard(Effect.orDie(inner)), group))
    expect(listed).toBe(1)
  })
)

it.live("what middleware sets for a request wins, even in an entry that an earlier request registered", () =>
  Effect.gen(function* () {
    const Tenant = Context.Reference("Tenant", { defaultValue: () => "none" })
    const scope = yield* Effect.scope
    const enable = Tool.make("enable").toLayer(() =>
      Effect.andThen(
        Layer.buildWithScope(
          Hello.toLayer(() => Tenant),
          scope
        ),
        Tenant
      )
    )
    const perCaller = Middleware.wrap(
      Effect.fn(function* (next) {
        return yield* Effect.provideService(next, Tenant, (yield* Call.caller).client!.name)
      })
    )
    const server = yield* serve(enable.pipe(perCaller, Layer.provide(Layer.succeed(Tenant, "default"))))
    const as = (name: string) => server.connect({ info: { name, version: "1" } })
    expect((yield* (yield* as("first")).callTool("enable")).content).toMatchObject([{ text: "first" }])
    expect(yield* (yield* as("second")).call(Hello)).toBe("second")
  })
)

it.live("a raw entry that has run never ends in a JSON-RPC error", () =>
  Effect.gen(function* () {
    const raw = (key: string, handle: () => Effect.Effect<any>) =>
      Layer.effectDiscard(
        Registry.use(({ add }) =>
          add("tools", { key, listing: { name: key, inputSchema: { type: "object" } }, handle })
        )
      )
    const late = Middleware.wrap((next) => Effect.andThen(next, Effect.fail(ProtocolError.of("Forbidden", "No"))))
    const client = yield* connect(
      Layer.mergeAll(
        raw("dies", () => Effect.die("x")),
        raw("malformed", () => Effect.succeed({ content: [{ type: "text", text: 5 }] })),
        raw("refused", () => Effect.succeed({ content: [] })).pipe(late)
      )
    )
    for (const name of ["dies", "malformed", "refused"]) expect((yield* client.callTool(name)).isError).toBe(true)
  })
)

it.live("a union of structs loses no field, in arguments or in results", () =>
  Effect.gen(function* () {
    const Either = Schema.Union([
      Schema.Struct({ id: Schema.Int }),
      Schema.Struct({ id: Schema.Int, dryRun: Schema.Boolean })
    ])
    const Same = Tool.make("same", { input: Either, success: Either })
    const client = yield* connect(
      Same.toLayer((args) => Effect.succeed({ ...args, ...("dryRun" in args && !args.dryRun && { undeclared: 1 }) }))
    )
    for (const args of [{ id: 1 }, { id: 1, dryRun: true }, { id: 1, dryRun: false }])
      expect(yield* client.call(Same, args)).toEqual(args)
    expect((yield* Effect.flip(client.call(Same, { id: 1, unit: "F" } as never))).message).toContain("unit")
  })
)

it.live("an untyped result is written as JSON would be, but never with loss", () =>
  Effect.gen(function* () {
    const rows: Record<string, unknown> = {
      row: { a: 1, b: undefined, at: [new Date(0)] },
      nan: { n: NaN },
      map: { m: new Map([[1, 2]]) }
    }
    const Row = Tool.make("row", {
      input: { name: Schema.String },
      success: Schema.Struct({ value: Schema.Unknown, absent: Schema.optionalKey(Schema.Unknown) })
    })
    const Nothing = Tool.make("nothing", { success: Schema.Void })
    const client = yield* connect(
      Layer.merge(
        Row.toLayer(({ name }) => Effect.succeed({ value: rows[name] })),
        Nothing.toLayer(() => Effect.void)
      )
    )
    expect(yield* client.call(Row, { name: "row" })).toStrictEqual({
      value: { a: 1, at: ["1970-01-01T00:00:00.000Z"] }
    })
    for (const name of ["nan", "map"]) expect((yield* Effect.flip(client.call(Row, { name })))._tag).toBe("ToolError")
    expect([yield* client.call(Nothing), (yield* client.callTool("nothing")).content]).toEqual([undefined, []])
  })
)

it.live("the model's text of a failure leaves out secrets and causes, and a ToolError keeps its message", () =>
  Effect.gen(function* () {
    class Denied extends Schema.TaggedError<Denied>()("Denied", {
      path: Schema.String,
      token: Schema.Redacted(Schema.String),
      cause: Schema.Defect()
    }) {}
    const denied = new Denied({ path: "/a", token: Redacted.make("hunter2"), cause: new Error("hunter3") })
    const picture = Content.image(Uint8Array.of(1), "image/png")
    const client = yield* connect(
      Layer.merge(
        Tool.make("denied", { failure: Denied }).toLayer(() => Effect.fail(denied)),
        Tool.make("pictured").toLayer(() => Effect.fail(new ToolError({ message: "See", content: [picture] })))
      )
    )
    expect((yield* client.callTool("denied")).content).toEqual([Content.text('Denied: {"path":"/a"}')])
    expect((yield* client.callTool("pictured")).content).toEqual([Content.text("See"), picture])
  })
)

it.live("a typed read reaches the resource that was asked for, or is refused", () =>
  Effect.gen(function* () {
    const text = { success: Schema.String }
    const Pair = Resource.template("pair://{a}-{b}", {
      name: "pair",
      params: { a: Schema.String, b: Schema.String },
      ...text
    })
    const File = Resource.template("file:///é/{+path}", { name: "file", params: { path: Schema.String }, ...text })
    const ById = Resource.template("users://{id}", { name: "id", params: { id: Schema.Int }, ...text })
    const ByName = Resource.template("users://{name}", { name: "name", params: { name: Schema.String }, ...text })
    const show = (params: object) => Effect.succeed(JSON.stringify(params))
    const client = yield* connect(
      Layer.mergeAll(Pair.toLayer(show), File.toLayer(show), ById.toLayer(show), ByName.toLayer(show))
    )
    expect(yield* client.read(Pair, { a: "x-y", b: "z" })).toBe('{"a":"x-y","b":"z"}')
    for (const b of ["y-z", "\ud800"])
      expect((yield* Effect.flip(client.read(Pair, { a: "x", b }))).reason._tag).toBe("InvalidParams")
    expect(yield* client.read(File, { path: "a%20b/c" })).toBe('{"path":"a%20b/c"}')
    expect((yield* client.readResource("file:///é/x")).contents).toMatchObject([{ text: '{"path":"x"}' }])
    expect([yield* client.read(ById, { id: 7 }), yield* client.read(ByName, { name: "seven" })]).toEqual([
      '{"id":7}',
      '{"name":"seven"}'
    ])
  })
)

it.live("any value can be logged, and a slow onLog keeps the order", () =>
  Effect.gen(function* () {
    const circular: Record<string, unknown> = {}
    circular.self = circular
    const server = yield* serve(
      Hello.toLayer(() =>
        Effect.as(
          Effect.forEach([new Error("boom"), circular, 3], (data) => Call.log("error", data)),
          "hi"
        )
      )
    )
    const heard: Array<unknown> = []
    const client = yield* server.connect({
      onLog: ({ data }) => Effect.map(Effect.sleep(data === 3 ? 0 : 5), () => void heard.push(data))
    })
    expect(yield* client.call(Hello)).toBe("hi")
    yield* Effect.promise(() =>
      expect.poll(() => heard).toEqual(["Error: boom", expect.stringContaining("Circular"), 3])
    )
  })
)

it.live("two questions under one key fail at once", () =>
  Effect.gen(function* () {
    let asked = 0
    const ask = () => Effect.forEach(["a", "b"], (message) => Input.elicit("confirm", { message, schema: {} }))
    const server = yield* serve(Hello.toLayer({ ask, run: () => Effect.succeed("") }))
    const client = yield* server.connect({ elicit: () => Effect.sync(() => (asked++, { action: "accept" })) })
    expect([(yield* Effect.flip(client.call(Hello)))._tag, asked]).toEqual(["ToolError", 1])
  })
)
