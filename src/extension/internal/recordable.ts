/**
 * What a log or a trace may keep of a request: its params less their secrets. Arguments whose schema is not known,
 * such as those for a misspelt tool, could hold any.
 */
import * as Predicate from "effect/Predicate"
import * as Methods from "../../protocol/Methods.ts"
import type * as Wire from "../../protocol/Wire.ts"
import { isContainer } from "../../schema/internal/jsonValue.ts"
import { placeholder } from "../../schema/internal/redaction.ts"
import { holdsSecret, withoutSecrets } from "../../schema/internal/secretValues.ts"
import { asSchema } from "../../schema/JsonSchema.ts"
import type { Incoming } from "../../core/Call.ts"
import type { Service } from "../../core/Registry.ts"

export interface Recordable {
  readonly params: Wire.JsonObject
  /** What was taken out. */
  readonly secrets: ReadonlyArray<unknown>
}

type Request = Pick<Incoming, "method" | "params">

const isAboutUri = (method: string): boolean =>
  [Methods.ReadResource, Methods.Subscribe, Methods.Unsubscribe, Methods.ResourceUpdated].some(
    ({ name }) => name === method
  )

/** A request's params, by the schema of its arguments, of its URI's parameters, or else of the params themselves. */
export const bySchema = ({ method, params }: Request, schema: Wire.JsonObject | undefined): Recordable => {
  const secrets: Array<unknown> = []
  const hide = (secret: unknown): string => (secrets.push(secret), placeholder)
  const clean = (value: unknown): unknown => (schema ? withoutSecrets(schema, value, hide) : hide(value))
  const { _meta, inputResponses, requestState, ...own } = params

  const changes = (): Wire.JsonObject => {
    if (method === Methods.CallTool.name || method === Methods.GetPrompt.name) {
      return own.arguments === undefined ? {} : { arguments: clean(own.arguments) }
    }
    if (method === Methods.Complete.name) {
      const { name, value } = asSchema(own.argument)
      const { arguments: others } = asSchema(own.context)
      const argument = { name, value: asSchema(clean({ [String(name)]: value }))[String(name)] ?? placeholder }
      return others === undefined ? { argument } : { argument, context: { arguments: clean(others) } }
    }
    if (schema === undefined || !holdsSecret(schema)) return {}
    return isAboutUri(method) ? { uri: hide(own.uri) } : asSchema(clean(own))
  }
  const kept: Record<string, unknown> = { ...params, ...changes() }
  if (requestState !== undefined) kept.requestState = placeholder
  if (inputResponses !== undefined) {
    kept.inputResponses = placeholder
    for (const response of Object.values(asSchema(inputResponses))) secrets.push(asSchema(response).content ?? "")
  }
  return { params: kept, secrets }
}

const schemaIn = (registry: Service, { method, params }: Request): Wire.JsonObject | undefined => {
  const { name, uri } = method === Methods.Complete.name ? asSchema(params.ref) : params
  const key = Predicate.isString(name) ? name : ""
  const address = Predicate.isString(uri) ? uri : ""
  const of = (
    entry: { readonly inputSchema?: (() => Wire.JsonObject) | undefined } | undefined
  ): Wire.JsonObject | undefined => entry && (entry.inputSchema?.() ?? {})
  if (method === Methods.CallTool.name) return registry.get("tools", key)?.listing.inputSchema
  if (method === Methods.GetPrompt.name) return of(registry.get("prompts", key))
  if (method === Methods.Complete.name) {
    return of(
      asSchema(params.ref).type === "ref/prompt"
        ? registry.get("prompts", key)
        : registry.get("resourceTemplates", address)
    )
  }
  if (isAboutUri(method)) return of(registry.resolve(address, () => true))
  return registry.get("methods", method)?.route.method.params.jsonSchema()
}

/** The params of a request to a server. A tool that stands for others gives way to the call that it stands for. */
export const byRegistry = (request: Request, registry: Service | undefined, call: Incoming | undefined): Recordable => {
  const { method, params } = request
  const filter = method === Methods.Listen.name ? asSchema(params.notifications) : {}
  if (Array.isArray(filter.resourceSubscriptions)) {
    const each = filter.resourceSubscriptions.map((uri) =>
      byRegistry({ method: Methods.Subscribe.name, params: { uri } }, registry, call)
    )
    const notifications = { ...filter, resourceSubscriptions: each.map((one) => one.params.uri) }
    return { params: { ...params, notifications }, secrets: each.flatMap(({ secrets }) => secrets) }
  }
  const tool =
    method === Methods.CallTool.name && Predicate.isString(params.name) && registry?.get("tools", params.name)
  if (!tool || !tool.redirect) return bySchema(request, registry && schemaIn(registry, request))
  const target = call && tool.redirect(params as Wire.JsonObject & Wire.CallParams, call.caller)
  if (!target) return bySchema(request, undefined)
  return bySchema({ method, params: { ...target } }, registry!.get("tools", target.name)?.listing.inputSchema)
}

/** How much of a secret is looked for. A message may quote only its start. */
const telltale = 8

/** The most parts of secrets that are looked for. With more, nothing of a message is kept. */
const maxParts = 1000

/** A message, up to where it first quotes one of the secrets. */
export const upToSecret = (message: string, { secrets }: Recordable): string => {
  const parts = new Set(secrets)
  let end = message.length
  for (const part of parts) {
    if (parts.size > maxParts) return placeholder
    if (isContainer(part)) {
      for (const child of Object.values(part)) parts.add(child)
    } else if (part !== "") {
      const start = String(part).slice(0, telltale)
      for (const spelling of [start, JSON.stringify(start).slice(1, -1)]) {
        const at = message.indexOf(spelling)
        if (at >= 0) end = Math.min(end, at)
      }
    }
  }
  return end === message.length ? message : message.slice(0, end) + placeholder
}
