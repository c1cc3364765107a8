/**
 * Generates one plain function for each node of a codec. Effect's own compiler gives up its quick form for any value
 * that holds a transformation, such as a `Date`, and most results hold one.
 *
 * The generated code only says yes. For a wrong value, or one that needs an effect, it gives `miss`, and Effect's
 * parser then decides and explains. A node of any other kind is handed to that parser too.
 */
import type * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import * as SchemaParser from "effect/SchemaParser"
import { compile, memoise, once } from "../../internal/memo.ts"
import { builtIn, copy, recursionOf } from "./ast.ts"

export const miss: unique symbol = Symbol("miss")

export type Convert = (value: unknown, options: AST.ParseOptions) => unknown

/** Only a plain failure lets a union go on to its next member. Anything else gives up the whole value. */
const outcomeOf = (parsed: Effect.Effect<unknown, unknown, unknown>): unknown => {
  if (Exit.isExit(parsed) && Exit.isSuccess(parsed)) return parsed.value
  if (Exit.isExit(parsed) && !Exit.hasDies(parsed)) return miss
  throw miss
}

const delegate = (ast: AST.AST): Convert => {
  const parse = once(() => SchemaParser.decodeUnknownEffect(compile(Schema.make<Schema.Codec<unknown>>(ast))))
  return (value, options) => outcomeOf(parse()(value, options))
}

/** What a link does to a value that is there, if it leaves a missing one alone. */
const stepOf = ({ transformation }: AST.Link): Convert | undefined => {
  if (transformation._tag === "Middleware") return undefined
  const getter = transformation.decode
  if (getter._tag === "Passthrough") return (value) => value
  if (getter._tag === "Transform") return (value) => getter.transform(value)
  if (getter._tag === "TransformEffect") return (value, options) => outcomeOf(getter.transform(value, options))
  return undefined
}

/** Whether the node is optional or required at every step, so that a missing key is simply left out or wrong. */
const isPlainWhenMissing = (ast: AST.AST): boolean =>
  (ast.encoding ?? []).every(
    (link) => stepOf(link) && AST.isOptional(link.to) === AST.isOptional(ast) && isPlainWhenMissing(link.to)
  )

const filtersOf = (checks: ReadonlyArray<AST.Check<unknown>> = []): ReadonlyArray<AST.Filter<unknown>> =>
  checks.flatMap((check) => (check._tag === "FilterGroup" ? filtersOf(check.checks) : [check]))

const tests: Readonly<Partial<Record<AST.AST["_tag"], string>>> = {
  String: 'typeof v === "string"',
  Number: 'typeof v === "number"',
  Boolean: 'typeof v === "boolean"',
  Null: "v === null",
  Undefined: "v === undefined",
  Any: "true",
  Unknown: "true"
}

const isObject = 'typeof v === "object" && v !== null && !Array.isArray(v)'

const generate = (root: AST.AST, refusesUnknownKeys: boolean, recursive: (ast: AST.AST) => Convert): Convert => {
  const constants: Array<unknown> = []
  const functions: Array<string> = []
  const constant = (value: unknown): string => `c${constants.push(value) - 1}`
  const demand = (test: string): string => `if (!(${test})) return miss;`
  const assign = (target: string, convert: string, source: string): string =>
    `if ((${target} = ${convert}(${source}, o)) === miss) return miss;`

  const struct = ({ propertySignatures: fields }: AST.Objects): string => {
    const keys = fields.map(({ name }) => JSON.stringify(name))
    const firstOptional = fields.findIndex(({ type }) => AST.isOptional(type))
    const leading = firstOptional < 0 ? fields.length : firstOptional
    const read = fields.map(({ type }, at) => {
      const isThere = `(x${at} !== undefined || ${keys[at]} in v)`
      const convert = `${assign(`x${at}`, functionFor(type), `x${at}`)} ${at < leading ? "" : `out[${keys[at]}] = x${at};`}`
      const field = AST.isOptional(type) ? `if ${isThere} { ${convert} }` : demand(isThere) + convert
      return `let x${at} = v[${keys[at]}]; ${field}`
    })
    const isKnown = keys.map((key) => `key === ${key}`).join(" || ")
    return [
      demand(isObject),
      refusesUnknownKeys ? `for (const key in v) ${demand(`${isKnown} || !Object.hasOwn(v, key)`)}` : "",
      ...read.slice(0, leading),
      `const out = { ${keys.slice(0, leading).map((key, at) => `${key}: x${at}`)} };`,
      ...read.slice(leading),
      "v = out;"
    ].join("\n")
  }

  /** Statements that check `v` and leave the result in it, for the kinds of node that are known here. */
  const body = (ast: AST.AST): string | undefined => {
    const test = tests[ast._tag]
    if (test) return demand(test)
    if (builtIn(ast) === "Date") return demand("v instanceof Date && !Number.isNaN(v.getTime())")
    const thunk = recursionOf(ast)
    if (thunk) return assign("v", `${constant(once(() => recursive(thunk())))}()`, "v")
    if (AST.isLiteral(ast)) return demand(`v === ${constant(ast.literal)}`)
    if (AST.isUnion(ast) && ast.options?.mode !== "oneOf") {
      const members = ast.types.map((member) => `(out = ${functionFor(member)}(v, o)) !== miss`)
      return `let out; ${demand(members.join(" || ") || "false")} v = out;`
    }
    if (AST.isArrays(ast) && ast.elements.length === 0 && ast.rest.length === 1) {
      const each = `let item; ${assign("item", functionFor(ast.rest[0]!), "v[at]")} out.push(item);`
      return `${demand("Array.isArray(v)")} const out = []; for (let at = 0; at < v.length; at++) { ${each} } v = out;`
    }
    const isPlainField = ({ name, type }: AST.PropertySignature): boolean =>
      typeof name === "string" && !(name in Object.prototype) && isPlainWhenMissing(type)
    const isStruct = AST.isObjects(ast) && ast.indexSignatures.length === 0 && ast.propertySignatures.length > 0
    return isStruct && ast.propertySignatures.every(isPlainField) ? struct(ast) : undefined
  }

  const checked = (ast: AST.AST): string => {
    const own = body(ast)
    if (own === undefined) return assign("v", constant(delegate(copy(ast, { encoding: undefined }))), "v")
    const passes = (checks: AST.Checks | undefined, value: string): ReadonlyArray<string> =>
      filtersOf(checks).map((filter) => demand(`${constant(filter.run)}(${value}, ${constant(ast)}, o) === undefined`))
    const ofInput = "encodingChecks" in ast ? ast.encodingChecks : undefined
    return ["const input = v;", own, ...passes(ofInput, "input"), ...passes(ast.checks, "v")].join("\n")
  }

  const functionFor = memoise((ast: AST.AST): string => {
    const links = ast.encoding?.toReversed() ?? []
    if (!links.every(stepOf)) return constant(delegate(ast))
    const decoded = links.map(
      (link) => assign("v", functionFor(link.to), "v") + assign("v", constant(stepOf(link)), "v")
    )
    const code = [...decoded, checked(ast), "return v"].join("\n")
    functions.push(`function f${functions.length}(v, o) {\n${code}\n}`)
    return `f${functions.length - 1}`
  })

  const entry = functionFor(root)
  const source = `"use strict"; const [${constants.map((_, at) => `c${at}`)}] = all;\n${functions.join("\n")}\nreturn ${entry}`
  return new Function("miss", "all", source)(miss, constants)
}

/** Converts as decoding this codec would, or gives `miss`. Where `new Function` is blocked, it always gives `miss`. */
export const make = (ast: AST.AST, refusesUnknownKeys: boolean): Convert => {
  // As in the parser, each object is converted once for each recursive type. These belong to one value at a time.
  let known: Map<AST.AST, Map<unknown, unknown>> | undefined
  const recursive = memoise((target: AST.AST): Convert => {
    const own = generate(target, refusesUnknownKeys, recursive)
    return (value, options) => {
      if (typeof value !== "object") return own(value, options)
      const results = (known ??= new Map()).get(target) ?? known.set(target, new Map()).get(target)
      if (!results.has(value)) results.set(value, own(value, options))
      return results.get(value)
    }
  })
  let convert: Convert
  try {
    convert = generate(ast, refusesUnknownKeys, recursive)
  } catch {
    return () => miss
  }
  return (value, options) => {
    // A transformation may use this same codec meanwhile.
    const outer = known
    try {
      return convert(value, options)
    } catch {
      return miss
    } finally {
      known = outer
    }
  }
}
