/**
 * Drives the Inbound machine for one request: runs its handler, turns the way that ends into an event, and writes the
 * answer. A defect tells the peer only where to look in the log.
 */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import { ProtocolError, type RequestError } from "../../../protocol/Errors.ts"
import type * as Admission from "../../../protocol/machine/Admission.ts"
import * as Inbound from "../../../protocol/machine/Inbound.ts"
import type * as Message from "../../../protocol/Message.ts"
import type * as Methods from "../../../protocol/Methods.ts"
import type * as Wire from "../../../protocol/Wire.ts"
import { Call } from "../../Call.ts"
import { Codec } from "../../Codec.ts"
import type { Connection, Control, Observer, RequestOptions, RequestRoute } from "../../Connection.ts"
import type { ExchangeReply, Frame } from "../../Transport.ts"
import { RequestControl, type Serving } from "../control.ts"
import type { Engine } from "./engine.ts"
import type { OutboundDriver } from "./outboundDriver.ts"
import type { Table } from "../../../internal/table.ts"

/** Whether the answer to a crash tells its cause too. Only the test client sets it, as a cause can hold secrets. */
export const RevealCauses: Context.Reference<boolean> = Context.Reference("mcp-effect/RevealCauses", {
  defaultValue: () => false
})

/** What a request needs of its connection. */
export interface Owner extends Connection {
  readonly engine: Engine
  readonly calls: OutboundDriver
  /** The requests that have had to wait and are not yet answered. */
  readonly requests: Table<Wire.RequestId, InboundDriver>
  /** The request whose handler has not yet had to wait. A transport that delivers at once can cancel even that. */
  starting: InboundDriver | undefined
}

const toExit = (outcome: Inbound.Outcome): Exit.Exit<unknown, ProtocolError> => {
  if (outcome._tag === "Cancelled") return Exit.interrupt()
  return outcome._tag === "Error" ? Exit.fail(outcome.error) : Exit.succeed(outcome.result)
}

export class InboundDriver implements Serving {
  readonly connection: Owner
  readonly message: Message.Request
  readonly sender: Admission.Sender
  readonly reply: ExchangeReply
  state: Inbound.State
  private readonly route: RequestRoute
  private readonly call: Control
  private fiber: Fiber.Fiber<unknown, ProtocolError> | undefined
  private observer: Observer | undefined
  private whenAnswered: Latch.Latch | undefined

  constructor(connection: Owner, { request, route, sender }: Admission.Serve<RequestRoute>, reply: ExchangeReply) {
    this.connection = connection
    this.message = request
    this.sender = sender
    this.reply = reply
    this.route = route
    this.state = Inbound.initial(route.method)
    this.call = new RequestControl(this)
  }

  run(params: unknown): void {
    const { call, connection, reply } = this
    const { engine } = connection
    const handler = engine.hooks.reduceRight(
      (next, { serve }) => (serve ? Effect.suspend(() => serve(next, call)) : next),
      Effect.suspend(() => this.route.handle(params, call))
    )
    const context = Context.add(engine.contextOf(reply), Call, call)
    const outer = connection.starting
    connection.starting = this
    const fiber = engine.fork(handler as Effect.Effect<unknown, ProtocolError>, context)
    connection.starting = outer
    const exit = fiber.pollUnsafe()
    if (exit) return this.onExit(exit)

    this.fiber = fiber
    fiber.addObserver((later) => this.onExit(later))
    // These happened before there was a fiber to interrupt, or an entry to find.
    if (this.state._tag === "Done") return fiber.interruptUnsafe()
    if (connection.ended) return void this.dispatch({ _tag: "Cancel" })
    if (!Inbound.isOpen(this.state)) return
    connection.requests.set(call.id, this)
    // In the handshake era a client that lost its connection may come back for the answer.
    if (call.revision.stateless) reply.onDrop?.(() => this.dispatch({ _tag: "Cancel" }))
  }

  private onExit(exit: Exit.Exit<unknown, ProtocolError>): void {
    if (exit._tag === "Success") return void this.dispatch({ _tag: "Succeed", result: exit.value })
    const { cause } = exit
    const error = Cause.hasDies(cause) ? undefined : Cause.squash(cause)
    if (error instanceof ProtocolError) this.dispatch({ _tag: "Fail", error })
    else if (Cause.hasInterruptsOnly(cause) && !Inbound.isOpen(this.state)) this.dispatch({ _tag: "Stopped" })
    else this.crash(cause)
  }

  private crash(cause: Cause.Cause<unknown>): undefined {
    const { engine } = this.connection
    const reference = crypto.randomUUID().slice(0, 8)
    engine.fork(
      Effect.logError(`${this.call.method} failed (reference ${reference})`, cause),
      engine.contextOf(this.reply)
    )
    const revealed = Context.get(engine.context, RevealCauses) ? `\n${Cause.pretty(cause)}` : ""
    const message = `Internal error. The log has the cause under reference ${reference}.${revealed}`
    this.dispatch({ _tag: "Crash", error: ProtocolError.of("InternalError", message) })
  }

  dispatch(event: Inbound.Event): Wire.Progress | undefined {
    const [state, actions] = Inbound.step(this.state, event)
    const first = actions[0]
    let frame: Frame | undefined
    try {
      if (first !== undefined && "outcome" in first) frame = this.encode(first.outcome, this.connection.engine.codec)
    } catch (defect) {
      // An answer that cannot be written is a defect of the handler, and the step is not taken.
      if (event._tag !== "Crash") return this.crash(Cause.die(defect))
      if (first?._tag === "Answer") frame = this.encode(first.outcome, Codec.json)
    }
    this.state = state
    for (const action of actions) {
      switch (action._tag) {
        case "Report":
          return action.progress
        case "Observe":
          this.observer?.onProgress(action.progress)
          break
        case "Answer":
          this.answer(action.outcome, frame)
          break
        case "Deliver":
          this.report(action.outcome)
          this.observer?.onExit(toExit(action.outcome))
          break
        case "Interrupt":
          this.fiber?.interruptUnsafe()
          break
        case "Warn":
          this.connection.engine.fork(Effect.logWarning(`${this.call.method}: ${action.message}`))
      }
    }
    return undefined
  }

  private encode(outcome: Inbound.Outcome, codec: Codec["Service"]): Frame | undefined {
    const { info } = this.connection.engine
    const { id, revision } = this.call
    if (outcome._tag === "Cancelled") return undefined
    return outcome._tag === "Error"
      ? codec.encodeError(outcome.error, id, revision, outcome.notRun)
      : codec.encodeResult(this.route.method, outcome.result, { id, revision, info })
  }

  private answer(outcome: Inbound.Outcome, frame: Frame | undefined): void {
    const { id, revision } = this.call
    if (this.fiber) this.connection.requests.delete(id)
    this.report(outcome)
    this.reply.end(frame, outcome._tag === "Error" ? { error: outcome.error, revision } : undefined)
    this.whenAnswered?.openUnsafe()
  }

  private report(outcome: Inbound.Outcome): void {
    const { call, connection, reply } = this
    const { id, method, params, revision } = call
    const identity = reply.identity ?? connection.link.identity
    const received = { id, method, params, connection, version: revision.version, identity, call }
    connection.engine.report(received, outcome, reply)
  }

  /** Waits until the request has been answered or cancelled. */
  get answered(): Effect.Effect<void> {
    return (this.whenAnswered ??= Latch.makeUnsafe(!Inbound.isOpen(this.state))).await
  }

  observe(observer: Observer): () => void {
    this.observer = observer
    return () => this.fiber?.interruptUnsafe()
  }

  notify<P>(method: Methods.Notification<P>, params: P, meta?: Wire.JsonObject): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (!Inbound.isOpen(this.state)) return Effect.void
      const frame = this.connection.engine.codec.encodeCall(method, params, { revision: this.call.revision, meta })
      // Whether a peer's leaving stops the handler is for cancellation to decide.
      return Effect.catchEager(this.reply.send(frame), () => Effect.void)
    })
  }

  request<P, R>(method: Methods.Request<P, R>, params: P, options?: RequestOptions<R>): Effect.Effect<R, RequestError> {
    return this.connection.calls.request(method, params, options, () =>
      Inbound.isOpen(this.state) ? this.reply : undefined
    )
  }
}
