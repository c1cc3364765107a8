/**
 * Keeps one of a Registry's lists in step with the upstream's. A handshake-era upstream may list different things on
 * each connection, and then a caller sees what its own has. Entries stay while a connection is down, and are replaced
 * only if they change. A change on a caller's connection is announced to that caller alone.
 */
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import { type Caller, Extension, Registry, type Wire } from "../../index.ts"
import { entryOf, type Forwarding, keyOf, type Listing } from "./entries.ts"
import type { Upstream } from "./upstream.ts"

export interface Settings {
  readonly name: string
  readonly prefix: string
  readonly forwarding: () => Forwarding
  /** Hears that a tool or prompt has been left out because its name is taken. */
  readonly onClash: (message: string) => void
}

export interface MirroredList {
  /** Takes what one connection lists now, or nothing once that has closed. */
  readonly show: (upstream: Upstream, items: ReadonlyArray<Listing> | undefined) => Effect.Effect<void>
  /** Whether one of its resources or templates has this URI, as callers know it. */
  readonly covers: (uri: string) => boolean
}

interface Wanted {
  readonly listing: Listing
  readonly isEverywhere: boolean
}

interface Mounted extends Wanted {
  readonly scope: Scope.Closeable
}

/** A Registry has one listing for each key, so what only some callers' connections say must stay out of it. */
const commonTo = (list: Wire.ListName, key: string, [first, ...others]: ReadonlyArray<Listing>): Listing => {
  const agreed = Object.entries(first!).filter(([field, value]) =>
    others.every((other) => Equal.equals(other[field as keyof Listing], value))
  )
  const required = list === "tools" ? { name: key, inputSchema: { type: "object" } } : { name: key }
  return { ...required, ...Object.fromEntries(agreed) }
}

/** A prefix must not make a name that providers refuse, unless its author chose characters that they refuse. */
const toolName = (prefix: string, name: string): string =>
  /^[\w-]+$/.test(prefix) ? Extension.portableName(prefix + name) : prefix + name

export const make = Effect.fnUntraced(function* (
  list: Wire.ListName,
  settings: Settings
): Effect.fn.Return<MirroredList, never, Registry | Scope.Scope> {
  const { forwarding, name, onClash, prefix } = settings
  const isNamed = list === "tools" || list === "prompts"
  const views = new Map<Upstream, ReadonlyMap<string, Listing>>()
  const mounted = new Map<string, Mounted>()
  const added = new Map<string, Extension.Entries[Wire.ListName]>()
  const lock = Semaphore.makeUnsafe(1)
  const change: Wire.Change = { _tag: "ListChanged", list: list === "resourceTemplates" ? "resources" : list }

  // When the mount ends, its entries leave everyone's list.
  yield* Effect.addFinalizer(() => Registry.use(({ announce }) => (mounted.size > 0 ? announce(change) : Effect.void)))
  const scope = yield* Scope.fork(yield* Effect.scope)

  const outerKey = (key: string): string => {
    if (isNamed) return list === "tools" ? toolName(prefix, key) : prefix + key
    const { registry, uris } = forwarding()
    return registry.get(list, key) !== undefined || uris.isOthersLink(key) ? uris.qualify(key) : key
  }

  const add = Effect.fnUntraced(function* (key: string, { isEverywhere, listing }: Wanted) {
    const { names, pool, registry, uris } = forwarding()
    // A host without MCP Apps would offer a view's own tool to its model.
    const needsViews = list === "tools" && !Extension.isVisibleTo(listing as Wire.Tool, "model")
    const visible = (caller: Caller): boolean =>
      (!needsViews || Extension.showsViews(caller.capabilities)) &&
      ((views.get(pool.of(caller)) ?? views.get(pool.primary))?.has(key) ?? false)
    const entry = yield* Effect.try(() => entryOf(list, listing, outerKey(key), forwarding()))
    if (registry.get(list, entry.key) !== undefined) {
      const message = `${name} has ${JSON.stringify(entry.key)} among its ${list}, but that is already taken`
      if (isNamed) onClash(`${message}. Give one of the two servers a prefix.`)
      return yield* Effect.logError(`${message}, so it is left out`)
    }
    yield* registry.add(list, {
      ...entry,
      silent: true,
      visible: isEverywhere && !needsViews ? undefined : visible
    } as typeof entry)
    if (list === "tools") names.set(key, entry.key)
    if (isNamed) return
    added.set(entry.key, entry)
    uris.ownKeys.add(entry.key)
    yield* Effect.addFinalizer(() => Effect.sync(() => added.delete(entry.key) && uris.ownKeys.delete(entry.key)))
  })

  const reconcile = Effect.gen(function* () {
    const wanted = new Map<string, Wanted>()
    const all = [...views.values()]
    const primary = views.get(forwarding().pool.primary)
    for (const key of new Set(all.flatMap((view) => [...view.keys()]))) {
      const versions = all.flatMap((view) => view.get(key) ?? [])
      wanted.set(key, {
        listing: primary?.get(key) ?? commonTo(list, key, versions),
        isEverywhere: primary !== undefined && versions.length === all.length
      })
    }
    for (const key of new Set([...mounted.keys(), ...wanted.keys()])) {
      const old = mounted.get(key)
      const next = wanted.get(key)
      if (old && next && old.isEverywhere === next.isEverywhere && Equal.equals(old.listing, next.listing)) continue
      mounted.delete(key)
      if (old) yield* Scope.close(old.scope, Exit.void)
      if (next === undefined) continue
      const own = yield* Scope.fork(scope)
      mounted.set(key, { ...next, scope: own })
      yield* Effect.catch(Scope.provide(add(key, next), own), ({ cause }) =>
        Effect.logWarning(`Left out an entry of ${name}: ${cause}`)
      )
    }
  })

  return {
    show: (upstream, items) =>
      Effect.suspend(() => {
        const { pool, registry } = forwarding()
        const seen = (): ReadonlyMap<string, Listing> => views.get(upstream) ?? views.get(pool.primary) ?? new Map()
        const before = seen()
        if (items) views.set(upstream, new Map(items.map((item) => [keyOf(list, item), item])))
        else views.delete(upstream)
        if (scope.state._tag === "Closed") return Effect.void
        const announce = Equal.equals(before, seen())
          ? Effect.void
          : registry.announce(change, upstream === pool.primary ? undefined : upstream.isOwn)
        return Effect.uninterruptible(Effect.andThen(lock.withPermit(reconcile), announce))
      }),
    covers: (uri) =>
      list === "resources"
        ? added.has(uri)
        : [...added.values()].some((entry) => "matches" in entry && entry.matches(uri))
  }
})
