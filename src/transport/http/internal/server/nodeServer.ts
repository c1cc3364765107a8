/**
 * A port on Node's HTTP server.
 * Node's module is asked for at run time, so that this package's HTTP entry also loads where there is no Node.
 */
import type { IncomingMessage, Server } from "node:http"
import type { AddressInfo, Socket } from "node:net"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { isLoopback } from "../../../../internal/loopback.ts"
import type { Accept, ServerTransport } from "../../../../core/Transport.ts"
import { TransportError } from "../../../../protocol/Errors.ts"
import { isBun } from "../runtime.ts"
import { Connections } from "./connections.ts"
import type { Exchange } from "./exchange.ts"
import { NodeExchange, type NodeHost } from "./nodeExchange.ts"
import {
  type AuthOptions,
  type EndpointOptions,
  longestTimer,
  pathsOf,
  type PortOptions,
  timesOf
} from "./serverOptions.ts"
import { serverTransport, transportLayer } from "./serverContext.ts"

/** Where a server is listening. */
export class Address extends Context.Service<
  Address,
  {
    /** The URL of the MCP endpoint, with the port that was bound. */
    readonly url: string
    readonly port: number
  }
>()("mcp-effect/Address") {}

export const defaultMaxConnections = 10_000

/** What serves a port. */
export interface Handlers {
  readonly onRequest: (exchange: Exchange) => void
  readonly onUpgrade?: ((request: IncomingMessage, socket: Socket, head: Buffer) => void) | undefined
}

/** Starts serving. Closing the scope must let running calls finish. */
export type Serve = (accept: Accept, isBoundToLoopback: boolean) => Effect.Effect<Handlers, never, Scope.Scope>

const bind = (server: Server, host: string, port: number): Effect.Effect<AddressInfo, TransportError> =>
  Effect.callback((resume) => {
    const onError = (cause: NodeJS.ErrnoException): void => {
      const why = cause.code === "EADDRINUSE" ? "the port is in use" : cause.message
      const error = TransportError.of("Unreachable", `Cannot listen on ${host}:${port}: ${why}`)
      // Where in this library it was noticed is of no use to whoever reads the log.
      error.stack = `${error.name}: ${error.message}`
      resume(Effect.fail(error))
    }
    server.on("error", onError)
    try {
      server.listen({ host, port, backlog: 4096 }, () => resume(Effect.succeed(server.address() as AddressInfo)))
    } catch (cause) {
      onError(cause as Error)
    }
  })

/** Gathers the writes of one turn. Node ends a socket whose peer has finished sending, so they go out before that. */
const deferring = (server: Server): ((write: () => void) => void) => {
  const writes: Array<() => void> = []
  const flush = (): void => writes.splice(0).forEach((write) => write())
  server.on("connection", (socket) => socket.prependListener("end", flush))
  return (write) => void (writes.push(write) === 1 && setImmediate(flush))
}

/** Binds the port when the Layer is built. Requests wait until a server listens on the transport. */
export const layer = <E, R>(
  scheme: "http" | "ws",
  options: PortOptions & EndpointOptions & AuthOptions<E, R>,
  serve: Serve
): Layer.Layer<ServerTransport | Address, TransportError | E, R> =>
  transportLayer(
    options,
    Effect.gen(function* () {
      const { host = "127.0.0.1", maxConnections = defaultMaxConnections } = options
      const { grace, patience } = timesOf(options)
      // Longer than the minute for which load balancers reuse an idle connection, which would race with its closing.
      const keepAliveTimeout = Math.ceil(Duration.toMillis(options.keepAliveTimeout ?? "65 seconds"))
      const server = process.getBuiltinModule("node:http").createServer()
      // Node adds a second to it, and takes 0 for no limit.
      server.keepAliveTimeout = keepAliveTimeout < longestTimer / 2 ? Math.max(keepAliveTimeout, 1) : 0
      server.maxConnections = maxConnections
      const connections = Connections.of(server)
      const defer = isBun ? undefined : deferring(server)
      const nodeHost: NodeHost = { patience, isDraining: () => connections.isDraining, defer }
      const early: Array<(handlers: Handlers) => void> = []
      let handlers: Handlers | undefined
      let isServing = false

      server.on("request", (request, response) => {
        const exchange = new NodeExchange(request, response, nodeHost)
        if (handlers) handlers.onRequest(exchange)
        else early.push(({ onRequest }) => onRequest(exchange))
      })
      if (scheme === "ws") {
        server.on("upgrade", (request, socket: Socket, head) => {
          connections.retire(socket)
          socket.on("error", () => socket.destroy())
          if (handlers) handlers.onUpgrade?.(request, socket, head)
          else early.push(({ onUpgrade }) => onUpgrade?.(request, socket, head))
        })
      }
      yield* Effect.addFinalizer(() => connections.closeAll(grace))

      const { address, port } = yield* bind(server, host.replace(/^\[(.*)\]$/, "$1"), options.port)
      const bound = address.includes(":") ? `[${address}]` : address

      const listen = Effect.fnUntraced(function* (accept: Accept) {
        if (isServing) return yield* TransportError.of("Unreachable", `Another server already listens on port ${port}`)
        isServing = true
        yield* Effect.addFinalizer(() => connections.closeAll(grace))
        handlers = yield* serve(accept, isLoopback(bound))
        yield* Effect.addFinalizer(() => connections.drain())
        for (const serveEarly of early.splice(0)) serveEarly(handlers)
      })

      const url = `${scheme}://${bound}:${port}${pathsOf(options).path}`
      return Context.add(yield* serverTransport(options, listen), Address, { url, port })
    })
  )
