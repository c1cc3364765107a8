/**
 * Reads the upstream's lists on each connection, and again whenever they change. A list whose changes the upstream
 * does not announce is read again when it is stale and a caller needs it.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import * as Stream from "effect/Stream"
import { type Client, Extension, Hooks, Methods, type Registry, Revision, type Wire } from "../../index.ts"
import { unlisted } from "./entries.ts"
import * as MirroredList from "./mirroredList.ts"
import type { Upstream } from "./upstream.ts"
import { fallbackKey } from "./uris.ts"

export interface Settings extends MirroredList.Settings {
  readonly filter: ((tool: Wire.Tool) => boolean) | undefined
}

export interface Catalog {
  /** Reads the lists on a connection, and then follows them until the scope closes. */
  readonly mirror: (upstream: Upstream, client: Client["Service"]) => Effect.Effect<void, never, Scope.Scope>
  /** Reads a list again on the caller's connection, if it is stale. */
  readonly refresh: (list: Wire.Watchable) => Extension.Work<void>
}

/** Resources come first, as a tool's listing may refer to one. */
const watchable: ReadonlyArray<Wire.Watchable> = ["resources", "tools", "prompts"]

const listsUnder = (key: Wire.Watchable): ReadonlyArray<Wire.ListName> =>
  key === "resources" ? [key, "resourceTemplates"] : [key]

/** How long a caller waits for a fresh list. After that it gets the old one, and hears of any change. */
const refreshPatience = "2 seconds"

/** Callers count on the gateway to announce changes, so a stateless upstream that does not is asked this often. */
const pollInterval = "1 minute"

/** Reads again unless the last read is younger than `ttl`. Those who come during a read share the next one. */
const whenStale = Effect.fnUntraced(function* (read: Effect.Effect<void>, ttl: number) {
  const scope = yield* Effect.scope
  const clock = yield* Clock.Clock
  const lock = Semaphore.makeUnsafe(1)
  let freshUntil = clock.currentTimeMillisUnsafe() + ttl
  let next: Fiber.Fiber<void> | undefined
  // An upstream that has kept one caller waiting is busy or hung, and is not waited for again until a read ends.
  let isOverdue = false
  const run = Effect.suspend(() => {
    next = undefined
    return Effect.map(read, () => {
      freshUntil = clock.currentTimeMillisUnsafe() + ttl
      isOverdue = false
    })
  })
  return Effect.gen(function* () {
    if (clock.currentTimeMillisUnsafe() < freshUntil) return
    next ??= yield* Effect.forkIn(lock.withPermit(run), scope)
    if (isOverdue) return
    if (Option.isNone(yield* Effect.timeoutOption(Fiber.await(next), refreshPatience))) isOverdue = true
  })
})

export const make: (settings: Settings) => Effect.Effect<Catalog, never, Registry | Scope.Scope> = Effect.fnUntraced(
  function* (settings) {
    const { filter = () => true, forwarding, name, prefix } = settings
    const isOffered = (tool: Wire.Tool): boolean => !Extension.needsOldTask(tool) && filter(tool)
    const scope = yield* Scope.fork(yield* Effect.scope)
    const mirrored = {
      tools: yield* MirroredList.make("tools", settings),
      prompts: yield* MirroredList.make("prompts", settings),
      resources: yield* MirroredList.make("resources", settings),
      resourceTemplates: yield* MirroredList.make("resourceTemplates", settings)
    }
    const refreshers = new WeakMap<Upstream, Map<Wire.Watchable, Effect.Effect<void>>>()

    /** These take no URI that a listed entry has, or they would be a way around middleware that hides that entry. */
    const addUnlisted = Effect.gen(function* () {
      const { registry, uris } = forwarding()
      const covers = (uri: string): boolean => mirrored.resources.covers(uri) || mirrored.resourceTemplates.covers(uri)
      const isUnlisted = (uri: string): boolean => !covers(uri) && !covers(uris.qualify(uri))
      const qualified = uris.marks.map((mark) =>
        unlisted(forwarding(), `${mark}{+uri}`, {
          prefix: mark,
          matches: (uri) => {
            const own = uris.inward(uri)
            return !covers(uris.qualify(own)) && (!covers(own) || uris.isOthers(own))
          }
        })
      )
      const linked = unlisted(forwarding(), uris.linkedKey, {
        prefix: "",
        matches: (uri) => uris.wasLinked(uri) && isUnlisted(uri)
      })
      const fallback = unlisted(forwarding(), fallbackKey, {
        prefix: "",
        matches: (uri) => uris.inward(uri) === uri && isUnlisted(uri)
      })
      uris.hasResources = true
      for (const entry of [...qualified, linked, ...(prefix === "" ? [fallback] : [])]) {
        if (registry.get("resourceTemplates", entry.key)) continue
        uris.ownKeys.add(entry.key)
        yield* Scope.provide(registry.add("resourceTemplates", entry), scope)
      }
    })

    const mirror: Catalog["mirror"] = Effect.fnUntraced(function* (upstream, client) {
      const { pool, uris } = forwarding()
      const { capabilities, revision } = client.server
      const { stateless } = Revision.find(revision)!
      const offered = watchable.filter((key) => capabilities[key])
      const fetch = (list: Wire.ListName): Effect.Effect<Effect.Effect<void>> =>
        Effect.match(client.list(list), {
          onSuccess: (items) =>
            mirrored[list].show(
              upstream,
              list === "tools" ? (items as ReadonlyArray<Wire.Tool>).filter(isOffered) : items
            ),
          onFailure: ({ message }) => Effect.logWarning(`Cannot list the ${list} of ${name}: ${message}`)
        })
      const read = (...keys: ReadonlyArray<Wire.Watchable>): Effect.Effect<void> =>
        Effect.flatMap(Effect.forEach(keys.flatMap(listsUnder), fetch, { concurrency: "unbounded" }), (shows) =>
          Effect.all(shows, { discard: true })
        )

      if (upstream !== pool.primary) {
        yield* Effect.addFinalizer(() =>
          Effect.forEach(offered.flatMap(listsUnder), (list) => mirrored[list].show(upstream, undefined))
        )
      }
      if (capabilities.resources && !uris.hasResources) yield* addUnlisted

      // Following begins first, so that no change is lost. Older servers announce changes without having said they would.
      const followed = offered.filter((key) => capabilities[key]!.listChanged || !stateless)
      const changes =
        followed.length === 0
          ? undefined
          : yield* Effect.orElseSucceed(client.subscribe({ lists: followed }), () => undefined)
      yield* read(...offered)
      yield* (changes ?? Stream.empty).pipe(
        Stream.runForEach((change) => (change._tag === "ListChanged" ? read(change.list) : Effect.void)),
        Effect.ignore,
        Effect.forkScoped
      )

      const ttlOf = (key: Wire.Watchable): Effect.Effect<number> =>
        Effect.match(client.request<Wire.PageParams, Wire.Cacheable>(Methods.lists[key] as never, {}), {
          onSuccess: ({ ttlMs }) => ttlMs ?? 0,
          onFailure: () => 0
        })
      const stale = new Map<Wire.Watchable, Effect.Effect<void>>()
      for (const key of offered.filter((each) => !changes || !capabilities[each]!.listChanged)) {
        const refresh = yield* whenStale(
          Effect.suspend(() => read(key)),
          stateless ? yield* ttlOf(key) : 0
        )
        stale.set(key, refresh)
        if (stateless) yield* Effect.forkScoped(Effect.forever(Effect.delay(refresh, pollInterval)))
      }
      refreshers.set(upstream, stale)
      yield* Effect.addFinalizer(() => Effect.sync(() => refreshers.delete(upstream)))
    })

    const refresh: Catalog["refresh"] = (list) =>
      Effect.flatMap(Hooks.control, (call) => {
        const { pool } = forwarding()
        pool.meet(call)
        return refreshers.get(pool.isStateless() ? pool.primary : pool.of(call.caller))?.get(list) ?? Effect.void
      })

    return { mirror, refresh }
  }
)
