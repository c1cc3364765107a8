/**
 * One HTTP request and its response: all that the endpoints know of the server that they run in.
 */
import type * as Context from "effect/Context"
import { notRunHeader } from "../notRun.ts"
import type { Params } from "./paths.ts"

/** Headers by their lower-case names. */
export type Headers = Readonly<Record<string, string | undefined>>

/** The body of a response that is sent piece by piece. */
export interface Sink {
  /** False when the peer is behind. */
  readonly write: (text: string) => boolean
  readonly end: () => void
}

/** All of a request but its body. */
export interface RequestHead {
  readonly method: string
  /** The path and the query. */
  readonly target: string
  readonly headers: Headers
  readonly remoteAddress: string | undefined
  /** It is set by whatever routes the request. */
  params: Params
  /** What an app's router and middleware have provided for this request. */
  readonly services?: Context.Context<never> | undefined
}

/** After the peer has gone, every method here does nothing. A peer that stops reading is cut off, and counts as gone. */
export interface Exchange extends RequestHead {
  /** Whether the server that it came through is known to have stopped listening. */
  readonly isDraining?: (() => boolean) | undefined
  /** Adds a header to whatever response follows. */
  setHeader(name: string, value: string): void
  read(onChunk: (chunk: Uint8Array) => void, onEnd: () => void): void
  respond(status: number, content?: { readonly type: string; readonly text: string }): void
  /** Sends status 200 and the headers at once. `onDrain` is called when the peer has caught up. */
  stream(onDrain: () => void): Sink
  /** Calls the listener if the peer goes, or has gone, before the response is complete. */
  onGone(listener: () => void): void
}

/** A request that is turned away before the engine sees it. */
export interface Rejection {
  readonly status: number
  readonly message: string
  readonly headers?: Readonly<Record<string, string>> | undefined
}

export const unavailable = (message: string): Rejection => ({
  status: 503,
  message,
  headers: { "retry-after": "1", [notRunHeader]: "true" }
})

export const shuttingDown: Rejection = {
  status: 503,
  message: "The server is shutting down",
  // Another replica can take the request at once, if the client or proxy leaves this connection.
  headers: { "retry-after": "0", [notRunHeader]: "true", connection: "close" }
}

export const notAllowed = (allow: string, message: string): Rejection => ({ status: 405, message, headers: { allow } })

export const setHeaders = (exchange: Exchange, headers: Rejection["headers"]): void => {
  for (const [name, value] of Object.entries(headers ?? {})) exchange.setHeader(name, value)
}

export const reject = (exchange: Exchange, { headers, message, status }: Rejection): void => {
  setHeaders(exchange, { ...headers, "x-content-type-options": "nosniff" })
  exchange.respond(status, { type: "text/plain; charset=utf-8", text: `${message}\n` })
}

/** The reference `#` is the client's own URL, whatever a proxy has made of its path and query. */
const askAgain: Rejection = { ...shuttingDown, status: 307, headers: { ...shuttingDown.headers, location: "#" } }

/**
 * Turns away a request that is too late. Few clients repeat a POST after a 503 and most after a 307, which can only lead
 * to another replica once this one has stopped listening. A page that handles redirects itself cannot read one.
 */
export const rejectLate = (exchange: Exchange): void =>
  reject(exchange, exchange.isDraining?.() && exchange.headers.origin === undefined ? askAgain : shuttingDown)

export const acceptsJson = ({ accept }: Headers): boolean => !accept || /application\/(json|\*)|\*\/\*/i.test(accept)

export const acceptsEvents = ({ accept }: Headers): boolean => !accept || /text\/(event-stream|\*)|\*\/\*/i.test(accept)

export const needsEvents: Rejection = { status: 406, message: "The Accept header must include text/event-stream" }
