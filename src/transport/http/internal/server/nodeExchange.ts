/**
 * A request to Node's HTTP server as an exchange, fed straight from Node's callbacks.
 *
 * Serving a body and writing its answer each wait for `setImmediate`. A busy server then reads all the requests that
 * have come, serves them all and writes all the answers, and each step finds its code in the processor's caches.
 * Bun gets neither wait, as it drops a connection whose next request, or end, comes before the answer.
 */
import type { IncomingMessage, ServerResponse } from "node:http"
import * as SpareBuffer from "../../../internal/spareBuffer.ts"
import { isBun } from "../runtime.ts"
import type { Exchange, Headers, Sink } from "./exchange.ts"
import { noParams, type Params } from "./paths.ts"

/** What an exchange needs to know of the server that it came through. */
export interface NodeHost {
  /** How many milliseconds a peer may leave a response unread. */
  readonly patience: number
  /** Once this is true, each response closes its connection, which a proxy would otherwise go on using. */
  readonly isDraining: () => boolean
  /**
   * Puts a write off until the next turn. Only our own server has this. An app's might hold a chunk after its response
   * has closed, or close a connection before a deferred write.
   */
  readonly defer?: ((write: () => void) => void) | undefined
}

/** `Server.close` cuts off a response that has ended but is still being sent, so one this long ends afterwards. */
const longResponse = 65_536

export class NodeExchange implements Exchange {
  readonly method: string
  target: string
  headers: Headers
  params: Params = noParams
  remoteAddress: string | undefined
  private readonly request: IncomingMessage
  private readonly response: ServerResponse
  private readonly host: NodeHost

  constructor(request: IncomingMessage, response: ServerResponse, host: NodeHost) {
    this.host = host
    this.request = request
    this.response = response
    this.method = request.method!
    this.target = request.url!
    // Only `set-cookie` is ever a list.
    this.headers = request.headers as Headers
    this.remoteAddress = request.socket.remoteAddress
  }

  isDraining(): boolean {
    return this.host.isDraining()
  }

  setHeader(name: string, value: string): void {
    if (!this.response.headersSent) this.response.setHeader(name, value)
  }

  read(onChunk: (chunk: Uint8Array) => void, onEnd: () => void): void {
    // Bun 1.3 destroys a request once its body is read, and then never says that the peer has gone.
    if (isBun) Object.assign(Reflect.get(this.request, "_readableState"), { autoDestroy: false })
    this.request.on("data", onChunk).on("end", isBun ? onEnd : () => setImmediate(onEnd))
  }

  respond(status: number, content?: { readonly type: string; readonly text: string }): void {
    const { host, response } = this
    if (host.isDraining()) this.setHeader("connection", "close")
    if (content === undefined) {
      response.statusCode = status
      return void response.end()
    }
    const { text, type } = content
    const isWorthSpare = host.defer && text.length >= SpareBuffer.largeText && !this.request.socket.destroyed
    const spare = isWorthSpare ? SpareBuffer.take(text) : undefined
    const length = spare ? spare.write(text) : Buffer.byteLength(text)
    const body = spare?.subarray(0, length) ?? text
    if (spare) response.once("close", () => SpareBuffer.giveBack(spare))
    response.writeHead(status, ["content-type", type, "content-length", String(length)])
    const send = (): unknown =>
      length < longResponse
        ? // ASCII is the same in Latin-1, in which Node can join it to the headers without encoding anything.
          response.end(body, length === text.length ? "latin1" : "utf8")
        : response.setTimeout(host.patience).write(body, () => response.end())
    if (host.defer && !host.isDraining()) host.defer(send)
    else send()
  }

  stream(onDrain: () => void): Sink {
    const { host, response } = this
    if (host.isDraining()) this.setHeader("connection", "close")
    response.writeHead(200).flushHeaders()
    response.on("drain", () => response.setTimeout(0)).on("drain", onDrain)
    return {
      write: (text) => {
        const isKeepingUp = response.write(text)
        // Node destroys a socket that times out, and counts every byte that the peer takes as activity.
        if (!isKeepingUp) response.setTimeout(host.patience)
        return isKeepingUp
      },
      end: () => {
        if (response.writableNeedDrain) response.once("drain", () => response.end())
        else response.end()
      }
    }
  }

  onGone(listener: () => void): void {
    // A pipelined response hears nothing of its socket until its turn comes.
    const { socket } = this.request
    if (socket.destroyed) return listener()
    socket.on("close", listener)
    this.response.on("finish", () => socket.off("close", listener))
  }
}
