import { Effect, Layer, Schema } from "effect"
import {
  Call,
  Client,
  Input,
  Middleware,
  Process,
  Prompt,
  type ProtocolError,
  type Registry,
  Resource,
  Server,
  Stdio,
  Tool,
  type ToolError,
  type TransportError,
  type Wire
} from "mcp-effect"
import { expectTypeOf } from "vitest"
import { z } from "zod"
import { client, type Forecast, GetWeather, type UnknownCity, User, Weather } from "./shared.ts"

type Needs<R> = Layer.Layer<never, never, Registry | R>
type Failures = ProtocolError | TransportError

// A call has the tool's success, its failure, and the three kinds of error.
expectTypeOf(client.call(GetWeather, { city: "Oslo" })).toEqualTypeOf<
  Effect.Effect<Forecast, UnknownCity | ToolError | Failures>
>()
expectTypeOf(client.call(Tool.make("plain"))).toEqualTypeOf<
  Effect.Effect<ReadonlyArray<Wire.Content>, ToolError | Failures>
>()

// What a handler needs shows in its Layer, except for what each request brings.
const features = GetWeather.toLayer(
  Effect.fn(function* ({ city }) {
    expectTypeOf(city).toEqualTypeOf<string>()
    yield* Call.progress(1)
    yield* Effect.addFinalizer(() => Effect.void)
    return yield* (yield* Weather).forecast(city)
  })
)
expectTypeOf(features).toEqualTypeOf<Needs<Weather>>()
expectTypeOf(Layer.provide(Server.layer({ name: "s", version: "1", features }), Stdio.layer)).toEqualTypeOf<
  Layer.Layer<Server, TransportError, Weather>
>()
expectTypeOf(Layer.provide(Client.layer(), Process.layer("node s.js"))).toEqualTypeOf<Layer.Layer<Client, Failures>>()

// Middleware meets a handler's needs, and brings its own.
const greet = Tool.make("greet").toLayer(() => User.useSync(({ name }) => name))
expectTypeOf(
  greet.pipe(Middleware.provide(User, Effect.as(Effect.andThen(Call.caller, Weather), { name: "" })))
).toEqualTypeOf<Needs<Weather>>()

// The answer of `ask` reaches `run`, typed by the form's schema.
const asking = Tool.make("confirm").toLayer({
  ask: () => Input.elicit("sure", { message: "Sure?", schema: { sure: Schema.Boolean } }),
  run: (_input, answer) => {
    if (answer.action === "accept") expectTypeOf(answer.content).toEqualTypeOf<{ readonly sure: boolean }>()
    return Effect.void
  }
})
expectTypeOf(asking).toEqualTypeOf<Needs<never>>()

// With Zod the caller passes the input type, and the handler gets the output type.
const Zod = Tool.make("zod", { input: z.object({ n: z.number().default(1) }) })
Zod.toLayer(({ n }) => Effect.sync(() => void expectTypeOf(n).toEqualTypeOf<number>()))
client.call(Zod, {})
Tool.make("raw", { input: { type: "object", properties: { n: { type: "integer" } } } }).toLayer((args) =>
  Effect.sync(() => void expectTypeOf(args).toEqualTypeOf<Wire.JsonObject>())
)

// Resources and prompts are typed in the same way.
const Day = Resource.template("day://{n}", { name: "day", params: { n: Schema.Int }, success: Schema.Date })
expectTypeOf(Day.toLayer(({ n }) => (n > 0 ? Effect.succeed(new Date(n)) : Resource.notFound))).toEqualTypeOf<
  Needs<never>
>()
expectTypeOf(client.read(Day, { n: 1 })).toEqualTypeOf<Effect.Effect<Date, Failures>>()
expectTypeOf(client.prompt(Prompt.make("p", { input: { n: Schema.Int } }), { n: 1 })).toEqualTypeOf<
  Effect.Effect<ReadonlyArray<Wire.PromptMessage>, Failures>
>()

// Reasons and content blocks narrow by their tags.
Effect.catchReason(client.readResource("a://b"), "ProtocolError", "ResourceNotFound", ({ code }) =>
  Effect.succeed(code.toFixed())
)
declare const block: Wire.Content
if (block.type === "text") expectTypeOf(block.text).toEqualTypeOf<string>()

// A caller may leave out a field that has a default, and the handler still gets it.
const paging = { query: Schema.String, limit: Schema.Int.pipe(Schema.withDecodingDefault(Effect.succeed(10))) }
client.call(Tool.make("find", { input: paging }), { query: "a" })
client.call(Tool.make("find", { input: Schema.Struct(paging) }), { query: "a" })
Tool.make("find", { input: paging }).toLayer(({ limit }) =>
  Effect.as(Effect.void, void expectTypeOf(limit).toBeNumber())
)
