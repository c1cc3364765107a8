/**
 * One connection. Each frame is decoded, put to Admission, and carried out as decided, in the order of arrival; a
 * handler never blocks the next frame. The connection's own life is the Lifecycle machine.
 */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import { brief, ProtocolError, type RequestError, TransportError } from "../../../protocol/Errors.ts"
import * as Admission from "../../../protocol/machine/Admission.ts"
import * as Lifecycle from "../../../protocol/machine/Lifecycle.ts"
import type * as Message from "../../../protocol/Message.ts"
import type * as Methods from "../../../protocol/Methods.ts"
import type { Revision } from "../../../protocol/Revision.ts"
import type * as Wire from "../../../protocol/Wire.ts"
import type { RequestOptions, RequestRoute } from "../../Connection.ts"
import type { ExchangeLink, ExchangeReply, Frame, SessionState } from "../../Transport.ts"
import type { Engine } from "./engine.ts"
import { InboundDriver, type Owner } from "./inboundDriver.ts"
import * as LinkReply from "./linkReply.ts"
import { type Caller, OutboundDriver } from "./outboundDriver.ts"
import { Table } from "../../../internal/table.ts"

/** The ordinary end of a link. It is made once, as HTTP closes a link for each request. */
const closed = TransportError.of("Closed", "The connection is closed")

const maxOvertaking = 256

export class ConnectionDriver implements Owner, Caller, Admission.Situation<RequestRoute> {
  readonly engine: Engine
  readonly link: ExchangeLink
  readonly side: "server" | "client"
  readonly revisions: ReadonlyArray<Revision>
  readonly defaultRevision: Revision | undefined
  readonly maxInFlight: number
  readonly decode: Admission.Situation<RequestRoute>["decode"]
  readonly requests: Table<Wire.RequestId, InboundDriver> = new Table()
  lifecycle: Lifecycle.State = Lifecycle.initial
  overtaking: ReadonlyArray<Wire.RequestId> | undefined
  starting: InboundDriver | undefined
  private endListeners: Array<(error: TransportError) => void> = []
  /** The notifications whose handlers are still running. */
  private hearing = 0
  // These are made on first use, as HTTP opens a connection for each request.
  private outbound: OutboundDriver | undefined
  private ownReply: LinkReply.LinkReply | undefined
  private drainBegun: Latch.Latch | undefined

  constructor(engine: Engine, link: ExchangeLink) {
    this.engine = engine
    this.link = link
    this.side = engine.role.side
    this.revisions = engine.role.revisions
    this.defaultRevision = link.defaultRevision
    this.maxInFlight = engine.maxInFlight
    this.decode = engine.codec.decodeValue
    for (const { onConnection } of engine.hooks) {
      const fiber = onConnection && engine.forkLogged(() => onConnection(this))
      if (fiber && fiber.pollUnsafe() === undefined) this.onEnd(() => fiber.interruptUnsafe())
    }
  }

  get calls(): OutboundDriver {
    return (this.outbound ??= new OutboundDriver(this))
  }

  private get linkReply(): LinkReply.LinkReply {
    return (this.ownReply ??= LinkReply.make(this.engine, this, (frame) =>
      this.link.send(frame, () => this.calls.outgoing([]))
    ))
  }

  routeOf(method: string): RequestRoute | undefined {
    const route = this.engine.role.route(method)
    return route?._tag === "Request" ? route : undefined
  }

  // ---- Frames in

  get ready(): Effect.Effect<void> {
    // If both ends paused, each could wait for the other for ever.
    return this.side === "server" ? this.linkReply.sent : Effect.void
  }

  receive(frame: Frame, reply: ExchangeReply = this.linkReply, exchange?: number): void {
    try {
      const decoded = this.engine.codec.decode(frame)
      if (!("_tag" in decoded)) return this.admitBatch(decoded, frame, reply)
      // An error in a call's own exchange is about that call, whatever id it names.
      const isAboutCall = exchange !== undefined && decoded._tag === "Error"
      this.admit(isAboutCall ? { ...decoded, id: exchange } : decoded, frame, reply)
    } catch (defect) {
      // This runs in a transport's callback, where a throw would end the process and with it every other peer.
      this.reject(this.broke(defect), reply)
    }
  }

  tooLarge(excerpt: string, limit: number, reply: ExchangeReply = this.linkReply): void {
    this.admit(this.engine.codec.refuse(excerpt, `it is larger than the limit of ${limit} bytes`), excerpt, reply)
  }

  private admitBatch(messages: ReadonlyArray<Message.Message>, frame: Frame, reply: ExchangeReply): void {
    const refusal = Admission.refuseBatch(this)
    if (refusal) return this.admit(refusal, frame, reply)
    const answers: Array<Frame> = []
    let waiting = messages.length
    const end = (answer: Frame | undefined): void => {
      if (answer !== undefined) answers.push(answer)
      if (--waiting === 0) reply.end(answers.length > 0 ? this.engine.codec.encodeBatch(answers) : undefined)
    }
    const { context, headers, identity, isPrivate } = reply
    const member: ExchangeReply = { send: (ahead) => reply.send(ahead), end, context, headers, identity, isPrivate }
    // A batch that holds a request must never be passed to another replica, or the request would run twice.
    const passable = messages.some(({ _tag }) => _tag === "Request") ? this.engine.codec.encodeBatch([]) : frame
    for (const message of messages) this.admit(message, passable, member)
  }

  /** A role or Codec that throws fails that one message, under its id. */
  private decide(message: Message.Message, { headers }: ExchangeReply): Admission.Decision<RequestRoute> {
    try {
      return Admission.decide(this, message, headers)
    } catch (defect) {
      return this.broke(defect, message._tag === "Request" ? message.id : undefined)
    }
  }

  private broke(defect: unknown, id?: Wire.RequestId): Admission.Reject {
    this.engine.fork(Effect.logError("A frame could not be handled", Cause.die(defect)))
    const error = ProtocolError.of("InternalError", "The frame could not be handled")
    return { _tag: "Reject", id, error, revision: undefined, notRun: false }
  }

  private admit(message: Message.Message, frame: Frame, reply: ExchangeReply): void {
    const decision = this.decide(message, reply)
    switch (decision._tag) {
      case "Serve":
        return new InboundDriver(this, decision, reply).run(decision.params)
      case "Reject":
        return this.reject(decision, reply, message)
      case "Ignore":
        return this.ignore(decision.invalid, frame, reply)
      case "Notify":
        if (!this.outbound?.onNotification(decision.notification)) this.hear(decision.notification, reply)
        break
      case "Cancel":
        if (!this.cancel(decision.id)) this.link.onUnmatched?.(frame)
        break
      case "Settle":
        if (!this.settle(decision.response)) this.link.onUnmatched?.(frame)
    }
    reply.end(undefined)
  }

  private reject(decision: Admission.Reject, reply: ExchangeReply, message?: Message.Message): void {
    const { error, id, notRun, revision } = decision
    if (message?._tag === "Request") {
      const { _tag, ...said } = message
      const identity = reply.identity ?? this.link.identity
      const request = { ...said, connection: this, version: revision?.version, identity, call: undefined }
      this.engine.report(request, { _tag: "Error", error, notRun }, reply)
    }
    reply.end(this.engine.codec.encodeError(error, id, revision ?? this.revision, notRun), { error, revision })
  }

  private ignore({ error, id, meant }: Message.Invalid, frame: Frame, reply: ExchangeReply): void {
    const unreadable = TransportError.of("Unreadable", error.message)
    if (meant !== "response" || !this.outbound?.dispatch(id, { _tag: "Fail", error: unreadable })) {
      this.warn(`Skipped ${JSON.stringify(brief(frame))}. ${JSON.stringify(error.message)}`)
    }
    reply.end(undefined, { error, revision: undefined })
  }

  private hear({ method, params }: Message.Notification, reply: ExchangeReply): void {
    const { engine, maxInFlight } = this
    const route = engine.role.route(method)
    if (route?._tag !== "Notification") return
    const decoded = this.decode(route.method.params, params)
    if (decoded._tag === "Failure") return this.warn(`Ignored ${method}: ${Admission.explanationOf(decoded)}`)
    if (this.hearing >= maxInFlight)
      return this.warn(`Ignored ${method}: ${maxInFlight} others are still being handled`)
    const passing = { method, params, connection: this, version: this.revision?.version }
    const handling = engine.hooks.reduceRight(
      (next, { hear }) => (hear ? Effect.suspend(() => hear(next, passing)) : next),
      Effect.suspend(() => route.handle(decoded.value, this))
    )
    this.hearing++
    engine.forkLogged(() => handling, engine.contextOf(reply)).addObserver(() => this.hearing--)
  }

  /** False if it matched nothing here. Most such came too late, but some may be ahead of their request. */
  private cancel(id: Wire.RequestId): boolean {
    const request = this.starting?.message.id === id ? this.starting : this.requests.get(id)
    request?.dispatch({ _tag: "Cancel" })
    if (request) return true
    if (this.link.unordered && `${id}`.length <= 64)
      this.overtaking = [...(this.overtaking ?? []).slice(1 - maxOvertaking), id]
    return this.outbound?.dispatch(id, { _tag: "Cancel" }) === true
  }

  private settle(response: Message.Response): boolean {
    if (response._tag === "Error" && response.id === undefined) {
      this.warn(`The peer refused a frame: ${JSON.stringify(brief(response.error.message))}`)
    }
    return this.outbound?.dispatch(response.id, { _tag: "Respond", response }) === true
  }

  private warn(message: string): void {
    this.engine.fork(Effect.logWarning(message))
  }

  // ---- Frames out

  request<P, R>(method: Methods.Request<P, R>, params: P, options?: RequestOptions<R>): Effect.Effect<R, RequestError> {
    return this.calls.request(method, params, options)
  }

  notify<P>(method: Methods.Notification<P>, params: P, meta?: Wire.JsonObject): Effect.Effect<void, TransportError> {
    return this.calls.notify(method, params, meta)
  }

  get settled(): Effect.Effect<void> {
    return this.calls.settled
  }

  sleep(duration: Duration.Input): Effect.Effect<void> {
    return this.calls.sleep(duration)
  }

  withTimeoutsPaused<A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return this.calls.withTimeoutsPaused(effect)
  }

  // ---- Lifecycle

  private dispatch(event: Lifecycle.Event): void {
    const [state, actions] = Lifecycle.step(this.lifecycle, event)
    this.lifecycle = state
    for (const action of actions) {
      if (action._tag === "AnnounceSession") this.engine.role.onState?.(this, action.session)
      else if (action._tag === "AnnounceDrain") (this.drainBegun ??= Latch.makeUnsafe()).openUnsafe()
      else if (action._tag === "AnnounceEnd") this.announceEnd(action.error)
      else if (action._tag === "FailCalls") this.outbound?.failAll(action.error, action.sparesSending)
      else for (const request of this.requests.values()) request.dispatch({ _tag: "Cancel" })
    }
  }

  private announceEnd(error: TransportError): void {
    for (const listener of this.endListeners.splice(0)) {
      try {
        listener(error)
      } catch (defect) {
        this.engine.fork(Effect.logError("A listener for the end of a connection failed", Cause.die(defect)))
      }
    }
  }

  get state(): SessionState | undefined {
    return this.lifecycle.session
  }

  get revision(): Revision | undefined {
    return Admission.revisionOf(this)
  }

  get ended(): TransportError | undefined {
    return this.lifecycle._tag === "Closed" ? this.lifecycle.error : undefined
  }

  get draining(): Effect.Effect<void> {
    return (this.drainBegun ??= Latch.makeUnsafe()).await
  }

  restore(session: SessionState): void {
    this.dispatch({ _tag: "Negotiate", session })
  }

  update(session: SessionState): Effect.Effect<void, ProtocolError> {
    return Effect.suspend(() => {
      this.restore(session)
      return this.link.save?.(session) ?? Effect.void
    })
  }

  refresh(): void {
    this.engine.role.onRefresh?.(this)
  }

  drain(grace: Duration.Input): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.dispatch({ _tag: "Drain" })
      const running = this.requests.values()
      const expire = Effect.sync(() => running.forEach((request) => request.dispatch({ _tag: "Expire" })))
      if (running.length === 0 || Duration.toMillis(grace) === 0) return expire
      const answered = Effect.forEach(running, (request) => request.answered, { discard: true })
      return Effect.timeoutOrElse(Effect.interruptible(answered), { duration: grace, orElse: () => expire })
    })
  }

  onEnd(listener: (error: TransportError) => void): () => void {
    if (this.ended) listener(this.ended)
    else this.endListeners = [...this.endListeners, listener]
    return () => (this.endListeners = this.endListeners.filter((other) => other !== listener))
  }

  close(error: TransportError = closed): void {
    this.dispatch({ _tag: "Close", error })
  }
}
