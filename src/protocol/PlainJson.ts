/**
 * Turns a Schema into the JSON codec that a model expects. `Schema.toCodecJson` makes every value round-trip, so it
 * writes `undefined` as `null` and `NaN` as a string, and its JSON Schema says so. Hosts refuse such schemas.
 * Here an optional key is simply absent, a number is finite, and an empty struct is an object without keys.
 */
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"

const NoKeys = Schema.Record(Schema.String, Schema.Never.annotate({ message: "Unexpected key" })).ast

const copy = <A extends AST.AST>(ast: A, changes: Partial<A>): A =>
  Object.assign(Object.create(Object.getPrototypeOf(ast)), ast, changes)

/** The encoding that `toCodecJson` gives every unconstrained number. */
const lenientNumber = Schema.toCodecJson(Schema.Number).ast.encoding![0].transformation

/** What the author wrote about a value belongs to its encoded form too, since that is what the model sees. */
const describedLike = (source: AST.AST, target: AST.AST): AST.AST => {
  const title = AST.resolveTitle(source) ?? AST.resolveTitle(target)
  const description = AST.resolveDescription(source) ?? AST.resolveDescription(target)
  if (title === undefined && description === undefined) return target
  return Schema.make<Schema.Top>(target).annotate({ title, description }).ast
}

const simplifier = (side: "reading" | "writing"): ((ast: AST.AST) => AST.AST) => {
  const done = new WeakMap<AST.AST, AST.AST>()
  const simplify = (ast: AST.AST): AST.AST => {
    if (!done.has(ast)) done.set(ast, step(ast))
    return done.get(ast)!
  }
  const step = (ast: AST.AST): AST.AST => {
    if (ast.encoding?.[0].transformation === lenientNumber)
      return copy(ast, { encoding: undefined, checks: [Schema.isFinite(), ...(ast.checks ?? [])] })
    if (ast.encoding) {
      // Only the far end of a chain of transformations touches JSON.
      const last = ast.encoding.at(-1)!
      const link = new AST.Link(describedLike(ast, simplify(last.to)), last.transformation)
      return copy(ast, { encoding: ast.encoding.with(-1, link) as [AST.Link] })
    }
    switch (ast._tag) {
      case "Union": {
        const absent = AST.isOptional(ast) ? ast.types.filter(AST.isUndefined) : []
        const present = ast.types.filter((member) => !absent.includes(member as AST.Undefined)).map(simplify)
        // JSON text never holds `undefined`, and `JSON.stringify` leaves it out.
        return copy(ast, {
          types: side === "writing" && absent.length > 0 ? [...present, Schema.Undefined.ast] : present
        })
      }
      case "Objects": {
        const isEmpty = ast.propertySignatures.length + ast.indexSignatures.length === 0
        return copy(ast, {
          propertySignatures: ast.propertySignatures.map(({ name, type }) => ({ name, type: simplify(type) })),
          indexSignatures: isEmpty
            ? NoKeys.indexSignatures
            : ast.indexSignatures.map(({ parameter, type }) => new AST.IndexSignature(parameter, simplify(type)))
        })
      }
      case "Arrays":
        return copy(ast, { elements: ast.elements.map(simplify), rest: ast.rest.map(simplify) })
      case "Suspend":
        return copy(ast, { thunk: () => simplify(ast.thunk()) })
      default:
        return ast
    }
  }
  return simplify
}

const forReading = simplifier("reading")
const forWriting = simplifier("writing")

/** The codec that decodes JSON, and whose JSON Schema is listed. */
export const reader = <A>(schema: Schema.ConstraintCodec<A, unknown>): Schema.Codec<A, unknown> =>
  Schema.make(forReading(Schema.toCodecJson(schema).ast))

/** The codec that encodes to JSON. */
export const writer = <A>(schema: Schema.ConstraintCodec<A, unknown>): Schema.Codec<A, unknown> =>
  Schema.make(forWriting(Schema.toCodecJson(schema).ast))
