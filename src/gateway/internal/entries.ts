/**
 * The Registry entry that stands for one thing in the upstream's lists.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import {
  type Call,
  Extension,
  Hooks,
  Methods,
  ProtocolError,
  type Registry,
  type RequestError,
  UriTemplate,
  type Wire
} from "../../index.ts"
import type { Send } from "./forward.ts"
import type { Upstream } from "./upstream.ts"
import { fitted } from "./upstreamErrors.ts"
import { hasLastingLink, type UpstreamPool } from "./upstreamPool.ts"
import type { Uris } from "./uris.ts"

export type Listing = Wire.Listings[Wire.ListName]

export interface Forwarding {
  readonly pool: UpstreamPool
  readonly send: Send
  readonly registry: Registry["Service"]
  readonly uris: Uris
  readonly prefix: string
  /** From each tool's name at the upstream to its name here. */
  readonly names: Map<string, string>
}

/** What identifies a listing at the upstream. */
export const keyOf = (list: Wire.ListName, listing: Listing): string =>
  list === "resources"
    ? (listing as Wire.Resource).uri
    : list === "resourceTemplates"
      ? (listing as Wire.ResourceTemplate).uriTemplate
      : listing.name

/** Subscribes at the upstream for as long as the caller does here, and again whenever the connection is reopened. */
const follow = Effect.fnUntraced(function* (
  { pool, registry, uris }: Forwarding,
  uri: string
): Effect.fn.Return<void, ProtocolError, Call | Scope.Scope> {
  const call = yield* Hooks.control
  const agreed = yield* Deferred.make<void, RequestError>()
  const relay = Effect.fnUntraced(function* (upstream: Upstream) {
    const client = yield* upstream.client
    const announce = registry.announce({ _tag: "ResourceUpdated", uri }, upstream.isOwn)
    // The gateway has promised subscriptions, and a resource that never announces a change keeps that promise.
    const changes = client.server.capabilities.resources?.subscribe
      ? yield* client.subscribe({ resources: [uris.inward(uri)] })
      : Stream.never
    const isFirst = yield* Deferred.succeed(agreed, undefined)
    if (!isFirst) yield* announce
    yield* Stream.runForEach(changes, () => announce)
  }, Effect.scoped)
  const keep = (upstream: Upstream): Effect.Effect<never> =>
    relay(upstream).pipe(
      Effect.catch((error) => Deferred.fail(agreed, error)),
      Effect.andThen(Effect.sleep("1 second")),
      Effect.forever
    )
  yield* pool.use(call, {}, keep).pipe(
    Effect.catch((error) => Deferred.fail(agreed, error)),
    Effect.forkScoped
  )
  yield* Effect.mapError(Deferred.await(agreed), (error) =>
    error._tag === "ProtocolError"
      ? fitted(error, call.revision)
      : ProtocolError.of("Unavailable", `Cannot subscribe at the upstream server (${error.reason._tag})`)
  )
})

const completing =
  ({ send }: Forwarding, ref: Wire.CompleteParams["ref"]) =>
  (params: Wire.CompleteParams): Extension.Work<Wire.Completion> =>
    send(Methods.Complete, { ...params, ref }).pipe(
      Effect.map((result) => result.completion),
      Effect.catchReason("ProtocolError", "MethodNotFound", () => Effect.succeed({ values: [] }))
    )

const read = (forwarding: Forwarding, params: Wire.UriParams): Extension.Work<Wire.ReadResourceResult> => {
  const uri = forwarding.uris.inward(params.uri)
  return Effect.flatMap(forwarding.send(Methods.ReadResource, { ...params, uri }), (result) => {
    const contents = result.contents.map((item) => (item.uri === uri ? { ...item, uri: params.uri } : item))
    return Extension.renameInViews({ ...result, contents }, forwarding)
  })
}

const readable = (forwarding: Forwarding, key: string): Omit<Extension.Entries["resources"], "listing"> => ({
  key,
  handle: (params) => read(forwarding, params),
  complete: completing(forwarding, { type: "ref/resource", uri: forwarding.uris.inward(key) }),
  follow: (uri) => follow(forwarding, uri)
})

/** A template that no list shows, since a server may read more than it lists. */
export const unlisted = (
  forwarding: Forwarding,
  key: string,
  { matches, prefix }: Pick<Extension.Template, "matches" | "prefix">
): Extension.Template => ({
  ...readable(forwarding, key),
  listing: { name: "unlisted", uriTemplate: key },
  unlisted: true,
  prefix,
  matches
})

type Link = (block: Wire.Content) => Wire.Content

/** Serves a tool or a prompt by its own name. `withLinks` passes each block of the result through `link`. */
const named =
  <R extends Wire.WithMeta>(
    { send, uris }: Forwarding,
    method: Methods.Request<Wire.CallParams, R>,
    name: string,
    withLinks: (result: R, link: Link) => R
  ) =>
  (params: Wire.CallParams): Extension.Work<R> =>
    Effect.flatMap(Hooks.control, (call) =>
      Effect.map(
        send(method, { ...params, name, arguments: params.arguments && uris.arguments(params.arguments) }),
        (result) =>
          withLinks(result, (block) =>
            block.type === "text" ? block : uris.block(block, call.caller, hasLastingLink(call))
          )
      )
    )

/** The entry for a listing, under the key that callers know it by. It throws if a template cannot be parsed. */
export const entryOf = (
  list: Wire.ListName,
  listing: Listing,
  key: string,
  forwarding: Forwarding
): Extension.Entries[Wire.ListName] => {
  const name = keyOf(list, listing)
  switch (list) {
    case "tools":
      return {
        key,
        listing: { ...forwarding.uris.tool(listing as Wire.Tool), name: key },
        handle: named(forwarding, Methods.CallTool, name, (result, link) => ({
          ...result,
          content: result.content.map(link)
        }))
      }
    case "prompts":
      return {
        key,
        listing: { ...listing, name: key },
        handle: named(forwarding, Methods.GetPrompt, name, (result, link) => ({
          ...result,
          messages: result.messages.map((message) => ({ ...message, content: link(message.content) }))
        })),
        complete: completing(forwarding, { type: "ref/prompt", name })
      }
    case "resources":
      return { ...readable(forwarding, key), listing: { ...(listing as Wire.Resource), uri: key } }
    case "resourceTemplates": {
      const template = UriTemplate.parse(key)
      return {
        ...readable(forwarding, key),
        listing: { ...(listing as Wire.ResourceTemplate), uriTemplate: key },
        prefix: template.prefix,
        matches: (uri) => template.match(uri) !== undefined
      }
    }
  }
}
