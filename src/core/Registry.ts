/**
 * Registry: what a server offers. An entry lives as long as its Scope, lists have a stable order, and every change is
 * announced. Entries take and give wire values; Tool, Resource and Prompt are the typed layer above.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { memoise } from "../internal/memo.ts"
import type { ProtocolError } from "../protocol/Errors.ts"
import * as Methods from "../protocol/Methods.ts"
import type * as Wire from "../protocol/Wire.ts"
import type { Call } from "./Call.ts"
import type { Caller, Route } from "./Connection.ts"

/** The work that an entry does for a request. */
export type Work<A> = Effect.Effect<A, ProtocolError, Call>

/** What every entry has. */
export interface Entry {
  /** Its name, URI or template: unique within its kind. */
  readonly key: string
  /** For a caller that it is hidden from, the entry does not exist. */
  readonly visible?: ((caller: Caller) => boolean) | undefined
  /** The OAuth scopes that a caller needs. They are checked before anything else runs. */
  readonly scopes?: ReadonlyArray<string> | undefined
  /** Its handler has an `ask` phase, so its middleware runs once for each round. */
  readonly asks?: boolean | undefined
  /** Adding or removing it announces nothing, as its owner knows better whom to tell. */
  readonly silent?: boolean | undefined
  /** Wraps everything that a request does with this entry. Middleware sets it. */
  readonly around?: (<A>(work: Work<A>) => Work<A>) | undefined
}

/** A tool, a resource or a prompt. */
export interface Feature<Listing, Params, Result> extends Entry {
  readonly listing: Listing
  /** A tool counts as started on entry. By failing with an error that is `notRun`, it says that it refused. */
  readonly handle: (params: Params) => Work<Result>
  /** For a tool that does not count as started until it calls `Control.start`, as a typed one does after its questions. */
  readonly defersStart?: boolean | undefined
  /** For a tool that stands for others: gives the call to serve in this one's place, before any gate or middleware. */
  readonly redirect?: ((params: Params, caller: Caller) => Params | undefined) | undefined
  readonly complete?: ((params: Wire.CompleteParams) => Work<Wire.Completion>) | undefined
  /** For a prompt or a template, whose listing has none: the schema of its arguments, which says what is secret. */
  readonly inputSchema?: (() => Wire.JsonObject) | undefined
  /** It can be used, but no list shows it. */
  readonly unlisted?: boolean | undefined
  /**
   * For a resource: runs when a caller subscribes to the URI, in a Scope that lasts as long as the subscription.
   * It must refuse whoever may not read. Without it, the resource is read to find that out.
   */
  readonly follow?: ((uri: string) => Effect.Effect<void, ProtocolError, Call | Scope.Scope>) | undefined
}

/** A family of resources. */
export interface Template extends Feature<Wire.ResourceTemplate, Wire.UriParams, Wire.ReadResourceResult> {
  /** The text that all its URIs start with. */
  readonly prefix: string
  readonly matches: (uri: string) => boolean
  /** Whether a matching URI's parameters are valid too. It decides between templates such as `{id}` and `{name}`. */
  readonly accepts?: ((uri: string) => boolean) | undefined
  /** The one spelling of all the URIs that have this one's parameters, if they are valid. */
  readonly canonical?: ((uri: string) => string | undefined) | undefined
  /** A page of its resources for this caller. `resources/list` gives them after the fixed ones. */
  readonly list?: ((cursor: string | undefined) => Work<Wire.Page<"resources">>) | undefined
}

/**
 * The verified callers who are told of a change: the one with this subject, or those whose identity has all these
 * claims. A claim that is a list need only include the value. It is plain data, so that it reaches other replicas.
 */
export type Audience =
  | { readonly subject: string }
  | { readonly claims: { readonly [name: string]: string | number | boolean } }

/** What is known of a subscriber. */
export type Subscriber = Pick<Caller, "capabilities" | "identity" | "link">

/** Who is told of a change. A function chooses among this process's subscribers, and reaches no other replica. */
export type Recipients = Audience | ((subscriber: Subscriber) => boolean)

/** An extension of the server. Each member is optional. */
export interface Extension extends Entry {
  /** Declares it in the server's capabilities. */
  readonly settings?: Wire.JsonObject | undefined
  /** The name to declare, which several entries may share. The default is the key. */
  readonly id?: string | undefined
  /** Serves requests that MCP does not define. Extensions that serve one method must agree on its schemas. */
  readonly routeOf?: ((method: string) => Route | undefined) | undefined
  /** Whether such a request is this extension's, ahead of any other that serves the method. */
  readonly accepts?: ((params: Wire.JsonObject) => boolean) | undefined
  /**
   * Takes part in `subscriptions/listen`, unless it gives nothing: says which part of the filter it accepts, and gives
   * the effect that sends its notifications once that has been acknowledged.
   */
  readonly listen?:
    | ((filter: Wire.JsonObject) => Effect.Effect<Listening, ProtocolError, Call | Scope.Scope> | undefined)
    | undefined
  /** Brings entries that mirror another source up to date: before their list is read, and before one is found missing. */
  readonly refresh?: ((list: Wire.Watchable) => Work<void>) | undefined
  /** Waits until none of its work is running. At shutdown the server does, within its transport's `grace`. */
  readonly drain?: Effect.Effect<void> | undefined
}

/** An extension's part in one subscription. */
export interface Listening {
  readonly accepted: Wire.JsonObject
  /** `meta` goes into the `_meta` of each notification. */
  readonly run: (meta: Wire.JsonObject) => Effect.Effect<void, never, Call>
  /** At shutdown, the subscription stays open until this ends. */
  readonly drain?: Effect.Effect<void> | undefined
}

/** The entries of each kind. */
export interface Entries {
  readonly tools: Feature<Wire.Tool, Wire.CallParams, Wire.CallToolResult>
  readonly resources: Feature<Wire.Resource, Wire.UriParams, Wire.ReadResourceResult>
  readonly resourceTemplates: Template
  readonly prompts: Feature<Wire.Prompt, Wire.CallParams, Wire.GetPromptResult>
  readonly methods: Entry & { readonly route: Route }
  readonly extensions: Extension
}

/** A kind of entry. */
export type Kind = keyof Entries

/** What a Registry does. */
export interface Service {
  /** Adds an entry until the scope closes. A key that is taken, or a method that the server answers itself, is a defect. */
  readonly add: <K extends Kind>(kind: K, entry: Entries[K]) => Effect.Effect<void, never, Scope.Scope>
  readonly get: <K extends Kind>(kind: K, key: string) => Entries[K] | undefined
  /** The entries in the order of their keys, which every replica agrees on. It is the same array until they change. */
  readonly list: <K extends Kind>(kind: K) => ReadonlyArray<Entries[K]>
  /** Whether there has ever been an entry of this kind. */
  readonly offers: (kind: Kind) => boolean
  /** The resource with this URI, or else the matching template that has the longest prefix, of those that pass the test. */
  readonly resolve: (
    uri: string,
    exists: (entry: Entry) => boolean
  ) => Entries["resources" | "resourceTemplates"] | undefined
  /** Tells the audience of a change. Without one, it tells everyone. */
  readonly announce: (change: Wire.Change, to?: Recipients) => Effect.Effect<void>
  /** Calls the listener for each change until the scope closes. */
  readonly watch: (listener: (change: Wire.Change, to?: Recipients) => void) => Effect.Effect<void, never, Scope.Scope>
}

const watchedAs: { readonly [K in Kind]?: Wire.Watchable } = {
  tools: "tools",
  prompts: "prompts",
  resources: "resources",
  resourceTemplates: "resources"
}

const builtIn: ReadonlyArray<{ readonly name: string }> = [
  Object.values(Methods.lists),
  [Methods.Initialize, Methods.Discover, Methods.Ping, Methods.SetLevel, Methods.Cancelled, Methods.Progress],
  [Methods.CallTool, Methods.ReadResource, Methods.GetPrompt, Methods.Complete],
  [Methods.Subscribe, Methods.Unsubscribe, Methods.Listen]
].flat()

/** A read tries only the templates whose prefix its URI has, however many there are. */
const indexOf = memoise((templates: ReadonlyArray<Template>) => {
  const byPrefix = new Map<string, Array<Template>>()
  // Of two templates with one prefix, the one with more literal text is the more specific.
  const literals = (template: Template): number => template.key.replace(/\{[^}]*\}/g, "").length
  for (const template of templates.toSorted((a, b) => literals(b) - literals(a))) {
    if (!byPrefix.get(template.prefix)?.push(template)) byPrefix.set(template.prefix, [template])
  }
  const lengths = [...new Set(templates.map(({ prefix }) => prefix.length))].sort((a, b) => b - a)
  return (uri: string, exists: (entry: Entry) => boolean): Template | undefined => {
    for (const length of lengths) {
      const bucket = byPrefix.get(uri.slice(0, length)) ?? []
      const [first, ...rivals] = bucket.filter((template) => template.matches(uri) && exists(template))
      const found =
        rivals.length > 0 ? ([first!, ...rivals].find(({ accepts }) => accepts?.(uri) ?? true) ?? first) : first
      if (found) return found
    }
    return undefined
  }
})

const make = (): Service => {
  const tables = new Map<Kind, Map<string, Entry>>()
  const sorted = new Map<Kind, ReadonlyArray<Entry>>()
  const listeners = new Set<(change: Wire.Change, to?: Recipients) => void>()

  const announce: Service["announce"] = (change, to) =>
    Effect.sync(() => listeners.forEach((listener) => listener(change, to)))

  const changed = (kind: Kind, { silent }: Entry): Effect.Effect<void> => {
    sorted.delete(kind)
    return watchedAs[kind] && !silent ? announce({ _tag: "ListChanged", list: watchedAs[kind] }) : Effect.void
  }

  const get = <K extends Kind>(kind: K, key: string): Entries[K] | undefined => tables.get(kind)?.get(key) as Entries[K]

  const list = <K extends Kind>(kind: K): ReadonlyArray<Entries[K]> => {
    if (!sorted.has(kind))
      sorted.set(
        kind,
        [...(tables.get(kind)?.values() ?? [])].sort((a, b) => (a.key < b.key ? -1 : 1))
      )
    return sorted.get(kind) as ReadonlyArray<Entries[K]>
  }

  return {
    get,
    list,
    announce,
    offers: (kind) => tables.has(kind),
    resolve: (uri, exists) => {
      const exact = get("resources", uri)
      return exact && exists(exact) ? exact : indexOf(list("resourceTemplates"))(uri, exists)
    },
    add: (kind, entry) =>
      Effect.acquireRelease(
        Effect.suspend(() => {
          if (get(kind, entry.key))
            return Effect.die(new Error(`Two ${kind} are registered as ${JSON.stringify(entry.key)}`))
          if (kind === "methods" && builtIn.some(({ name }) => name === entry.key))
            return Effect.die(new Error(`The server handles ${entry.key} itself, so this method would never be called`))
          tables.set(kind, (tables.get(kind) ?? new Map()).set(entry.key, entry))
          return changed(kind, entry)
        }),
        () => Effect.suspend(() => (tables.get(kind)!.delete(entry.key) ? changed(kind, entry) : Effect.void))
      ),
    watch: (listener) =>
      Effect.acquireRelease(
        Effect.sync(() => void listeners.add(listener)),
        () => Effect.sync(() => listeners.delete(listener))
      )
  }
}

/** The service that holds a server's features. Each server makes its own, unless a Layer provides one. */
export class Registry extends Context.Service<Registry, Service>()("mcp-effect/Registry") {
  /**
   * A new, empty Registry.
   *
   * @example
   * ```ts
   * import { Effect, Layer } from "effect"
   * import { Registry } from "mcp-effect"
   *
   * const AnyCase = Layer.effect(
   *   Registry,
   *   Effect.map(Registry.make, (inner): Registry["Service"] => ({ ...inner, get: (kind, key) => inner.get(kind, key.toLowerCase()) }))
   * )
   * ```
   */
  static readonly make: Effect.Effect<Service> = Effect.sync(make)

  /**
   * Provides a Registry, for servers that share one on purpose, or an app that adds entries or announces changes from
   * outside.
   *
   * @example
   * ```ts
   * import { Layer } from "effect"
   * import { Registry, Server } from "mcp-effect"
   *
   * const withRegistry = Layer.provideMerge(Server.layer({ name: "notes", version: "1.0.0" }), Registry.layer)
   * ```
   */
  static readonly layer: Layer.Layer<Registry> = Layer.effect(Registry, Registry.make)
}
