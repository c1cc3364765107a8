/**
 * The WebSocket server. Host, Origin and the token are checked at the upgrade, by the same guard as HTTP's, and a
 * socket is closed when its token expires or is withdrawn.
 */
import { type IncomingMessage, STATUS_CODES } from "node:http"
import type { Socket as NetSocket } from "node:net"
import * as Effect from "effect/Effect"
import { type WebSocket, WebSocketServer } from "ws"
import { serveDocument } from "../../http/internal/server/endpoint.ts"
import {
  type Exchange,
  type Headers,
  reject,
  type Rejection,
  type RequestHead,
  shuttingDown,
  unavailable
} from "../../http/internal/server/exchange.ts"
import { defaultMaxConnections, type Serve } from "../../http/internal/server/nodeServer.ts"
import { matcher, pathOf } from "../../http/internal/server/paths.ts"
import {
  type AuthOptions,
  type CommonOptions,
  type ListenOptions,
  pathsOf
} from "../../http/internal/server/serverOptions.ts"
import * as ServerContext from "../../http/internal/server/serverContext.ts"
import { Shares } from "../../http/internal/server/shares.ts"
import type { Verified } from "../../http/Verifier.ts"
import * as SocketLink from "./socketLink.ts"

const goingAway = 1001
const policyViolation = 1008
const tryAgainLater = 1013

const refuseUpgrade = (socket: NetSocket, { headers, message, status }: Rejection): void => {
  const body = `${message}\n`
  const all = {
    ...headers,
    connection: "close",
    "content-type": "text/plain",
    "content-length": Buffer.byteLength(body)
  }
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`)
  socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join("")}\r\n${body}`)
  socket.destroySoon()
}

export const serve = (options: ListenOptions & CommonOptions & AuthOptions<unknown, unknown>): Serve =>
  Effect.fnUntraced(function* (accept, isBoundToLoopback) {
    const server = yield* ServerContext.make(accept, options, isBoundToLoopback)
    const { guard, maxFrameBytes } = server
    const { callerShare, maxConnections = defaultMaxConnections } = options
    const { path } = pathsOf(options)
    const match = matcher(path)
    const upgrader = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      autoPong: false,
      maxPayload: maxFrameBytes,
      handleProtocols: (offered) => offered.has(SocketLink.subprotocol) && SocketLink.subprotocol
    })
    const open = new Shares<SocketLink.Attached>("sockets (maxConnections)", maxConnections, callerShare)
    let isClosing = false

    /** Meanwhile new requests are refused, and cancellations are heard. */
    const finish = (attached: SocketLink.Attached, code: number, reason: string): Effect.Effect<void> =>
      Effect.map(attached.receiver.drain(server.grace), () => attached.close(code, reason))

    const onOpen = (socket: WebSocket, head: RequestHead, identity: Verified | undefined): void => {
      const context = guard.contextOf(head)
      const attached = SocketLink.attach(accept, socket, { side: "server", identity, context, maxFrameBytes })
      open.add(attached, identity?.subject)
      const stopBeats = server.beats.add(attached.beat)
      const stopTimer = server.onLapse(head, identity, ({ status }) => {
        attached.deafen()
        return status === 503
          ? finish(attached, tryAgainLater, "The caller cannot be verified just now")
          : finish(attached, policyViolation, "The credentials have expired or were withdrawn")
      })
      socket.on("close", () => {
        open.delete(attached)
        stopBeats()
        stopTimer()
      })
    }

    const admit = Effect.fnUntraced(function* (head: RequestHead) {
      const barred = guard.screen(head.headers) ?? server.misconfiguration()
      if (barred) return yield* Effect.fail(barred)
      const caller = guard.authenticate && (yield* guard.authenticate(head))
      const refusal = open.refusalFor(caller?.subject)
      if (refusal) return yield* Effect.fail(unavailable(refusal))
      return isClosing ? yield* Effect.fail(shuttingDown) : caller
    })

    const onUpgrade = (request: IncomingMessage, socket: NetSocket, firstBytes: Buffer): void => {
      const target = request.url!
      const { remoteAddress } = socket
      const params = match(pathOf(target))
      if (params === undefined) return refuseUpgrade(socket, { status: 404, message: `MCP is at ${path}` })
      const head: RequestHead = { method: "GET", target, headers: request.headers as Headers, remoteAddress, params }
      const admitting = server.fork(
        Effect.match(admit(head), {
          onFailure: (rejection) => refuseUpgrade(socket, rejection),
          onSuccess: (caller) =>
            upgrader.handleUpgrade(request, socket, firstBytes, (opened) => onOpen(opened, head, caller))
        })
      )
      socket.once("close", () => admitting.interruptUnsafe())
    }

    const onRequest = (exchange: Exchange): void =>
      match(pathOf(exchange.target))
        ? reject(exchange, { status: 426, message: "Connect with a WebSocket", headers: { upgrade: "websocket" } })
        : serveDocument(server.verifier?.documents, exchange, path)

    yield* Effect.addFinalizer(() => {
      isClosing = true
      const goAway = (attached: SocketLink.Attached): Effect.Effect<void> =>
        finish(attached, goingAway, shuttingDown.message)
      return Effect.forEach(open.all(), goAway, { concurrency: "unbounded", discard: true })
    })
    return { onRequest, onUpgrade }
  })
