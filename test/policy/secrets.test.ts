import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Queue, Redacted, Schema, Tracer } from "effect"
import { Input, Memory, Method, Prompt, Resource, Server, Tool, Tools } from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import { Audit } from "mcp-effect/policy"
import { ToolSearch } from "mcp-effect/search"
import { Telemetry } from "mcp-effect/telemetry"
import { eras, serveTo, user } from "../server/callers.ts"

const [secret, hidden] = ["hunter2", "<redacted>"]
const Secret = Schema.Redacted(Schema.String)
const Named = Schema.String.annotate({ identifier: "Named" })
class Login extends Schema.Class<Login>("Login")({ user: Named, key: Schema.RedactedFromValue(Named) }) {}
const Chain: Schema.Codec<any> = Schema.Struct({ key: Secret, next: Schema.optionalKey(Schema.suspend(() => Chain)) })

// Each has a schema, a value, and what is recorded of it.
const shapes: Record<string, [Schema.Codec<any, any>, unknown, unknown]> = {
  plain: [Secret, secret, hidden],
  checked: [Schema.Redacted(Schema.NonEmptyString), secret, hidden],
  optional: [Schema.optional(Schema.NullOr(Secret)), secret, hidden],
  whole: [Schema.Redacted(Login), { user: secret, key: secret }, hidden],
  either: [Schema.Redacted(Schema.Union([Schema.String, Schema.Int])), secret, hidden],
  suspended: [Schema.Redacted(Schema.suspend(() => Named)), secret, hidden],
  list: [Schema.Array(Login), [{ user: "ann", key: secret }], [{ user: "ann", key: hidden }]],
  tuple: [Schema.Tuple([Schema.Int, Secret]), [1, secret], [1, hidden]],
  record: [Schema.Record(Schema.String, Secret), { a: secret }, { a: hidden }],
  option: [Schema.Option(Secret), { _tag: "Some", value: secret }, { _tag: "Some", value: hidden }],
  recursive: [Chain, { key: secret, next: { key: secret } }, { key: hidden, next: { key: hidden } }],
  text: [Schema.fromJsonString(Login), JSON.stringify({ user: "ann", key: secret }), hidden]
}

const Connect = Tool.make("connect", { input: { host: Schema.String, key: Secret } })
const Greet = Prompt.make("greet", { input: { name: Schema.String, key: Secret } })
const Shared = Resource.template("shared://{key}", { name: "shared", params: { key: Secret } })
const Unlock = Method.request("acme/unlock", { params: { key: Secret }, result: {} })
const done = () => Effect.void
const Renamed = Schema.Struct({ key: Schema.RedactedFromValue(Schema.String) }).pipe(Schema.encodeKeys({ key: "k" }))
const features = Layer.mergeAll(
  Connect.toLayer(done),
  Greet.toLayer(() => Effect.succeed("Hello")),
  Shared.toLayer(() => Effect.succeed("Text")),
  Unlock.toLayer(() => Effect.succeed({})),
  Tools.prefix("db_")(Tool.make("open", { input: { key: Secret }, scopes: ["admin"] }).toLayer(done)),
  Tool.make("renamed", { input: Renamed }).toLayer(done),
  Tool.make("raw", { input: { type: "object", properties: { key: { format: "password" } } } }).toLayer(done),
  Tool.make("long", { input: { key: Schema.Redacted(Schema.String.check(Schema.isMaxLength(3))) } }).toLayer(done),
  Tool.make("asks").toLayer({
    ask: () => Input.elicit("q", { message: "?", schema: { a: Schema.String } }),
    run: done
  }),
  ...Object.entries(shapes).map(([name, [it]]) => Tool.make(name, { input: { it, n: Schema.Int } }).toLayer(done))
)

const watched = Effect.fnUntraced(function* (revision: (typeof eras)[number], served = features) {
  const entries = yield* Queue.unbounded<Audit.Entry>()
  const spans: Array<Tracer.NativeSpan> = []
  const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1]! })
  const audit = Audit.layer((entry) =>
    /^(initialize|server\/discover|tools\/list)$/.test(entry.method) || entry.outcome === "asked"
      ? Effect.void
      : Queue.offer(entries, entry)
  )
  const elicit = () => Effect.succeed({ action: "accept", content: { a: secret } } as const)
  const [client] = yield* serveTo([user("ann")], { features: served }, { revision, elicit }).pipe(
    Effect.provide([audit, Telemetry.layer({ content: true })]),
    Effect.withTracer(tracer)
  )
  /** The call's entry, once neither it nor any span is found to hold the secret. */
  const entryOf = Effect.fnUntraced(function* (call: Effect.Effect<unknown, unknown>) {
    yield* Effect.ignore(Effect.withTracer(call, tracer))
    const entry = yield* Queue.take(entries)
    const traced = spans.map(({ attributes, status }) => [[...attributes], "exit" in status && String(status.exit)])
    expect(JSON.stringify([entry, traced])).not.toContain(secret)
    return entry
  })
  return { client, entryOf, spans }
})

describe.each(eras)("audit entries and spans on %s", (revision) => {
  it.effect("hold no Redacted argument, at any depth, and keep the others", () =>
    Effect.gen(function* () {
      const { client, entryOf, spans } = yield* watched(revision)
      yield* entryOf(client.call(Connect, { host: "db", key: Redacted.make(secret) }))
      expect(spans.flatMap(({ attributes }) => attributes.get("gen_ai.tool.call.arguments") ?? [])).toEqual(
        Array(2).fill(`{"host":"db","key":"${hidden}"}`)
      )
      yield* client.list("tools")
      for (const [name, [, it, kept]] of Object.entries(shapes)) {
        const { outcome, params } = yield* entryOf(client.callTool(name, { it, n: 1 }))
        expect([name, outcome, params.arguments]).toEqual([name, "succeeded", { it: kept, n: 1 }])
      }
      yield* entryOf(client.callTool("renamed", { k: secret }))
      yield* entryOf(client.callTool("raw", { key: secret }))
    })
  )

  it.effect("hold no secret of a call that is refused, misspelt or misshapen", () =>
    Effect.gen(function* () {
      const { client, entryOf } = yield* watched(revision)
      expect((yield* entryOf(client.callTool("db_open", { key: secret }))).message).toContain("needs the scopes")
      yield* entryOf(client.callTool("conect", { key: secret }))
      yield* entryOf(client.callTool("connect", { host: "db", kye: secret }))
      yield* entryOf(client.callTool("list", { it: `[{"key":"${secret}"}]`, n: 1 }))
      expect((yield* entryOf(client.callTool("long", { key: secret.repeat(99) }))).message).toContain("key: Expected")
    })
  )

  it.effect("hold no answer, and no secret of a prompt, a URI or a method", () =>
    Effect.gen(function* () {
      const { client, entryOf } = yield* watched(revision)
      const key = Redacted.make(secret)
      const { params } = yield* entryOf(client.callTool("asks"))
      expect(params.requestState).toBe(revision === "2026-07-28" ? hidden : undefined)
      const greeted = yield* entryOf(client.prompt(Greet, { name: "Ann", key }))
      expect(greeted.params.arguments).toEqual({ name: "Ann", key: hidden })
      yield* entryOf(client.complete(Greet, { name: "key", value: secret }))
      yield* entryOf(client.complete(Greet, { name: "name", value: "A" }, { key: secret }))
      yield* entryOf(client.read(Shared, { key }))
      yield* entryOf(client.request(Unlock, { key }))
      if (revision === "2026-07-28")
        yield* entryOf(Effect.scoped(client.subscribe({ resources: [Shared.uri({ key })] })))
    })
  )

  it.effect("hold no secret of an upstream's tool at a gateway", () =>
    Effect.gen(function* () {
      const upstream = Server.layer({ name: "upstream", version: "1", features: Connect.toLayer(done) })
      const link = yield* Layer.build(Layer.provideMerge(upstream, Memory.layer()))
      const gateway = Layer.provide(Gateway.layer({ name: "up", required: true }), Layer.succeedContext(link))
      const { client, entryOf } = yield* watched(revision, Layer.orDie(gateway))
      const { params } = yield* entryOf(client.call(Connect, { host: "db", key: Redacted.make(secret) }))
      expect(params.arguments).toEqual({ host: "db", key: hidden })
    })
  )

  it.effect("hold no secret of a call that goes through a search's tool", () =>
    Effect.gen(function* () {
      const { client, entryOf } = yield* watched(revision, ToolSearch.enable()(Connect.toLayer(done)))
      const call = client.callTool("call_tool", { name: "connect", arguments: { host: "db", key: secret } })
      expect((yield* entryOf(call)).params).toMatchObject({ name: "connect", arguments: { host: "db", key: hidden } })
    })
  )
})
