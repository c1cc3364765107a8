/**
 * A server and its clients in one process, for tests. Frames are real text and pass through the real Codec.
 */
import type * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import * as Scope from "effect/Scope"
import { type Accept, ClientTransport, type Frame, type Identity, passOn, ServerTransport } from "../core/Transport.ts"
import { TransportError } from "../protocol/Errors.ts"
import { fromQueues } from "./Adapters.ts"
import type { FrameLimit } from "./internal/pipe.ts"

/** How the server sees its clients. */
export interface Options extends FrameLimit {
  /** Without it they are local, and hold every scope. */
  readonly identity?: Identity | undefined
}

/** Holds the frames that may wait in one direction before a sender does. */
const makeQueue = Queue.bounded<Frame, Cause.Done>(256)

/** Waits for as long as frames are being taken, so that a client's last notifications arrive. */
const whileTaken = (queue: Queue.Dequeue<Frame, Cause.Done>, before = Infinity): Effect.Effect<void> =>
  Effect.flatMap(Queue.size(queue), (size) =>
    size > 0 && size < before ? Effect.flatMap(Effect.yieldNow, () => whileTaken(queue, size)) : Effect.void
  )

const make = Effect.fnUntraced(function* ({ identity, maxFrameBytes }: Options) {
  const listening = yield* Deferred.make<{ readonly accept: Accept; readonly scope: Scope.Scope }>()

  const listen = Effect.fnUntraced(function* (accept: Accept) {
    const isFirst = yield* Deferred.succeed(listening, { accept, scope: yield* Scope.fork(yield* Effect.scope) })
    if (!isFirst)
      return yield* TransportError.of("Unreachable", "Another server already listens on this in-memory pair")
  })

  const connect = Effect.fnUntraced(function* (acceptServer: Accept) {
    const server = yield* Deferred.await(listening)
    if (server.scope.state._tag === "Closed")
      return yield* TransportError.of("Unreachable", "The in-memory server has stopped")
    const up = yield* makeQueue
    const down = yield* makeQueue
    // The server's end of the link lasts as long as both the server and the client.
    const shared = yield* Effect.acquireRelease(Scope.fork(server.scope), (scope) =>
      Effect.andThen(whileTaken(up), Scope.close(scope, Exit.void))
    )
    const serverEnd = fromQueues({
      incoming: up,
      outgoing: down,
      identity,
      local: identity === undefined,
      maxFrameBytes
    })
    yield* Scope.provide(serverEnd(server.accept), shared)
    yield* fromQueues({ incoming: down, outgoing: up, maxFrameBytes })(acceptServer)
  })

  return Context.add(Context.make(ServerTransport, { listen }), ClientTransport, { connect })
})

/**
 * Both ends of a new pair. Provide it to one server and to any number of clients.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Client, Memory, Server } from "mcp-effect"
 *
 * const Connected = Client.layer().pipe(
 *   Layer.provide(Server.layer({ name: "weather", version: "1.0.0" })),
 *   Layer.provide(Memory.layer())
 * )
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<ServerTransport | ClientTransport> =>
  passOn(Layer.effectContext(make(options)))
