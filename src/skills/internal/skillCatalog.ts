/**
 * The extension's three methods. A skill's files are ordinary resources, and the entry of its SKILL.md says who may
 * see and use it, so middleware needs to know nothing of skills.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { Extension, type Hooks, ProtocolError, Registry, type Wire } from "../../index.ts"
import * as Access from "../../server/internal/access.ts"
import { directoryType, extensionId, Get, List, ReadDirectory, rootOf, type Skill } from "./skillMethods.ts"

/** How skills are listed. */
export interface Options {
  /** The most skills, or children of a directory, in a page. The default is 100. */
  readonly pageSize?: number | undefined
}

/** The skills that a server has. `Skills.layer` provides it. */
export class SkillCatalog extends Context.Service<
  SkillCatalog,
  { readonly add: (skill: Skill) => Effect.Effect<void, never, Scope.Scope> }
>()("mcp-effect/SkillCatalog") {}

const invalid = (message: string): ProtocolError => ProtocolError.of("InvalidParams", message)

const routesOf = (registry: Registry["Service"], skills: ReadonlyMap<string, Skill>, pageSize: number) => {
  /** A cursor is the last URI that was sent, so it stays right while skills come and go, and at any replica. */
  const page = <A extends { readonly uri: string }>(items: ReadonlyArray<A>, cursor = "") => {
    if (cursor !== "" && !cursor.startsWith("skill://"))
      return Effect.fail(invalid(`Unknown cursor: ${Extension.brief(cursor)}`))
    const rest = items.filter(({ uri }) => uri > cursor).sort((a, b) => (a.uri < b.uri ? -1 : 1))
    const nextCursor = rest.length > pageSize ? rest[pageSize - 1]!.uri : undefined
    return Effect.succeed({ items: rest.slice(0, pageSize), nextCursor })
  }

  /** An entry tells the names and digests of files, so it is listed only to callers who could read them. */
  const offeredTo = (call: Hooks.Control): ReadonlyArray<Skill> =>
    [...skills.values()].filter(({ uri }) => {
      const entry = registry.get("resources", uri)
      return entry && Access.isVisible(entry, call) && (entry.scopes?.every(call.caller.hasScope) ?? true)
    })

  const childrenOf = (directory: string, call: Hooks.Control): ReadonlyArray<Wire.Resource> => {
    const children = new Map<string, Wire.Resource>()
    for (const { resources } of offeredTo(call)) {
      for (const { uri } of resources === "dynamic" ? [] : resources) {
        const file = uri.startsWith(`${directory}/`) ? registry.get("resources", uri) : undefined
        if (file === undefined || !Access.isVisible(file, call)) continue
        const [name, ...below] = uri.slice(directory.length + 1).split("/")
        const folder = { uri: `${directory}/${name}`, name: decodeURIComponent(name!), mimeType: directoryType }
        children.set(folder.uri, below.length > 0 ? folder : file.listing)
      }
    }
    return [...children.values()]
  }

  return [
    Extension.onRequest(List, ({ cursor }, call) =>
      Effect.map(page(offeredTo(call), cursor), ({ items, nextCursor }) => ({ skills: items, nextCursor }))
    ),
    Extension.onRequest(Get, ({ uri }, call) => {
      const skill = skills.get(uri)
      const missing = (): ProtocolError => invalid(`Unknown skill: ${Extension.brief(uri)}`)
      return Access.use(skill && registry.get("resources", uri), call, missing, () => Effect.succeed({ skill: skill! }))
    }),
    Extension.onRequest(ReadDirectory, ({ cursor, uri }, call) => {
      const directory = uri.replace(/\/$/, "")
      const missing = (): ProtocolError => invalid(`Unknown directory: ${Extension.brief(uri)}`)
      const read = Effect.suspend(() => {
        const children = directory.includes("://") ? childrenOf(directory, call) : []
        if (children.length === 0) return Effect.fail(missing())
        return Effect.map(page(children, cursor), ({ items, nextCursor }) => ({ resources: items, nextCursor }))
      })
      const enclosing = [...skills.values()].filter((skill) => `${directory}/`.startsWith(rootOf(skill)))
      const [innermost] = enclosing.sort((a, b) => b.uri.length - a.uri.length)
      return innermost ? Access.use(registry.get("resources", innermost.uri), call, missing, () => read) : read
    })
  ]
}

/**
 * Declares the extension and serves its methods. Provide it to the Layers that hold skills.
 *
 * @example
 * ```ts
 * import * as Layer from "effect/Layer"
 * import { Skills } from "mcp-effect/skills"
 *
 * const features = Layer.provide(Skills.fromFolder("skills"), Skills.layer())
 * ```
 */
export const layer = ({ pageSize = 100 }: Options = {}): Layer.Layer<SkillCatalog, never, Registry> => {
  if (!(pageSize >= 1)) throw new RangeError("pageSize must be at least 1")
  const make = Effect.gen(function* () {
    const registry = yield* Registry
    const skills = new Map<string, Skill>()
    yield* registry.add("extensions", { key: extensionId, settings: { directoryRead: true } })
    // The extension needs the resources capability, even before there is a skill. One entry that comes and goes sets it.
    yield* Effect.scoped(
      registry.add("resources", {
        key: "skill://",
        listing: { uri: "skill://", name: "skills" },
        unlisted: true,
        handle: ({ uri }) => Effect.fail(ProtocolError.resourceNotFound(uri))
      })
    )
    for (const route of routesOf(registry, skills, pageSize)) {
      yield* registry.add("methods", { key: route.method.name, route })
    }
    return {
      add: (skill: Skill) =>
        Effect.acquireRelease(
          Effect.sync(() => void skills.set(skill.uri, skill)),
          () => Effect.sync(() => skills.delete(skill.uri))
        )
    }
  })
  return Layer.effect(SkillCatalog, make)
}
