/**
 * Decides which upstream connection carries a call.
 *
 * A stateless upstream learns each caller's capabilities from the request, so the primary connection serves everyone.
 * A handshake-era upstream keeps state for each session, so each caller gets a connection of its own, for all its
 * calls. A caller is a link or a session, or else a verified subject. Anonymous callers that declare the same
 * capabilities cannot be told apart, and are one caller.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { type Caller, Extension, type Hooks, ProtocolError, Revision, Transport, type Wire } from "../../index.ts"
import { Tasks } from "../../tasks/index.ts"
import { type ActiveCall, type Listener, Presence, takesForms } from "./activeCall.ts"
import * as SessionState from "./sessionState.ts"
import { Turns } from "./turns.ts"
import { type Settings as UpstreamSettings, Upstream } from "./upstream.ts"

export interface Settings extends UpstreamSettings {
  readonly capabilities: Wire.ClientCapabilities | undefined
  readonly maxConnections: number
  readonly idleTimeout: Duration.Input | undefined
}

/** What is done on a caller's connection. A call waits for `turn` before it is sent. A stateless upstream has no `state`. */
type Work<A, E, R> = (
  upstream: Upstream,
  turn: Effect.Effect<void>,
  state: SessionState.SessionState | undefined
) => Effect.Effect<A, E, R>

export interface UpstreamPool {
  /** The connection that is always open, and whose lists a caller sees until it has its own. */
  readonly primary: Upstream
  /** Whether the upstream was stateless when it last answered. */
  readonly isStateless: () => boolean
  /** Learns whether this call's link makes it a caller of its own, which the link alone does not tell. */
  readonly meet: (call: Hooks.Control) => void
  /** The connection whose lists a caller sees. */
  readonly of: (caller: Caller) => Upstream
  /** Runs the work on the caller's connection, which stays open meanwhile. */
  readonly use: <A, E, R>(
    call: Hooks.Control,
    listener: Listener,
    work: Work<A, E, R>
  ) => Effect.Effect<A, E | ProtocolError, R>
}

interface Lease {
  readonly upstream: Upstream
  readonly subject: string | undefined
  readonly turns: Turns<ActiveCall> | undefined
  /** Counts calls, not time. */
  lastUse: number
}

/** Some servers list a tool only to a client that could answer its questions, or show its views. */
const everything = {
  elicitation: { form: {}, url: {} },
  roots: {},
  sampling: { tools: {} },
  extensions: { [Extension.appsClient.id]: Extension.appsClient.settings }
}

/** Equal for two clients that can be asked the same things. */
const profileOf = (capabilities: Wire.ClientCapabilities): string => {
  const { elicitation, roots, sampling } = capabilities
  return [takesForms(capabilities), elicitation?.url, roots, sampling, sampling?.tools].map(Boolean).join()
}

/** A handshake-era server has no use for the tasks extension. */
const extensionsOf = ({ extensions = {} }: Wire.ClientCapabilities): string =>
  Object.keys(extensions)
    .filter((id) => id !== Tasks.extensionId)
    .sort()
    .join()

/** An HTTP request outside a session has a link that ends with it. */
export const hasLastingLink = ({ connection, inExchange, revision }: Hooks.Control): boolean =>
  !inExchange || (!revision.stateless && connection.state !== undefined)

const keyWithoutLink = ({ capabilities, identity }: Extension.Subscriber): string =>
  identity ? `subject ${identity.subject}` : `anonymous ${profileOf(capabilities)}`

export const make: (settings: Settings) => Effect.Effect<UpstreamPool, never, Transport.ClientTransport | Scope.Scope> =
  Effect.fnUntraced(function* ({ capabilities = everything, idleTimeout, maxConnections, onStatus, ...shared }) {
    // A transport that reconnects by itself would keep calls waiting for as long as the upstream is down.
    const { connect } = yield* Transport.ClientTransport
    const fork = yield* Effect.provideService(
      FiberSet.makeRuntime<Transport.ClientTransport>(),
      Transport.ClientTransport,
      { connect }
    )
    const stateOf = SessionState.make()
    const leases = new Map<unknown, Lease>()
    const lastingLinks = new WeakSet<Caller["link"]>()
    const meet: UpstreamPool["meet"] = (call) => void (hasLastingLink(call) && lastingLinks.add(call.connection.link))
    const keyOf = (who: Extension.Subscriber): unknown => (lastingLinks.has(who.link) ? who.link : keyWithoutLink(who))
    let isStateless = false
    let isPrimaryLeased = false
    let uses = 0

    const mirror: Settings["mirror"] = (upstream, client) => {
      isStateless = Revision.find(client.server.revision)!.stateless
      return shared.mirror(upstream, client)
    }
    const primary = new Upstream({ ...shared, mirror, onStatus }, fork)
    primary.open(capabilities)

    const end = (key: unknown): void => {
      const upstream = leases.get(key)?.upstream
      if (upstream === undefined) return
      leases.delete(key)
      upstream.session = undefined
      if (upstream !== primary) upstream.close()
    }
    const isVacant = ({ upstream }: Lease): boolean => upstream.calls.size === 0 && upstream !== primary

    /** Many HTTP clients never end their session, and must not keep newcomers out. Whoever holds the most gives way. */
    const evict = (): void => {
      const heldBy = ({ subject }: Lease): number => [...leases.values()].filter((it) => it.subject === subject).length
      const [idlest] = [...leases]
        .filter(([, lease]) => isVacant(lease))
        .sort(([, a], [, b]) => heldBy(b) - heldBy(a) || a.lastUse - b.lastUse)
      if (idlest === undefined) return
      end(idlest[0])
      fork(Effect.logWarning(`Closed an idle session of ${shared.name}, as maxConnections is ${maxConnections}`))
    }

    const takeLease = (call: Hooks.Control, key: unknown): Lease | undefined => {
      if (leases.size >= maxConnections) evict()
      if (leases.size >= maxConnections) return undefined
      const { caller, connection, revision } = call
      const isLink = key === caller.link
      // Whoever started this process is as a rule its only caller, and many servers cannot run twice at once.
      const takesPrimary = connection.link.local === true && !isPrimaryLeased
      isPrimaryLeased ||= takesPrimary
      const upstream = takesPrimary ? primary : new Upstream(shared, fork)
      const turns = isLink || caller.identity ? undefined : new Turns<ActiveCall>()
      upstream.isOwn = (other) => keyOf(other) === key
      const lease = { upstream, turns, subject: caller.identity?.subject, lastUse: uses }
      leases.set(key, lease)
      upstream.session = isLink && !revision.stateless ? connection : undefined
      // A subject may call from several programs, each with capabilities of its own.
      const wanted = isLink || !caller.identity ? caller.capabilities : { ...caller.capabilities, ...everything }
      const isOpen =
        takesPrimary &&
        profileOf(wanted) === profileOf(capabilities) &&
        extensionsOf(wanted) === extensionsOf(capabilities) &&
        !primary.lacksRoots
      if (!isOpen) upstream.open(wanted)
      if (isLink) connection.onEnd(() => end(key))
      return lease
    }

    const use = <A, E, R>(call: Hooks.Control, listener: Listener, work: Work<A, E, R>) =>
      Effect.suspend((): Effect.Effect<A, E | ProtocolError, R> => {
        const { caller } = call
        meet(call)
        const key = hasLastingLink(call) ? caller.link : keyWithoutLink(caller)
        const lease = isStateless ? undefined : (leases.get(key) ?? takeLease(call, key))
        const upstream = isStateless ? primary : lease?.upstream
        if (upstream === undefined) {
          const message = `All ${maxConnections} connections to ${shared.name} are in use`
          return Effect.fail(ProtocolError.of("Unavailable", message))
        }
        // Where no session makes anonymous callers one, they do not hear each other's log messages.
        const isApart = isStateless && key !== caller.link && !caller.identity
        const active: ActiveCall = {
          ask: listener.ask,
          log: listener.log,
          target: listener.target,
          presence: listener.presence ?? new Presence(),
          caller: isApart ? call : key,
          capabilities: caller.capabilities,
          turns: listener.ask && lease?.turns,
          asked: 0
        }
        const enter = Effect.sync(() => upstream.calls.add(active))
        const leave = Effect.sync(() => {
          upstream.calls.delete(active)
          active.turns?.end(active, "Ended")
          // A question that waits for this call must look for another.
          active.presence.latch.openUnsafe()
          if (lease) lease.lastUse = ++uses
        })
        const turn = active.turns?.take(active, active.target) ?? Effect.void
        return Effect.ensuring(Effect.andThen(enter, work(upstream, turn, lease && stateOf(key))), leave)
      })

    let usesAtLastCheck = 0
    const expire = Effect.sync(() => {
      for (const [key, lease] of leases) if (lease.lastUse <= usesAtLastCheck && isVacant(lease)) end(key)
      usesAtLastCheck = uses
    })
    if (idleTimeout !== undefined) fork(Effect.forever(Effect.delay(expire, idleTimeout)))

    const of: UpstreamPool["of"] = (caller) => leases.get(keyOf(caller))?.upstream ?? primary
    return { primary, isStateless: () => isStateless, meet, of, use }
  })
