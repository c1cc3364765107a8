/**
 * The handshake-era sessions of Streamable HTTP. A session belongs to the caller who opened it, expires when it has
 * been idle, never while a call runs or a stream is open, and is one of a limited number, of which
 * each caller has a share.
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { Bus } from "../../../../core/Bus.ts"
import type { SessionState } from "../../../../core/Transport.ts"
import { ProtocolError } from "../../../../protocol/Errors.ts"
import { makeUnlimited, SessionStore, type StoredSession } from "../../SessionStore.ts"
import type { Verified } from "../../Verifier.ts"
import { type Exchange, reject, type Rejection, rejectLate, unavailable } from "./exchange.ts"
import { type SessionContext, LiveSession } from "./liveSession.ts"
import type { EndpointOptions } from "./serverOptions.ts"
import * as SessionSync from "./sessionSync.ts"
import type { ServerContext } from "./serverContext.ts"
import { Shares } from "./shares.ts"

type Work = Effect.Effect<void, ProtocolError>

export interface Sessions {
  /** Gives the new session's id. */
  readonly open: (state: SessionState, caller: Verified | undefined) => Effect.Effect<string, ProtocolError>
  /** Finds the caller's session and uses it. A missing session and a failing store are answered here. */
  readonly use: (
    id: string,
    exchange: Exchange,
    caller: Verified | undefined,
    action: (session: LiveSession) => Work | void
  ) => void
  readonly end: (id: string) => Work
  /** Lets running calls finish, and closes what is open here. The stored sessions stay. */
  readonly shutDown: Effect.Effect<void>
}

/** Counts sessions against the limits in these options. */
export const sharesOf = <A>({ callerShare, sessions }: EndpointOptions): Shares<A> =>
  new Shares("sessions (sessions.max)", (sessions || {}).max ?? 10_000, callerShare)

/** Someone else's session draws the same answer as one that does not exist. */
export const unknownSession: Rejection = {
  status: 404,
  message: "The session is unknown or has ended; initialize again"
}

const isId = (text: string): boolean => /^[\da-f-]{36}$/.test(text)

export const make: (server: ServerContext, options: EndpointOptions) => Effect.Effect<Sessions, never, Scope.Scope> =
  Effect.fnUntraced(function* (server, options) {
    const { idleTimeout = "1 hour", retry = "1 second" } = options.sessions || {}
    const shared = Option.getOrUndefined(yield* Effect.serviceOption(SessionStore))
    const bus = shared && Option.getOrUndefined(yield* Effect.serviceOption(Bus))
    const store = shared ?? (yield* makeUnlimited)
    const idle = Duration.toMillis(idleTimeout)
    const sweepInterval = idle / 4
    // With a store of our own, a session lasts exactly as long as it is live here.
    const ttl = shared ? idle + sweepInterval : Infinity
    const live = new Map<string, LiveSession>()
    const shares = sharesOf<LiveSession>(options)
    let isClosing = false

    const forget = (id: string): void => {
      const session = live.get(id)
      if (session === undefined) return
      session.close()
      live.delete(id)
      shares.delete(session)
      if (!shared) server.fork(Effect.ignore(store.remove(id)))
    }

    /** Of the idle sessions that may go, the oldest of the caller who has the most. */
    const victimFor = (owner: string | undefined): LiveSession | undefined => {
      let victim: LiveSession | undefined
      let most = 0
      for (const session of shares.evictableBy(owner)) {
        if (session.isBusy) continue
        const count = shares.countOf(session.stored.owner)
        if (count < most || (count === most && session.lastUsed >= victim!.lastUsed)) continue
        victim = session
        most = count
      }
      return victim
    }

    const makeRoom = (owner: string | undefined): Work => {
      const refusal = shares.refusalFor(owner)
      if (refusal === undefined) return Effect.void
      const victim = victimFor(owner)
      return victim ? Effect.succeed(forget(victim.id)) : Effect.fail(ProtocolError.of("Unavailable", refusal))
    }

    const adopt = (id: string, stored: StoredSession): LiveSession => {
      let session = live.get(id)
      if (session === undefined) {
        live.set(id, (session = new LiveSession(context, id, stored)))
        shares.add(session, stored.owner)
      }
      session.adopt(stored)
      return session
    }

    /** Renews a session that is in use here, and makes up for any news of it that was lost. */
    const reload = (session: LiveSession): Effect.Effect<void> =>
      Effect.map(store.load(session.id, ttl), (stored) => {
        if (stored === undefined) forget(session.id)
        else if (session.adopt(stored)) session.receiver.refresh()
      }).pipe(Effect.ignore)

    const reloadBusy = Effect.suspend(() =>
      Effect.forEach(
        [...live.values()].filter(({ isBusy }) => isBusy),
        reload,
        { concurrency: 64, discard: true }
      )
    )

    const onNews = ({ frame, news, session: id, stored }: SessionSync.News): void => {
      const session = live.get(id)
      if (session === undefined) return
      if (stored !== undefined) session.adopt(stored)
      else if (news === "ended") forget(id)
      else if (news === "listening") session.notifications.detach()
      else if (news === "appended") session.wakeFollowers()
      else if (frame !== undefined) session.relay(frame)
    }

    const tell = bus && (yield* SessionSync.join(bus, onNews, () => server.fork(reloadBusy)))
    const context: SessionContext = { server, store, ttl, tell, retry: Duration.toMillis(retry), writes: new Set() }

    const sweep = Effect.suspend(() => {
      for (const { id, isBusy, lastUsed } of live.values()) if (!isBusy && server.now() - lastUsed >= idle) forget(id)
      return shared ? reloadBusy : Effect.void
    })
    server.fork(Effect.forever(Effect.delay(sweep, sweepInterval)))

    const open: Sessions["open"] = Effect.fnUntraced(function* (state, caller) {
      const id = crypto.randomUUID()
      const stored = { serial: 1, owner: caller?.subject, state }
      yield* makeRoom(stored.owner)
      adopt(id, stored)
      yield* Effect.onError(store.save(id, stored, ttl), () => Effect.sync(() => forget(id)))
      return id
    })

    const find = Effect.fnUntraced(function* (id: string, caller: Verified | undefined) {
      const stored = isId(id) ? yield* store.load(id, ttl) : undefined
      if (stored === undefined) return forget(id)
      if (stored.owner !== caller?.subject) return undefined
      if (!live.has(id)) yield* makeRoom(stored.owner)
      return adopt(id, stored)
    })

    const use: Sessions["use"] = (id, exchange, caller, action) => {
      const act = (session: LiveSession | void): Work | void => {
        // Shutdown may have begun while the store was asked, and would not wait for a call that starts now.
        if (isClosing) return rejectLate(exchange)
        return session && session.stored.owner === caller?.subject ? action(session) : reject(exchange, unknownSession)
      }
      const work = shared ? Effect.flatMap(find(id, caller), (found) => act(found) ?? Effect.void) : act(live.get(id))
      const refuse = (message: string): Effect.Effect<void> => Effect.sync(() => reject(exchange, unavailable(message)))
      const onDefect = (defect: unknown): Effect.Effect<void> =>
        Effect.andThen(Effect.logError("The session store failed", defect), refuse("The session store failed"))
      if (work)
        server.fork(
          work.pipe(
            Effect.catch(({ message }) => refuse(message)),
            Effect.catchDefect(onDefect)
          )
        )
    }

    const end: Sessions["end"] = Effect.fnUntraced(function* (id) {
      yield* store.remove(id)
      forget(id)
      if (tell) yield* Effect.ignore(tell({ session: id, news: "ended" }))
    })

    const shutDown = Effect.gen(function* () {
      isClosing = true
      yield* Effect.forEach([...live.values()], (session) => session.finish(), {
        concurrency: "unbounded",
        discard: true
      })
      yield* Effect.timeoutOption(Effect.interruptible(Fiber.awaitAll([...context.writes])), "1 second")
      // Those who follow a stream get their turn to send its last event.
      yield* Effect.yieldNow
      for (const session of live.values()) session.close()
    })

    return { open, use, end, shutDown }
  })
