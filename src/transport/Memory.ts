/**
 * A server and its clients in one process, for tests. Frames are real text and pass through the real Codec.
 */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import {
  type Accept,
  ClientTransport,
  type Frame,
  type Identity,
  type Receiver,
  ServerTransport
} from "../core/Transport.ts"
import { TransportError } from "../protocol/Errors.ts"

/** How the server sees its clients. */
export interface Options {
  /** Without it they are local, and hold every scope. */
  readonly identity?: Identity | undefined
}

/** The frames that may wait in each direction before a sender does. */
const capacity = 256

const make = Effect.fnUntraced(function* ({ identity }: Options) {
  const listening = yield* Deferred.make<{
    readonly accept: Accept
    readonly links: Set<() => void>
    readonly scope: Scope.Scope
  }>()

  const listen = Effect.fnUntraced(function* (accept: Accept) {
    const [links, scope] = [new Set<() => void>(), yield* Effect.scope]
    yield* Effect.addFinalizer(() => Effect.sync(() => links.forEach((close) => close())))
    const isFirst = yield* Deferred.succeed(listening, { accept, links, scope })
    if (!isFirst)
      return yield* TransportError.of("Unreachable", "Another server already listens on this in-memory pair")
  })

  const connect = Effect.fnUntraced(function* (acceptServer: Accept) {
    const server = yield* Deferred.await(listening)
    if (server.scope.state._tag === "Closed")
      return yield* TransportError.of("Unreachable", "The in-memory server has stopped")
    const [up, down] = [yield* Queue.bounded<Frame>(capacity), yield* Queue.bounded<Frame>(capacity)]
    const sendTo = (queue: Queue.Queue<Frame>) => (frame: Frame) => Effect.asVoid(Queue.offer(queue, frame))
    const ends: ReadonlyArray<readonly [Queue.Queue<Frame>, Receiver]> = [
      [up, server.accept({ send: sendTo(down), identity, local: identity === undefined })],
      [down, acceptServer({ send: sendTo(up) })]
    ]
    const close = (): void => {
      server.links.delete(close)
      for (const [queue, receiver] of ends) {
        receiver.close()
        Queue.shutdownUnsafe(queue)
      }
    }
    server.links.add(close)
    yield* Effect.addFinalizer(() => Effect.sync(close))
    for (const [queue, receiver] of ends) {
      const deliver = Effect.map(Queue.takeAll(queue), (frames) => frames.forEach((frame) => receiver.receive(frame)))
      yield* Effect.forkScoped(Effect.forever(deliver))
    }
  })

  return Context.add(Context.make(ServerTransport, { listen }), ClientTransport, { connect })
})

/** Both ends of a new pair. Provide it to one server and to any number of clients. */
export const layer = (options: Options = {}): Layer.Layer<ServerTransport | ClientTransport> =>
  Layer.effectContext(make(options))
