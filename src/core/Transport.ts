/**
 * Transport: links to peers. It owns framing, size limits, backpressure and who the caller is, and knows nothing of
 * what a frame means.
 *
 * A transport hands each `Link` to the engine, gets back a `Receiver`, and feeds it frames. A frame arrives together
 * with its `Reply`, the place where its answers go: a pipe has one such place, HTTP has one for each POST. Nothing
 * is routed by request id alone, so clients cannot get each other's answers.
 */
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { McpHeaders } from "../protocol/McpHeaders.ts"
import type { ProtocolError, TransportError } from "../protocol/Errors.ts"
import type { SessionState } from "../protocol/machine/Lifecycle.ts"
import type { Revision } from "../protocol/Revision.ts"
import type * as Wire from "../protocol/Wire.ts"
import { passedOn, passOn } from "./internal/provided.ts"

export { passOn }

/** One JSON-RPC message or batch, as text without a line break. */
export type Frame = string

/** The default limit on a frame's size: 32 MiB. */
export const maxFrameBytes: number = 32 * 1024 * 1024

/** A caller, as a transport has verified it. */
export interface Identity {
  /** Sessions, tasks and sealed state belong to this. It must be unique across issuers. */
  readonly subject: string
  readonly scopes: ReadonlyArray<string>
  /** Whatever else the verifier learned. */
  readonly claims?: Wire.JsonObject | undefined
}

export type { SessionState }

/** What a link with exchanges needs to know about a frame that it sends. */
export interface Outgoing {
  readonly revision: Revision | undefined
  /** The headers to send with it. */
  readonly headers: Readonly<Record<string, string>>
  /** Whether it opens a session. */
  readonly handshake: boolean
  /** For a request: takes each frame of its exchange, and says whether the call is now settled. */
  readonly receive: ((frame: Frame) => boolean) | undefined
}

/** A way to reach one peer over a stream of frames. */
export interface Link {
  /** Sends a frame. It waits while the peer is slow. */
  readonly send: (frame: Frame) => Effect.Effect<void, TransportError>
  readonly identity?: Identity | undefined
  /** The peer is whoever started this process, and so holds every scope. */
  readonly local?: boolean | undefined
}

/** A link with what a carrier may need whose frames travel in exchanges, as in HTTP. Every `Link` is one. */
export interface ExchangeLink extends Omit<Link, "send"> {
  /** Sends a frame that answers no other. */
  readonly send: (frame: Frame, outgoing: () => Outgoing) => Effect.Effect<void, TransportError>
  /**
   * Each frame that we send opens an exchange. Then `send` lasts until the request is settled, fails if it cannot be,
   * and is interrupted when the call is.
   */
  readonly exchanges?: boolean | undefined
  /** Whether the server has answered the handshake without opening a session, and so keeps no state for this link. */
  readonly isSessionless?: (() => boolean) | undefined
  /** The peer's frames can overtake each other, as its POSTs can, so a cancellation may come before its request. */
  readonly unordered?: boolean | undefined
  /** The revision of a request that has neither a handshake nor `_meta`. Without it such a request is refused. */
  readonly defaultRevision?: Revision | undefined
  /** Keeps the session's state. The request that changed it is answered once this succeeds. */
  readonly save?: ((state: SessionState) => Effect.Effect<void, ProtocolError>) | undefined
  /** Other replicas serve this session too. They get each response or cancellation that matched nothing here. */
  readonly onUnmatched?: ((frame: Frame) => void) | undefined
}

/** Why a frame was answered with an error, for transports that have statuses. */
export interface Refusal {
  readonly error: ProtocolError
  /** Absent when the frame was turned away before its revision was accepted. */
  readonly revision: Revision | undefined
}

/** Where the answers to one frame go. */
export interface Reply {
  /** Sends something ahead of the response, such as progress. It waits while the peer is slow. */
  readonly send: (frame: Frame) => Effect.Effect<void, TransportError>
  /** Called exactly once, last. There is no frame for a notification or a cancelled request. */
  readonly end: (frame: Frame | undefined, refusal?: Refusal) => void
}

/** The reply to a frame that came in an exchange of its own. Every `Reply` is one. */
export interface ExchangeReply extends Reply {
  /** The caller, where it can differ from frame to frame. */
  readonly identity?: Identity | undefined
  /** The headers that must agree with the frame. No handler sees them. */
  readonly headers?: McpHeaders | undefined
  /** Services for this frame's handler. They win over those that the server was built with. */
  readonly context?: Context.Context<never> | undefined
  /** The context differs between callers, so no answer may be cached for another. */
  readonly isPrivate?: boolean | undefined
  /** Registers the one listener for the peer going away before `end`. */
  readonly onDrop?: ((listener: () => void) => void) | undefined
  /** Lets go of the connection and has the peer come back for the rest, where the transport can resume. */
  readonly release?: (() => void) | undefined
}

/** The engine's end of a link. Frames are admitted in the order given, and no method here blocks or throws. */
export interface Receiver {
  readonly side: "server" | "client"
  /** Without a `reply`, answers go to the link's `send`. */
  readonly receive: (frame: Frame, reply?: ExchangeReply) => void
  /** Reports a frame over the limit. The excerpt is its first and last few hundred characters, where the id may be. */
  readonly tooLarge: (excerpt: string, limit: number, reply?: ExchangeReply) => void
  /**
   * Waits while a server's answers to frames without a `reply` are stuck in `send`. A transport that can pause its input
   * waits for this between frames. If one cannot, a peer that leaves 64 MiB of answers unread is cut off.
   */
  readonly ready: Effect.Effect<void>
  /** Stops the clock of pending requests while the effect runs, as while our user answers a question or signs in. */
  readonly withTimeoutsPaused: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** Adopts a session's state that was saved elsewhere. */
  readonly restore: (state: SessionState) => void
  /** Says that notifications may have been lost: the peer is told to read again all that its session follows. */
  readonly refresh: () => void
  /** Says that no more frames will come, and waits for the running requests. Those that outlast `grace` are answered as interrupted. */
  readonly drain: (grace: Duration.Input) => Effect.Effect<void>
  /** Says that the link is gone: running requests are interrupted and pending calls fail. Every link ends with this. */
  readonly close: (error?: TransportError) => void
}

/** Introduces a link to the engine. */
export type Accept = (link: ExchangeLink) => Receiver

/** Starts a transport, which runs until the scope closes. A server accepts any number of links, a client one. */
export type Open = (accept: Accept) => Effect.Effect<void, TransportError, Scope.Scope>

/** When a client connects again after its link drops: at once, retrying by a Schedule, or when it next has a call. */
export type Reconnect = Schedule.Schedule<unknown, unknown> | "onDemand"

/** What a server listens on. */
export class ServerTransport extends Context.Service<
  ServerTransport,
  {
    readonly listen: Open
    /** How long work that outlives its request, such as a task, may take at shutdown. */
    readonly grace?: Duration.Input | undefined
  }
>()("mcp-effect/ServerTransport") {}

/** What a client connects through. Each `connect` opens a new link. */
export class ClientTransport extends Context.Service<
  ClientTransport,
  {
    readonly connect: Open
    /** Without it, a dropped link stays dropped. */
    readonly reconnect?: Reconnect | undefined
  }
>()("mcp-effect/ClientTransport") {}

/**
 * A server's transport.
 *
 * @example
 * ```ts
 * import { Transport } from "mcp-effect"
 *
 * declare const open: Transport.Open
 *
 * const Listening = Transport.server(open)
 * ```
 */
export const server = (
  listen: Open,
  options?: { readonly grace?: Duration.Input | undefined }
): Layer.Layer<ServerTransport> => passOn(Layer.succeed(ServerTransport, { listen, ...options }))

/**
 * A client's transport.
 *
 * @example
 * ```ts
 * import { Transport } from "mcp-effect"
 *
 * declare const open: Transport.Open
 *
 * const Connecting = Transport.client(open, { reconnect: "onDemand" })
 * ```
 */
export const client = (
  connect: Open,
  options?: { readonly reconnect?: Reconnect | undefined }
): Layer.Layer<ClientTransport> => passOn(Layer.succeed(ClientTransport, { connect, ...options }))

/**
 * Listens on several transports at once.
 *
 * @example
 * ```ts
 * import { Stdio, Transport } from "mcp-effect"
 * import { Http } from "mcp-effect/http"
 *
 * const Both = Transport.all(Stdio.layer, Http.layer({ port: 3000 }))
 * ```
 */
export const all = <const Layers extends ReadonlyArray<Layer.Layer<ServerTransport, unknown, unknown>>>(
  ...layers: Layers
): Layer.Layer<ServerTransport, Layer.Error<Layers[number]>, Layer.Services<Layers[number]>> =>
  Layer.effectContext(
    Effect.map(Effect.forEach(layers, Layer.build), (built) => {
      const listen: Open = (accept) =>
        Effect.forEach(built, (context) => Context.get(context, ServerTransport).listen(accept), { discard: true })
      const grace = Math.max(
        0,
        ...built.map((context) => Duration.toMillis(Context.get(context, ServerTransport).grace ?? 0))
      )
      return Context.add(Context.mergeAll(...built.map(passedOn)), ServerTransport, { listen, grace })
    })
  ) as Layer.Layer<ServerTransport, Layer.Error<Layers[number]>, Layer.Services<Layers[number]>>
