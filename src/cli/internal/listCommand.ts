/**
 * `list`: what one server offers, or each server of a configuration.
 */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { ServerDescription } from "../../client/internal/negotiation.ts"
import type { RequestError } from "../../protocol/Errors.ts"
import type * as Wire from "../../protocol/Wire.ts"
import { matches } from "../../extension/Tools.ts"
import * as Skills from "../../skills/internal/skillClient.ts"
import { Unsuccessful, usage, type UsageError } from "./cliErrors.ts"
import { connected, type Flags as ConnectionFlags } from "./connected.ts"
import * as Listing from "./listing.ts"
import * as Output from "./output.ts"
import * as Target from "./target.ts"

interface Flags extends ConnectionFlags {
  readonly json: boolean
  readonly names: ReadonlyArray<string>
}

type Listed = Listing.Lists & { readonly server: ServerDescription }

const read = (target: Target.Target, flags: Flags): Effect.Effect<Listed, RequestError | UsageError> =>
  connected(target, flags, {}, (client) => {
    const isNamed = matches(...flags.names)
    const isWanted = (item: Wire.Listings[Wire.ListName]): boolean =>
      flags.names.length === 0 ||
      [item.name, "uri" in item ? item.uri : "uriTemplate" in item ? item.uriTemplate : item.name].some((name) =>
        isNamed({ name, inputSchema: {} })
      )
    const under = <List extends Wire.ListName>(capability: Wire.Watchable, name: List) =>
      client.server.capabilities[capability]
        ? Effect.map(client.list(name), (items) => items.filter(isWanted))
        : Effect.succeed([])
    return Effect.all({
      server: Effect.succeed(client.server),
      tools: Effect.map(under("tools", "tools"), (tools) => tools.filter(({ name }) => target.allows(name))),
      resources: under("resources", "resources"),
      resourceTemplates: under("resources", "resourceTemplates"),
      prompts: under("prompts", "prompts"),
      skills: Effect.map(Skills.list(client), (skills) =>
        skills.filter(({ frontmatter: { name }, uri }) => isWanted({ name, uri }))
      )
    })
  })

const isEmpty = ({ server: _server, ...lists }: Listed): boolean =>
  Object.values(lists).every(({ length }) => length === 0)

const format = (listed: Listed, { names }: Flags): string => {
  const isInFull = names.length > 0 && !names.some((name) => name.includes("*"))
  return [Listing.heading(listed.server), ...(isInFull ? Listing.details : Listing.summary)(listed)].join("\n")
}

const nothingNamed = ({ names }: Flags): UsageError =>
  usage(`Nothing is named ${names.join(" or ")}. In a name, * stands for any text.`)

/** Each server is shown as soon as it has answered, so that one that hangs holds up no other. */
const listAll = Effect.fnUntraced(function* (targets: ReadonlyArray<Target.Target>, flags: Flags) {
  yield* Target.refuseSharedCredentials(flags.target)
  const show = Effect.fnUntraced(function* (target: Target.Target) {
    const outcome = yield* Effect.result(read(target, flags))
    if (Result.isFailure(outcome)) Output.complain(`[${target.name}] ${outcome.failure.message}`)
    else if (!flags.json && (flags.names.length === 0 || !isEmpty(outcome.success))) {
      yield* Output.print(`[${Output.oneLine(target.name)}] ${format(outcome.success, flags)}\n\n`)
    }
    return [target.name, Result.getOrElse(outcome, ({ message }) => ({ error: Output.concealed(message) }))] as const
  })
  const servers = yield* Effect.forEach(targets, show, { concurrency: "unbounded" })
  if (flags.json) yield* Output.printJson({ servers: Object.fromEntries(servers) })
  if (servers.some(([, listed]) => "error" in listed)) return yield* new Unsuccessful()
  if (flags.names.length > 0 && servers.every(([, listed]) => "error" in listed || isEmpty(listed))) {
    return yield* nothingNamed(flags)
  }
})

export const list: (flags: Flags) => Effect.Effect<void, RequestError | Unsuccessful | UsageError> = Effect.fnUntraced(
  function* (flags) {
    const targets = yield* Target.all(flags.target)
    if (targets.length > 1) return yield* listAll(targets, flags)
    const listed = yield* read(targets[0]!, flags)
    if (flags.names.length > 0 && isEmpty(listed)) return yield* nothingNamed(flags)
    yield* flags.json ? Output.printJson(listed) : Output.print(format(listed, flags))
  }
)
