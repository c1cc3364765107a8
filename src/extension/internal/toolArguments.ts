/**
 * Takes arguments out of a tool's listing, and out of its caller's reach.
 */
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import { Call } from "../../core/Call.ts"
import type { Work } from "../../core/Registry.ts"
import * as Content from "../../protocol/Content.ts"
import { brief, ProtocolError } from "../../protocol/Errors.ts"
import type * as Wire from "../../protocol/Wire.ts"
import { asSchema, listOf, requiredOf, resolve } from "../../schema/JsonSchema.ts"
import { callTool } from "../../server/internal/featureRoutes.ts"
import type { ToolEntry } from "./mapTools.ts"

const combinators = ["allOf", "anyOf", "oneOf"] as const

/** Some generators put the arguments' object behind a reference. */
const inputOf = ({ inputSchema }: Wire.Tool): Wire.JsonObject => {
  const { $ref, ...own } = inputSchema
  const target = resolve(inputSchema, $ref)
  return target ? { ...target, ...own } : inputSchema
}

const lists = (schema: Wire.JsonObject, name: string): boolean =>
  Object.hasOwn(asSchema(schema.properties), name) ||
  combinators.some((keyword) => listOf(schema[keyword]).some((part) => lists(part, name)))

export const listsArgument = (tool: Wire.Tool, name: string): boolean => lists(inputOf(tool), name)

export const requiresArgument = (tool: Wire.Tool, name: string): boolean => requiredOf(inputOf(tool)).includes(name)

const without = (schema: Wire.JsonObject, names: ReadonlyArray<unknown>): Wire.JsonObject =>
  Record.map(schema, (value, keyword) => {
    if (keyword === "properties") return Record.filter(asSchema(value), (_, name) => !names.includes(name))
    if (keyword === "required") return requiredOf(schema).filter((name) => !names.includes(name))
    return combinators.some((known) => known === keyword) ? listOf(value).map((part) => without(part, names)) : value
  })

const refuse = (argument: string): Work<Wire.CallToolResult> =>
  Call.use(({ params, revision }) => {
    const message = `Invalid arguments for ${params.name}: ${brief(argument)}: Unexpected key`
    return revision.badArguments === "result"
      ? Effect.succeed({ content: Content.from(message), isError: true })
      : Effect.fail(ProtocolError.of("InvalidParams", message))
  })

/** The tool without these arguments. `supplied` gives the values of those that it still needs. */
export const withoutArguments = (
  tool: ToolEntry,
  names: ReadonlyArray<string>,
  supplied: Work<Wire.JsonObject>
): ToolEntry => {
  const inputSchema = without(inputOf(tool.listing), names)
  // Go and .NET read JSON keys in any case, so to an upstream `Owner` may be `owner`.
  const fold = (name: string): string => name.toUpperCase().toLowerCase()
  const folded = new Set(names.map(fold))
  const isTaken = (name: string): boolean => folded.has(fold(name)) && !lists(inputSchema, name)
  return {
    ...tool,
    listing: { ...tool.listing, inputSchema },
    // The tool's own middleware runs within, so that it sees the arguments that the tool will get.
    around: undefined,
    defersStart: true,
    handle: (params) => {
      const taken = Object.keys(params.arguments ?? {}).find(isTaken)
      if (taken !== undefined) return refuse(taken)
      return Effect.flatMap(supplied, (values) =>
        callTool(tool, { ...params, arguments: { ...params.arguments, ...values } })
      )
    }
  }
}
