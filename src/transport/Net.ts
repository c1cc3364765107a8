/**
 * Unix sockets and TCP, with one frame on each line. Nothing here says who the peer is, so a TCP server listens on
 * loopback unless it is told otherwise.
 */
import type { AddressInfo, Socket } from "node:net"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import type * as Schedule from "effect/Schedule"
import * as Transport from "../core/Transport.ts"
import { TransportError } from "../protocol/Errors.ts"
import { fromDuplex } from "./Adapters.ts"
import type { FrameLimit } from "./internal/pipe.ts"
import * as VerifierUse from "./internal/verifierUse.ts"

/** A Unix socket's path, or a TCP port. The default host is 127.0.0.1. */
export type Address = { readonly path: string } | { readonly port: number; readonly host?: string | undefined }

/** Where the server listens. With port 0, it holds the port that was chosen. */
export class Bound extends Context.Service<Bound, Address>()("mcp-effect/Net/Bound") {}

/** Not an import, so that a bundle for the browser does not have to resolve it. */
const net = Effect.sync(() => process.getBuiltinModule("node:net"))

const endpointOf = (address: Address): { readonly path: string } | { readonly port: number; readonly host: string } =>
  "path" in address ? { path: address.path } : { port: address.port, host: address.host ?? "127.0.0.1" }

const unreachable = (cause: Error): Effect.Effect<never, TransportError> =>
  Effect.fail(TransportError.of("Unreachable", cause.message, { cause }))

/** A web page can POST to any local port. Its headers would draw errors, and then its body would be served. */
const isHttp = (line: string): boolean => /^(GET|POST|HEAD|OPTIONS) \//.test(line)

/** How long running calls and tasks get to finish in a shutdown. */
const grace = "5 seconds"

/** How a server on a socket behaves. */
export type Options = Address &
  FrameLimit & {
    /** The default is 1,024. */
    readonly maxConnections?: number | undefined
    /** This transport cannot verify callers. Beside a Verifier, `"none"` says that it is open on purpose. */
    readonly auth?: "none" | undefined
  }

/** The Verifier's key is spelled out, so that the root entry need not load the HTTP one. */
const refuseVerifier = Effect.contextWith((context: Context.Context<never>) =>
  context.mapUnsafe.has("mcp-effect/Verifier")
    ? Effect.die(
        new TypeError(
          'Net.layer carries no credentials, so the Verifier that is provided cannot guard it. Use Http or WebSocket, or pass `auth: "none"` if it is meant to be open.'
        )
      )
    : Effect.void
)

/**
 * Serves each connection as a session of its own.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Net, Server } from "mcp-effect"
 *
 * export const Weather = Layer.provide(Server.layer({ name: "weather", version: "1.0.0" }), Net.layer({ port: 7000 }))
 * ```
 */
export const layer = (options: Options): Layer.Layer<Transport.ServerTransport | Bound, TransportError> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const isOpen = options.auth === "none"
      if (!isOpen) yield* refuseVerifier
      const serving = yield* Deferred.make<(socket: Socket) => unknown>()
      const server = (yield* net).createServer({ allowHalfOpen: true, noDelay: true, keepAlive: true }, (socket) => {
        socket.on("error", () => socket.destroy())
        Effect.runFork(Effect.map(Deferred.await(serving), (serve) => serve(socket)))
      })
      server.maxConnections = options.maxConnections ?? 1024
      const stopListeningOnClose = Effect.addFinalizer(() => Effect.sync(() => server.close()))
      yield* stopListeningOnClose
      yield* Effect.callback<void, TransportError>((resume) => {
        server.on("error", (cause) => resume(unreachable(cause))).listen(endpointOf(options), () => resume(Effect.void))
      })

      const listen = Effect.fnUntraced(function* (accept: Transport.Accept) {
        if (!isOpen) {
          yield* refuseVerifier
          // A Unix socket is guarded by its file's permissions.
          if ("port" in options) yield* VerifierUse.ensureAlike(accept, false)
          yield* VerifierUse.ensureNoneMisplaced
        }
        const fork = yield* FiberSet.makeRuntime()
        const serve = Effect.fnUntraced(function* (socket: Socket) {
          let receiver: Transport.Receiver
          yield* fromDuplex(Effect.succeed(socket), {
            maxFrameBytes: options.maxFrameBytes,
            onLine: (line) => !isHttp(line)
          })((link) => (receiver = accept(link)))
          if (socket.closed) return
          const closed = Effect.callback<void>((resume) => void socket.once("close", () => resume(Effect.void)))
          yield* Effect.onInterrupt(closed, () => receiver.drain(grace))
        }, Effect.scoped)
        // No new peer may come while the others finish.
        yield* stopListeningOnClose
        yield* Deferred.succeed(serving, (socket) => fork(serve(socket)))
      })

      const bound =
        "path" in options
          ? endpointOf(options)
          : { ...endpointOf(options), port: (server.address() as AddressInfo).port }
      return Context.add(Context.make(Transport.ServerTransport, { listen, grace }), Bound, bound)
    })
  ).pipe(Transport.passOn)

/**
 * Connects to a server. With `reconnect`, it connects again when the link drops.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Client, Net } from "mcp-effect"
 *
 * export const Weather = Layer.provide(Client.layer(), Net.client({ path: "/run/weather.sock" }))
 * ```
 */
export const client = (
  options: Address & FrameLimit & { readonly reconnect?: Schedule.Schedule<unknown, unknown> | undefined }
): Layer.Layer<Transport.ClientTransport> => {
  const connect = Effect.flatMap(net, ({ createConnection }) =>
    Effect.callback<Socket, TransportError>((resume) => {
      const socket = createConnection({ ...endpointOf(options), noDelay: true, keepAlive: true }, () =>
        resume(Effect.succeed(socket))
      )
      socket.on("error", (cause) => resume(unreachable(cause)))
      return Effect.sync(() => socket.destroy())
    })
  )
  return Transport.client(fromDuplex(Effect.interruptible(connect), { maxFrameBytes: options.maxFrameBytes }), {
    reconnect: options.reconnect
  })
}
