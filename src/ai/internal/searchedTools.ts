/**
 * A server with `ToolSearch` has one tool that calls many. What the app says about approval and about which tools are
 * offered must hold for those too, so the target's listing is looked up before each such call.
 */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Client } from "../../client/Client.ts"
import type * as Wire from "../../protocol/Wire.ts"

const roleOf = ({ _meta }: Wire.Tool): unknown => _meta?.["mcp-effect/search"]

export const callsOthers = (tool: Wire.Tool): boolean => roleOf(tool) === "call"

/** Whether the tool that these arguments name passes the test. One that cannot be found does not. */
export const targetPasses = (
  client: Client["Service"],
  listed: ReadonlyArray<Wire.Tool>,
  args: unknown,
  test: (tool: Wire.Tool) => boolean
): Effect.Effect<boolean> => {
  const name = Predicate.isObject(args) ? args.name : undefined
  // A search gives the tool of that very name first.
  const findWith = (search: Wire.Tool): Effect.Effect<ReadonlyArray<Wire.Tool>, unknown> =>
    Effect.map(client.callTool(search.name, { query: name, limit: 1 }), ({ structuredContent }) => {
      const tools = Predicate.isObject(structuredContent) ? structuredContent.tools : undefined
      return Array.isArray(tools) ? tools.filter((tool) => tool?.name === name) : []
    })
  const searches = Predicate.isString(name) ? listed.filter((tool) => roleOf(tool) === "search") : []
  return Effect.match(Effect.forEach(searches, findWith), {
    onSuccess: (found) => found.flat().length > 0 && found.flat().every(test),
    onFailure: () => false
  })
}
