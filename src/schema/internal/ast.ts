/**
 * Rewriting an Effect Schema's tree, and the one rewrite that keeps a recursive Schema linear.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import type * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import { memoise, once } from "../../internal/memo.ts"

/** From JSON to a value, from a value to JSON, or for making the JSON Schema. */
export type Side = "reading" | "writing" | "describing"

export type Rewrite = (ast: AST.AST) => AST.AST

export const copy = <A extends object>(node: A, changes: Partial<A>): A =>
  Object.assign(Object.create(Object.getPrototypeOf(node)), node, changes)

/** The name under which Effect represents one of its own declarations, such as `Date`. */
export const builtIn = (ast: AST.AST): string | undefined =>
  AST.isDeclaration(ast)
    ? (ast.annotations as Schema.Annotations.Declaration<unknown> | undefined)?.representation?.id.replace(
        "effect/schema/",
        ""
      )
    : undefined

/** The node with this as its only encoding. The far end is optional if the node is. */
export const encodedAs = (ast: AST.AST, to: AST.AST, transformation: AST.Link["transformation"]): AST.AST => {
  const own = ast.context
  const context = own && new AST.Context(own.isOptional, own.isMutable, undefined, own.annotations)
  const placed = (node: AST.AST): AST.AST =>
    copy(node, { context, encoding: node.encoding && mapLastLink(node.encoding, placed) })
  return copy(ast, { encoding: [new AST.Link(placed(to), transformation)] })
}

export const mapLastLink = (encoding: AST.Encoding, f: Rewrite): AST.Encoding => {
  const last = encoding.at(-1)!
  return encoding.with(-1, new AST.Link(f(last.to), last.transformation)) as [AST.Link]
}

/** Applies `f` to each node directly inside this one, but not to its encodings. */
export const mapBody = (ast: AST.AST, f: Rewrite): AST.AST => {
  switch (ast._tag) {
    case "Declaration":
      return ast.typeParameters.length === 0 ? ast : copy(ast, { typeParameters: ast.typeParameters.map(f) })
    case "Union":
      return copy(ast, { types: ast.types.map(f) })
    case "Objects":
      return copy(ast, {
        propertySignatures: ast.propertySignatures.map(({ name, type }) => new AST.PropertySignature(name, f(type))),
        indexSignatures: ast.indexSignatures.map(({ parameter, type }) => new AST.IndexSignature(parameter, f(type)))
      })
    case "Arrays":
      return copy(ast, { elements: ast.elements.map(f), rest: ast.rest.map(f) })
    case "Suspend":
      return copy(ast, { thunk: once(() => f(ast.thunk())) })
    default:
      return ast
  }
}

/** Whether any node has the annotation. A recursive Schema is not followed, and might. */
export const mayHaveAnnotation = (ast: AST.AST, key: string): boolean => {
  const has = (part: { readonly annotations?: object | undefined } | undefined): boolean =>
    key in (part?.annotations ?? {})
  let isFound = AST.isSuspend(ast) || has(ast) || has(ast.context) || (ast.checks ?? []).some(has)
  const visit: Rewrite = (child) => {
    isFound ||= mayHaveAnnotation(child, key)
    return child
  }
  mapBody(ast, visit)
  for (const { to } of ast.encoding ?? []) visit(to)
  return isFound
}

/** Applies `step` to every node, those in encodings too, from the leaves up. */
export const everywhere = (step: Rewrite): Rewrite => {
  const visit: Rewrite = memoise((ast: AST.AST) => {
    const body = mapBody(ast, visit)
    const links = ast.encoding?.map((link) => new AST.Link(visit(link.to), link.transformation))
    return step(links ? copy(body, { encoding: links as [AST.Link] }) : body)
  })
  return visit
}

type Parsed = Effect.Effect<unknown, SchemaIssue.Issue>

/** A parse that is not finished when it returns, as with an asynchronous transformation, must run only once too. */
const settled = (parsed: Parsed): Parsed => (Exit.isExit(parsed) ? parsed : Effect.runSync(Effect.cached(parsed)))

/** One parse has one object of options, so its results live as long as that does. */
const remembering = memoise((ast: AST.AST) => {
  const parse = SchemaParser.decodeUnknownEffect(Schema.make<Schema.Codec<unknown>>(ast))
  const resultsOf = memoise<AST.ParseOptions, Map<unknown, Parsed>>(() => new Map())
  return (input: unknown, _: AST.Declaration, options: AST.ParseOptions): Parsed => {
    if (typeof input !== "object") return parse(input, options)
    const results = resultsOf(options)
    let result = results.get(input)
    if (result === undefined) results.set(input, (result = settled(parse(input, options))))
    return result
  }
})

const recursesTo = "~mcp-effect/recursesTo"

/**
 * Parses each object only once for each recursive type. Otherwise every member of a union that is tried parses the
 * same children again, which takes exponential time. The result can only be decoded, not flipped or described.
 */
export const memoised: Rewrite = everywhere((ast) => {
  if (!AST.isSuspend(ast)) return ast
  const run = (): ReturnType<AST.Declaration["run"]> => remembering(ast.thunk())
  return new AST.Declaration(
    [],
    run,
    { expected: "a value", [recursesTo]: ast.thunk },
    undefined,
    ast.encoding,
    ast.context
  )
})

/** What a node that `memoised` made stands for. */
export const recursionOf = (ast: AST.AST): (() => AST.AST) | undefined =>
  ast.annotations?.[recursesTo] as (() => AST.AST) | undefined
