/**
 * The response to one POST. Its headers are held back, as the outcome decides the status: it is JSON, or an event
 * stream as soon as the handler sends something first or has been silent for long enough to lose a proxy's patience.
 */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Frame, Receiver, Refusal, ExchangeReply } from "../../../../core/Transport.ts"
import { TransportError } from "../../../../protocol/Errors.ts"
import type { Verified } from "../../Verifier.ts"
import { EventStream } from "./eventStream.ts"
import { acceptsEvents, acceptsJson, type Exchange, type Headers, setHeaders } from "./exchange.ts"
import type { EventLog } from "./eventLog.ts"
import type { ServerContext } from "./serverContext.ts"

/** Whatever holds the link that a POST belongs to. */
export interface Owner {
  readonly receiver: Receiver
  /** Whether the link is being closed, which a handler can bring about before it has even had to wait. */
  readonly isClosing?: boolean | undefined
  /** Called once for each answer, after it has ended. */
  readonly onAnswered: () => void
  /** Starts the record from which a stream can be resumed. Only sessions keep one. */
  readonly eventLog?: ((stream: EventStream) => EventLog) | undefined
}

const statusOf = ({ error, revision }: Refusal): number => {
  const tag = error.reason._tag
  // Clients read the JSON-RPC error only in a 200, so other statuses are for where the specification asks for them.
  if (tag === "Forbidden" || tag === "Unavailable") return 200
  if (revision === undefined || tag === "HeaderMismatch") return 400
  // In the handshake era 404 would say that the session is gone.
  if (!revision.stateless) return 200
  if (tag === "MethodNotFound") return 404
  return tag === "MissingCapability" || tag === "UnsupportedVersion" ? 400 : 200
}

export class PostResponse implements ExchangeReply {
  readonly identity: Verified | undefined
  readonly headers: Headers
  readonly context: Context.Context<never>
  readonly isPrivate: boolean
  private readonly server: ServerContext
  private readonly exchange: Exchange
  private readonly owner: Owner
  private stream: EventStream | undefined
  private eventLog: EventLog | undefined
  private dropListener: (() => void) | undefined
  /** Present once the answer has turned out not to be immediate. */
  private stopBeats: (() => void) | undefined
  private isTooLarge = false
  private isGone = false
  private hasEnded = false

  constructor(server: ServerContext, exchange: Exchange, identity: Verified | undefined, owner: Owner) {
    this.server = server
    this.exchange = exchange
    this.identity = identity
    this.headers = exchange.headers
    this.context = server.guard.contextOf(exchange)
    this.isPrivate = exchange.services !== undefined
    this.owner = owner
  }

  /** Hands the engine a frame, or the news that it was too large. True if the answer is still to come. */
  start(frame: Frame | undefined): boolean {
    this.isTooLarge = frame === undefined
    if (frame === undefined) this.owner.receiver.tooLarge("", this.server.maxFrameBytes, this)
    else this.owner.receiver.receive(frame, this)
    if (this.hasEnded) return false

    let beats = 0
    this.stopBeats = this.server.beats.add(() => ++beats > 1 && this.openStream())
    this.exchange.onGone(() => {
      this.isGone = true
      this.dropListener?.()
    })
    return true
  }

  send(frame: Frame): Effect.Effect<void, TransportError> {
    return Effect.suspend(() => {
      const stream = this.openStream()
      if (stream === undefined || (!stream.isOpen && !this.eventLog)) {
        const why = this.isGone ? "has gone" : "does not accept text/event-stream"
        return Effect.fail(TransportError.of("Closed", `Nothing can be sent ahead of the response: the client ${why}`))
      }
      return stream.whenWritable(() => this.hasEnded || stream.write(frame, this.eventLog?.add(frame)))
    })
  }

  end(frame: Frame | undefined, refusal?: Refusal): void {
    this.hasEnded = true
    this.stopBeats?.()
    const challenge = refusal && this.server.guard.challengeFor(refusal.error)
    const status = this.isTooLarge ? 413 : challenge ? 403 : refusal ? statusOf(refusal) : 200
    // 202 is for what needs no answer. A request that was cancelled gets a stream with nothing in it.
    const isCancelled = this.stopBeats !== undefined || this.owner.isClosing
    const needsStream = frame === undefined ? isCancelled : status === 200 && !acceptsJson(this.headers)
    if (needsStream) this.stream ??= new EventStream(this.server, this.exchange)

    if (this.stream) {
      const id = this.eventLog?.finish(frame)
      if (frame !== undefined) this.stream.write(frame, id)
      else if (this.eventLog) this.stream.unprime()
      this.stream.end()
    } else if (frame === undefined) this.exchange.respond(refusal ? status : 202)
    else {
      if (challenge) setHeaders(this.exchange, challenge)
      this.exchange.respond(status, { type: "application/json", text: frame })
    }
    this.owner.onAnswered()
  }

  onDrop(listener: () => void): void {
    this.dropListener = listener
  }

  release(): void {
    if (this.owner.eventLog && this.openStream()) this.eventLog?.release()
  }

  private openStream(): EventStream | undefined {
    if (this.stream || this.isGone || this.hasEnded || !acceptsEvents(this.headers)) return this.stream
    this.stream = new EventStream(this.server, this.exchange)
    this.eventLog = this.owner.eventLog?.(this.stream)
    return this.stream
  }
}
