/**
 * Keeps the client connected. It opens a link and negotiates; it does so again when a session expires or, if the
 * transport has a schedule for it, when the link drops. Calls that arrive meanwhile share the one attempt.
 */
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import type { Connection } from "../core/Connection.ts"
import { ClientTransport, type Link } from "../core/Transport.ts"
import { type RequestError, TransportError } from "../protocol/Errors.ts"
import { type Agreed, negotiate, type Offer } from "./Negotiation.ts"

export interface Connector {
  /** The latest agreement, even if its connection has since ended. */
  readonly last: () => Agreed
  /** A connection that is open, after waiting at most this long for one. */
  readonly live: (timeout: Duration.Input) => Effect.Effect<Agreed, RequestError>
  /** Whether the connection has ended and no other will follow. */
  readonly isOver: () => boolean
  /** Waits until that is so, and says why. */
  readonly ended: Effect.Effect<TransportError>
}

const within =
  (duration: Duration.Input) =>
  <A, E, R>(connecting: Effect.Effect<A, E, R>) =>
    Effect.timeoutOrElse(connecting, {
      duration,
      orElse: () =>
        Effect.fail(
          TransportError.of(
            "Unreachable",
            `Not connected within ${Duration.format(Duration.fromInputUnsafe(duration))}`
          )
        )
    })

export const make: (
  open: (link: Link) => Connection,
  offer: Offer,
  connectTimeout: Duration.Input
) => Effect.Effect<Connector, RequestError, ClientTransport | Scope.Scope> = Effect.fnUntraced(
  function* (open, offer, connectTimeout) {
    const { connect, reconnect } = yield* ClientTransport
    const [clientScope, context] = [yield* Effect.scope, yield* Effect.context()]
    const background = <A, E>(effect: Effect.Effect<A, E>): Fiber.Fiber<A, E> =>
      Fiber.runIn(Effect.runForkWith(context)(effect), clientScope)
    const links = yield* Scope.fork(clientScope)
    const handshakeOnly = { ...offer, revisions: offer.revisions.filter(({ stateless }) => !stateless) }
    let isClosing = false

    const attempt = Effect.fnUntraced(function* (terms: Offer) {
      const scope = yield* Scope.fork(links)
      const opening = Effect.gen(function* () {
        let opened: Connection | undefined
        yield* Scope.provide(
          connect((link) => (opened = open(link))),
          scope
        )
        const connection =
          opened ?? (yield* Effect.die("A client's transport must accept its link before `connect` returns"))
        yield* Scope.addFinalizer(
          scope,
          Effect.sync(() => connection.close())
        )
        const agreed = yield* negotiate(connection, terms)
        connection.onEnd(() => {
          if (!isClosing) background(Effect.andThen(connection.settled, Scope.close(scope, Exit.void)))
        })
        return agreed
      })
      return yield* Effect.onError(within(connectTimeout)(opening), () => Scope.close(scope, Exit.void))
    })

    // Some older servers exit when they are probed, and are started again without it.
    const firstContact = Effect.catchReason(attempt(offer), "TransportError", "Closed", (_reason, error) =>
      handshakeOnly.revisions.length > 0 && handshakeOnly.revisions.length < offer.revisions.length
        ? attempt(handshakeOnly)
        : Effect.fail(error)
    )

    let agreed: Agreed = yield* firstContact
    let reconnecting: Fiber.Fiber<Agreed, RequestError> | undefined

    const isOver = (): boolean => {
      const { ended } = agreed.connection
      return isClosing || (ended !== undefined && reconnect === undefined && ended.reason._tag !== "SessionExpired")
    }

    const over = yield* Deferred.make<TransportError>()
    const adopt = (next: Agreed): Agreed => {
      agreed = next
      next.connection.onEnd((error) =>
        isOver() ? Deferred.doneUnsafe(over, Effect.succeed(error)) : reconnect && connectAgain()
      )
      return next
    }

    const connectAgain = (): Fiber.Fiber<Agreed, RequestError> => {
      const once = agreed.revision.stateless ? firstContact : attempt(handshakeOnly)
      const again = Effect.map(reconnect ? Effect.retry(once, reconnect) : once, adopt)
      // It starts after a yield, so that it is on record before the new connection can end and ask for another.
      return (reconnecting = background(Effect.andThen(Effect.yieldNow, again)))
    }

    adopt(agreed)
    yield* Effect.addFinalizer(() => Effect.sync(() => (isClosing = true)))

    return {
      isOver,
      ended: Deferred.await(over),
      last: () => agreed,
      live: (timeout) => {
        const { ended } = agreed.connection
        if (ended === undefined) return Effect.succeed(agreed)
        if (isOver()) return Effect.fail(ended)
        const shared = reconnecting && reconnecting.pollUnsafe() === undefined ? reconnecting : connectAgain()
        return within(timeout)(
          Effect.flatMap(Fiber.await(shared), (exit) => (Exit.hasInterrupts(exit) ? Effect.fail(ended) : exit))
        )
      }
    }
  }
)
