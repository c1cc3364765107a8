// The generated code against Effect's own parser: what it accepts must come out the same, and it must accept all
// that needs no effect.
import { expect } from "@effect/vitest"
import { Arbitrary, Effect, Exit, Schema } from "effect"
import { fromIso, isIso, toIso } from "../../src/schema/internal/dates.ts"
import * as FastPath from "../../src/schema/internal/fastPath.ts"
import { codec } from "../../src/schema/internal/jsonCodec.ts"
import { integer, oneOf } from "../../src/testing/internal/arbitrary/basics.ts"
import { mutated, property } from "./property.ts"

class Person extends Schema.Class<Person>("Person")({
  name: Schema.NonEmptyString,
  born: Schema.optional(Schema.Date)
}) {}
const Tree: any = Schema.Struct({ size: Schema.Int, children: Schema.Array(Schema.suspend(() => Tree)) })

const operand = Schema.suspend(() => Expression)
const Expression: any = Schema.Union([
  Schema.Struct({ at: Schema.Date }),
  Schema.Struct({ left: operand, right: Schema.optional(operand), op: Schema.Literal("and") }),
  Schema.Struct({
    left: operand,
    named: Schema.Record(Schema.String, Schema.NullOr(operand)),
    op: Schema.Literal("or")
  })
])

const schemas: Record<string, any> = {
  recursive: Expression,
  rows: Schema.Array(
    Schema.Struct({
      id: Schema.Int,
      'odd "key"\n': Schema.optionalKey(Schema.NullOr(Schema.Number)),
      at: Schema.DateTimeUtc,
      owner: Schema.optional(Person),
      tags: Schema.Array(Schema.Literals(["a", "b"])).check(Schema.isMaxLength(2))
    })
  ),
  unions: Schema.Union([
    Schema.Struct({ a: Schema.String }),
    Schema.Struct({ a: Schema.String, b: Schema.BigInt }),
    Schema.TaggedStruct("C", { c: Schema.Option(Schema.Date) }),
    Schema.Union([Schema.Int, Schema.Number.check(Schema.isGreaterThan(0))], { mode: "oneOf" })
  ]),
  defaults: Schema.Struct({
    inner: Schema.Struct({ n: Schema.Int.pipe(Schema.withDecodingDefault(Effect.succeed(1))) }),
    maybe: Schema.Struct({ s: Schema.OptionFromOptionalKey(Schema.String) }),
    renamed: Schema.Struct({ n: Schema.FiniteFromString }).pipe(Schema.encodeKeys({ n: "N" })),
    inherited: Schema.Struct({ constructor: Schema.optionalKey(Schema.String) })
  }),
  checked: Schema.Struct({ from: Schema.Date, to: Schema.Date }).check(Schema.makeFilter(({ from, to }) => from <= to)),
  others: Schema.Struct({
    pair: Schema.Tuple([Schema.Boolean, Schema.Date]),
    map: Schema.Record(Schema.String, Schema.Number),
    any: Schema.Unknown,
    tree: Tree
  })
}

for (const [name, schema] of Object.entries(schemas)) {
  const convert = (side: "reading" | "writing", unknownKeys: "error" | "ignore") => {
    const derived = codec(schema, { side, unknownKeys, withholds: "nothing" })
    const fast = FastPath.make(derived.ast, unknownKeys === "error")
    const options = { onExcessProperty: unknownKeys }
    return (value: unknown) => {
      const expected = Schema.decodeUnknownExit(derived)(value, { ...options })
      const found = fast(value, { ...options })
      expect(found).toStrictEqual(Exit.isSuccess(expected) ? expected.value : FastPath.miss)
      return found
    }
  }
  const write = convert("writing", "ignore")
  const others = [convert("writing", "error"), convert("reading", "error"), convert("reading", "ignore")]
  const cases = Arbitrary.flatMap(Arbitrary.schema(schema), (value) => {
    const json = write(value)
    const near = mutated(Arbitrary.Constant(json === FastPath.miss ? {} : json))
    return Arbitrary.all([Arbitrary.Constant(value), Arbitrary.Constant(json), near])
  })
  property(
    `generated code agrees with Effect on ${name}`,
    cases,
    (values) => {
      for (const value of values) for (const each of [write, ...others]) each(value)
    },
    { size: 4 }
  )
}

const days = oneOf<number>(integer(-5, 60_000), integer(2_932_890, 2_932_900), integer(0, 2_932_900))

property(
  "a date is written as toISOString writes it, and read back",
  Arbitrary.all([days, integer(0, 86_399_999)]),
  ([day, time]) => {
    const millis = day * 86_400_000 + time
    const text = toIso(millis)
    expect([text, isIso(text, true), fromIso(text).getTime()]).toEqual([new Date(millis).toISOString(), true, millis])
  },
  { runs: 3000 }
)
