/**
 * `bridge`: a server whose features are those of the targets, on stdio or at an address.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { Registry } from "../../core/Registry.ts"
import * as Gateway from "../../gateway/Gateway.ts"
import { watchable } from "../../protocol/internal/changes.ts"
import type { RequestError } from "../../protocol/Errors.ts"
import type { Implementation } from "../../protocol/Wire.ts"
import type { Middleware } from "../../server/Middleware.ts"
import { type Options as ServerOptions, Server } from "../../server/Server.ts"
import * as Tools from "../../extension/Tools.ts"
import * as Stdio from "../../transport/Stdio.ts"
import { version } from "../../internal/version.ts"
import { usage, type UsageError } from "./cliErrors.ts"
import type { Flags as ListeningFlags } from "./listening.ts"
import * as Target from "./target.ts"

interface Flags extends ListeningFlags {
  readonly target: Target.Flags
  readonly listen: string | undefined
  readonly timeout: number | undefined
  readonly openapi: string | undefined
  readonly baseUrl: string | undefined
  readonly only: ReadonlyArray<string>
  readonly except: ReadonlyArray<string>
  readonly search: boolean
  readonly pin: ReadonlyArray<string>
  readonly maxResultChars: number | undefined
}

/** What the bridge says about itself, which it learns by mounting its targets. */
class Description extends Context.Service<Description, ServerOptions<never, never>>()("mcp-effect/cli/Description") {}

const own: Implementation = { name: "mcp-effect-bridge", version }
const capabilities = [...watchable, "completions"] as const

/** One server is shown as itself. */
const mountOne = Effect.fnUntraced(function* (target: Target.Target, flags: Flags) {
  const transport = yield* Layer.build(yield* Target.transport(target, flags.target, { isBridged: true }))
  const mounting = Gateway.mount({
    name: target.name,
    required: true,
    filter: (tool) => target.allows(tool.name),
    revision: flags.target.protocol,
    timeout: flags.timeout
  })
  const server = (yield* Effect.provideContext(mounting, transport))!
  const { description, icons, name, title, version, websiteUrl } = server.info ?? own
  const offers = capabilities.filter((key) => server.capabilities[key])
  return { name, version, title, description, icons, websiteUrl, instructions: server.instructions, offers }
})

/** Of several, any may be missing now and come later. */
const mountAll = Effect.fnUntraced(function* (targets: ReadonlyArray<Target.Target>, flags: Flags) {
  yield* Target.refuseSharedCredentials(flags.target)
  const HostedServers = yield* Effect.promise(() => import("../../host/internal/hostedServers.ts"))
  const hosted = targets.map((target) => ({
    ...target,
    transport: Target.transport(target, flags.target, { isBridged: true, label: `[${target.name}]` })
  }))
  const gateway = { revision: flags.target.protocol, timeout: flags.timeout }
  const servers = yield* HostedServers.make(hosted, { gateway })
  yield* servers.start
  // Without a list, nothing else tells the model what there is to search for.
  const hint = flags.search && `search_tools finds the tools of: ${targets.map(({ name }) => name).join(", ")}.`
  const instructions = [hint, servers.instructions()].filter(Boolean).join("\n\n") || undefined
  return { ...own, instructions, offers: capabilities }
})

const mountAny = Effect.fnUntraced(function* (flags: Flags) {
  if (flags.openapi !== undefined) {
    const OpenApiBridge = yield* Effect.promise(() => import("./openApiBridge.ts"))
    return { ...own, ...(yield* OpenApiBridge.mount(flags.openapi, flags)) }
  }
  if (flags.baseUrl !== undefined) return yield* usage("--base-url is for --openapi. An MCP server takes --url.")
  const targets = yield* Target.all(flags.target)
  const isAll = flags.target.config !== undefined && flags.target.server === undefined
  return isAll ? yield* mountAll(targets, flags) : yield* mountOne(targets[0]!, flags)
})

const transportOf = Effect.fnUntraced(function* (flags: Flags) {
  if (flags.listen !== undefined) {
    return yield* (yield* Effect.promise(() => import("./listening.ts"))).transport(flags.listen, flags)
  }
  if (flags.open || flags.listenTokenEnv !== undefined)
    return yield* usage("--open and --listen-token-env need --listen")
  return Stdio.layer
})

const patternsIn = (lists: ReadonlyArray<string>): ReadonlyArray<string> =>
  lists.flatMap((list) => list.split(",")).flatMap((pattern) => pattern.trim() || [])

const searching = Effect.fnUntraced(function* ({ pin, search }: Flags) {
  if (!search) return pin.length > 0 ? yield* usage("--pin needs --search") : []
  const { ToolSearch } = yield* Effect.promise(() => import("../../search/index.ts"))
  return [ToolSearch.enable({ pinned: patternsIn(pin) })]
})

const limiting = Effect.fnUntraced(function* ({ maxResultChars: maxChars }: Flags) {
  if (maxChars === undefined) return []
  const { Budget } = yield* Effect.promise(() => import("../../budget/index.ts"))
  if (maxChars < Budget.minChars) return yield* usage(`--max-result-chars must be at least ${Budget.minChars}`)
  return [Budget.limit({ maxChars })]
})

/** Does the mounting behind the flags that choose, hide and cut, the innermost first. */
const choosing = Effect.fnUntraced(function* <E, R>(
  flags: Flags,
  mounting: Effect.Effect<ServerOptions<never, never>, E, R>
) {
  const only = flags.only.length > 0 ? patternsIn(flags.only) : ["*"]
  if (only.length === 0) return yield* usage("--only is empty, so no tool would be served")
  const combinators: ReadonlyArray<Middleware> = [
    Tools.omit(...patternsIn(flags.except)),
    Tools.pick(...only),
    ...(yield* searching(flags)),
    ...(yield* limiting(flags))
  ]
  const mounted: Layer.Layer<Description, E, Registry | Exclude<R, Scope.Scope>> = Layer.effect(Description, mounting)
  const features = combinators.reduce((inner, around) => around(inner) as typeof mounted, mounted)
  return Context.get(yield* Layer.build(features), Description)
})

export const bridge: (flags: Flags) => Effect.Effect<void, RequestError | UsageError | Gateway.NameClash> =
  Effect.fnUntraced(
    function* (flags) {
      const transport = yield* transportOf(flags)
      const options = yield* choosing(flags, mountAny(flags))
      return yield* Layer.launch(Layer.provide(Server.layer(options), transport))
    },
    Effect.scoped,
    Effect.provide(Registry.layer)
  )
