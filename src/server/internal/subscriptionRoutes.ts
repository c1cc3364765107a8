/**
 * The two ways to subscribe. In the handshake era a session hears every list change and names its resources one by
 * one. In the stateless era one long request names everything and carries the notifications itself.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { Call } from "../../core/Call.ts"
import { type Connection, type Control, onRequest, type Route } from "../../core/Connection.ts"
import type * as Registry from "../../core/Registry.ts"
import type { SessionState } from "../../core/Transport.ts"
import * as Changes from "../../protocol/internal/changes.ts"
import { memoise } from "../../internal/memo.ts"
import { ProtocolError } from "../../protocol/Errors.ts"
import * as Methods from "../../protocol/Methods.ts"
import * as Wire from "../../protocol/Wire.ts"
import * as Access from "./access.ts"
import type { ChangeFanout, Subscriber } from "./changeFanout.ts"
import * as Extensions from "./extensions.ts"

export interface Subscriptions {
  readonly onState: (connection: Connection, state: SessionState) => void
  readonly onRefresh: (connection: Connection) => void
  readonly subscribe: Route
  readonly unsubscribe: Route
  readonly listen: Route
}

const maxResources = 1024
const maxUriLength = 8192

interface Session {
  readonly subscriber: Subscriber
  /** A session's subscription outlives its request, and so has a Scope of its own. */
  readonly scopes: Map<string, Scope.Closeable>
}

const release = ({ scopes }: Session, uri: string): Effect.Effect<void> =>
  Effect.suspend(() => {
    const scope = scopes.get(uri)
    scopes.delete(uri)
    return scope ? Scope.close(scope, Exit.void) : Effect.void
  })

const including = (uri: string, uris: ReadonlyArray<string>): ReadonlyArray<string> => [...new Set(uris).add(uri)]

const withinLimits = (uris: ReadonlyArray<string>): Registry.Work<void> => {
  if (uris.length <= maxResources && uris.every((uri) => uri.length <= maxUriLength)) return Effect.void
  const limit = `A subscriber follows at most ${maxResources} URIs of ${maxUriLength} characters`
  return Effect.fail(ProtocolError.of("InvalidParams", limit))
}

/** The request as a read handler expects it. It sends nothing, as the acknowledgement must come first. */
const asRead = (call: Control, uri: string): Control => {
  const silent = (): Effect.Effect<void> => Effect.void
  const own = { params: { ...call.params, uri }, progress: silent, log: silent, notify: silent }
  return new Proxy(call, {
    get: (_, key) => {
      const member: unknown = Reflect.get(Object.hasOwn(own, key) ? own : call, key)
      return typeof member === "function" ? member.bind(call) : member
    }
  })
}

/** Changes part of a session's state. A transport that keeps no sessions has none to change. */
export const amend = (
  call: Control,
  change: (state: SessionState) => Partial<SessionState>
): Registry.Work<Wire.WithMeta> =>
  Effect.suspend(() => {
    const { state } = call.connection
    return Effect.as(state ? call.connection.update({ ...state, ...change(state) }) : Effect.void, {})
  })

export const make = (
  registry: Registry.Service,
  fanout: ChangeFanout,
  capabilities: () => Wire.ServerCapabilities
): Subscriptions => {
  const sessionOf = memoise((connection: Connection): Session => {
    const subscriber = fanout.subscriber(
      () => ({
        link: connection.link,
        identity: connection.link.identity,
        capabilities: connection.state?.capabilities ?? {}
      }),
      (change) => Changes.send(change, (method, params) => connection.notify(method, params))
    )
    const session = { subscriber, scopes: new Map<string, Scope.Closeable>() }
    connection.onEnd(() => {
      subscriber.follow([])
      for (const uri of session.scopes.keys()) Effect.runFork(release(session, uri))
    })
    return session
  })

  const onState: Subscriptions["onState"] = (connection, { subscriptions = [] }) => {
    const offered = capabilities()
    const lists = Changes.watchable.filter((list) => offered[list])
    sessionOf(connection).subscriber.follow([...lists, ...subscriptions.map(Changes.topicOfUri)])
  }

  /** Whoever may not read a resource may not learn when it changes. */
  const admit = (uri: string, call: Control, scope: Scope.Scope): Registry.Work<void> =>
    Access.useResource(registry, uri, call, ({ follow, handle }) =>
      follow
        ? Scope.provide(follow(uri), scope)
        : Effect.asVoid(Effect.provideService(handle({ uri }), Call, asRead(call, uri)))
    )

  const subscribe = onRequest(
    Methods.Subscribe,
    Effect.fnUntraced(function* ({ uri }, call) {
      const session = sessionOf(call.connection)
      yield* withinLimits(including(uri, [...(call.connection.state?.subscriptions ?? []), ...session.scopes.keys()]))
      const earlier = session.scopes.get(uri)
      const scope = yield* Scope.make()
      session.scopes.set(uri, scope)
      yield* admit(uri, call, scope).pipe(
        Effect.onError(() => release(session, uri)),
        Effect.ensuring(earlier ? Scope.close(earlier, Exit.void) : Effect.void)
      )
      return yield* amend(call, ({ subscriptions = [] }) => ({ subscriptions: including(uri, subscriptions) }))
    })
  )

  const unsubscribe = onRequest(Methods.Unsubscribe, ({ uri }, call) =>
    Effect.andThen(
      release(sessionOf(call.connection), uri),
      amend(call, ({ subscriptions }) => ({ subscriptions: subscriptions?.filter((other) => other !== uri) }))
    )
  )

  const listen = onRequest(
    Methods.Listen,
    Effect.fnUntraced(function* ({ notifications: asked }, call) {
      const meta = { [Wire.MetaKey.subscription]: call.id }
      const offered = capabilities()
      const uris = [...new Set(asked.resourceSubscriptions)]
      yield* withinLimits(uris)
      const scope = yield* Effect.scope
      const isAdmitted = (uri: string): Registry.Work<boolean> =>
        Effect.catchReason(Effect.as(admit(uri, call, scope), true), "ProtocolError", "ResourceNotFound", () =>
          Effect.succeed(false)
        )
      const lists = Changes.watchable.filter((list) => asked[`${list}ListChanged`] && offered[list])
      const accepted: Wire.SubscriptionFilter = {
        ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
        resourceSubscriptions: asked.resourceSubscriptions && (yield* Effect.filter(uris, isAdmitted))
      }
      const parts = yield* Extensions.listen(registry, { ...asked }, call)
      const notifications = { ...accepted, ...Extensions.accepted(parts) }

      // Following begins first, so that no change is lost, but nothing may overtake the acknowledgement.
      const acknowledged = yield* Deferred.make<void>()
      const subscriber = fanout.subscriber(
        () => call.caller,
        (change) => {
          const send = Changes.send(change, (method, params) => call.notify(method, params, meta))
          return Deferred.isDoneUnsafe(acknowledged) ? send : Effect.andThen(Deferred.await(acknowledged), send)
        }
      )
      yield* Effect.acquireRelease(
        Effect.sync(() => subscriber.follow(Changes.topicsOf(accepted))),
        () => Effect.sync(() => subscriber.follow([]))
      )
      yield* call.notify(Methods.Acknowledged, { notifications }, meta)
      yield* Deferred.succeed(acknowledged, undefined)
      for (const part of parts) yield* Effect.forkScoped(part.run(meta))
      yield* call.connection.draining
      for (const { drain } of parts) if (drain) yield* drain
      return { _meta: meta }
    }, Effect.scoped)
  )

  return {
    onState,
    onRefresh: (connection) => sessionOf(connection).subscriber.refresh(),
    subscribe,
    unsubscribe,
    listen
  }
}
