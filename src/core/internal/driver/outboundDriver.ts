/**
 * Drives the Outbound machine for the calls that we send on one connection. It owns their ids, their table and their
 * one timer: a single fiber sleeps until the earliest is due, so a call that is answered in time costs none.
 */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import * as Predicate from "effect/Predicate"
import { brief, ProtocolError, type RequestError, TransportError } from "../../../protocol/Errors.ts"
import { explanationOf } from "../../../protocol/machine/Admission.ts"
import * as Lifecycle from "../../../protocol/machine/Lifecycle.ts"
import * as Outbound from "../../../protocol/machine/Outbound.ts"
import * as McpHeaders from "../../../protocol/McpHeaders.ts"
import type * as Message from "../../../protocol/Message.ts"
import * as Methods from "../../../protocol/Methods.ts"
import * as Revision from "../../../protocol/Revision.ts"
import * as Wire from "../../../protocol/Wire.ts"
import { type Connection, defaultTimeout, type RequestOptions } from "../../Connection.ts"
import type { Passing } from "../../Hooks.ts"
import type { Frame, Outgoing, Reply } from "../../Transport.ts"
import type { Engine } from "./engine.ts"
import { Table } from "../../../internal/table.ts"

/** What the calls need of their connection. */
export interface Caller extends Connection {
  readonly engine: Engine
  readonly lifecycle: Lifecycle.State
  readonly revision: Revision.Revision | undefined
  /** `exchange` is the id of the call in whose exchange the frame came. */
  readonly receive: (frame: Frame, reply?: Reply, exchange?: number) => void
}

/** Gives the reply of the request that a call is made in, for as long as that is open. */
type During = () => Reply | undefined

type Send<X, A, E> = (given: X) => Effect.Effect<A, E>
type Named = { readonly name: string }

interface Entry {
  readonly id: number
  readonly method: Methods.Request<unknown, unknown>
  readonly options: RequestOptions<unknown>
  readonly resume: (outcome: Effect.Effect<unknown, RequestError>) => void
  readonly during?: During | undefined
  state: Outbound.State
  /** The fiber that sends it, while that takes time. */
  sending?: Fiber.Fiber<void, TransportError> | undefined
}

/** Some peers return a numeric id as a string. Ours are all numbers, so the meaning is plain. */
const ownId = (id: unknown): unknown => (typeof id === "string" ? Number(id) : id)

export class OutboundDriver {
  readonly pending: Table<unknown, Entry> = new Table()
  private readonly connection: Caller
  private readonly engine: Engine
  private readonly clock: Clock.Clock
  private readonly idle = Latch.makeUnsafe(true)
  private alarm: { readonly due: number; readonly fiber: Fiber.Fiber<void> } | undefined
  private lastId: number
  private lastSleep = 0

  constructor(connection: Caller) {
    this.connection = connection
    this.engine = connection.engine
    this.clock = Context.get(this.engine.context, Clock.Clock)
    // Several replicas may be asking within one session, and their ids must not meet.
    this.lastId = connection.link.onUnmatched ? Math.floor(Math.random() * 2 ** 30) : 0
  }

  get settled(): Effect.Effect<void> {
    return this.idle.await
  }

  // ---- Sending

  notify<P>(method: Methods.Notification<P>, params: P, meta?: Wire.JsonObject): Effect.Effect<void, TransportError> {
    const send = (added: Wire.JsonObject | undefined): Effect.Effect<void, TransportError> =>
      Effect.suspend(() => {
        const { ended, link, revision = Revision.latest } = this.connection
        if (ended) return Effect.fail(ended)
        const frame = this.engine.codec.encodeCall(method, params, { revision, meta: added })
        return link.send(frame, () => this.outgoing(McpHeaders.ofRequest(method, params)))
      })
    return this.hooked("notify", send, method, params)(meta)
  }

  request<P, R>(
    method: Methods.Request<P, R>,
    params: P,
    options: RequestOptions<R> = {},
    during?: During
  ): Effect.Effect<R, RequestError> {
    const send = (changed: RequestOptions<R>): Effect.Effect<R, RequestError> =>
      Effect.withFiber(({ context }) =>
        Effect.callback<R, RequestError>((resume) => {
          const over = Lifecycle.refusalOf(this.connection.lifecycle)
          if (over) return resume(Effect.fail(over))
          const id = ++this.lastId
          const state = Outbound.initial(this.termsOf(method.name, changed))
          const entry = { id, method, options: changed, resume, during, state, sending: undefined } as Entry
          this.send(entry, params, context)
          return Effect.sync(() => this.step(entry, { _tag: "Interrupt" }))
        })
      )
    return this.hooked("request", send, method, params)(options)
  }

  /** A sleep is a call that is never sent, so that the same pauses stop its clock. Its id is negative. */
  sleep(timeout: Duration.Input): Effect.Effect<void> {
    return Effect.callback((wake) => {
      const state = Outbound.initial({ ...this.termsOf("", { timeout }), cancelsByDropping: true })
      const resume = (): void => {
        if (Outbound.dueOf(state) <= this.now()) wake(Effect.void)
      }
      const method = Methods.Ping as Entry["method"]
      const entry: Entry = { id: --this.lastSleep, method, options: {}, resume, state }
      this.add(entry)
      return Effect.sync(() => this.step(entry, { _tag: "Interrupt" }))
    })
  }

  private termsOf(method: string, options: RequestOptions<unknown>): Outbound.Terms {
    const { maxTimeout, onNotification, timeout = defaultTimeout } = options
    return {
      method,
      sentAt: this.now(),
      timeout: Duration.toMillis(timeout),
      maxTimeout: maxTimeout === undefined ? undefined : Duration.toMillis(maxTimeout),
      cancelsByDropping: this.connection.revision?.stateless && this.connection.link.exchanges,
      subscribes: onNotification !== undefined
    }
  }

  private send(entry: Entry, params: unknown, context: Context.Context<never>): void {
    const { during, id, method, options } = entry
    const { link, revision = Revision.latestHandshake } = this.connection
    options.onId?.(id)
    const follows = options.onProgress !== undefined || options.maxTimeout !== undefined
    const meta = follows ? { ...options.meta, progressToken: id } : options.meta
    const frame = this.engine.codec.encodeCall(method, params, { id, revision, meta })
    this.add(entry)

    const outgoing = (): Outgoing =>
      this.outgoing([...McpHeaders.ofRequest(method, params), ...(options.mirrors?.() ?? [])], entry)
    // It is sent apart from the caller, who must stay free to be answered or timed out, but in the caller's context.
    entry.sending = this.engine.fork(during?.()?.send(frame) ?? link.send(frame, outgoing), context)
    entry.sending.addObserver((exit) => exit._tag === "Failure" && this.onSendFailure(entry, exit.cause))
  }

  private onSendFailure(entry: Entry, cause: Cause.Cause<TransportError>): void {
    if (Cause.hasDies(cause) && entry.state._tag === "Pending") entry.resume(Effect.failCause(cause))
    const found = Cause.squash(cause)
    const error = found instanceof TransportError ? found : TransportError.of("Closed", "The link is closed")
    if (error.reason._tag === "SessionExpired") this.connection.close(error)
    this.step(entry, { _tag: "Fail", error })
  }

  outgoing(mirrors: ReadonlyArray<McpHeaders.Mirror>, entry?: Entry): Outgoing {
    const { revision } = this.connection
    const handshake = entry?.method.name === Methods.Initialize.name
    const receive = (frame: Frame): boolean => {
      this.connection.receive(frame, undefined, entry!.id)
      return entry!.state._tag === "Settled"
    }
    const headers = revision && !handshake ? McpHeaders.write(revision, mirrors) : {}
    return { revision, headers, handshake, receive: entry && receive }
  }

  /** A way to send, within the hooks of its kind. They may change its one argument. */
  private hooked<X, A, E>(
    kind: "request" | "notify",
    send: Send<X, A, E>,
    { name }: Named,
    params: unknown
  ): Send<X, A, E> {
    const { connection } = this
    return this.engine.hooks.reduceRight((next, hooks) => {
      const hook = hooks[kind] as ((next: Send<X, A, E>, given: X, sent: Passing) => Effect.Effect<A, E>) | undefined
      const sent = {
        method: name,
        params: params as Wire.JsonObject,
        connection,
        version: connection.revision?.version
      }
      return hook ? (given) => Effect.suspend(() => hook(next, given, sent)) : next
    }, send)
  }

  // ---- Events

  /** False if no pending call has this id. */
  dispatch(id: unknown, event: Outbound.Event): boolean {
    const entry = this.pending.get(ownId(id))
    return entry !== undefined && entry.id > 0 && this.step(entry, event)
  }

  /** False if the notification is about no call. */
  onNotification({ method, params }: Message.Notification): boolean {
    if (method === Methods.Progress.name) {
      const decoded = this.engine.codec.decodeValue(Methods.Progress.params, params)
      if (decoded._tag === "Failure") return true
      const { progressToken, ...progress } = decoded.value
      this.dispatch(progressToken, { _tag: "Progress", progress, now: this.now() })
      return true
    }
    const id = Predicate.isObject(params._meta) ? params._meta[Wire.MetaKey.subscription] : undefined
    this.pending.get(id)?.options.onNotification?.(method, params)
    return id !== undefined
  }

  /** The time that the effect takes does not count against the calls that were pending when it began. */
  withTimeoutsPaused<A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    const tell = (entries: ReadonlyArray<Entry>, _tag: "Pause" | "Resume"): ReadonlyArray<Entry> => {
      for (const entry of entries) this.step(entry, { _tag, now: this.now() })
      return entries
    }
    return Effect.acquireUseRelease(
      Effect.sync(() => tell(this.pending.values(), "Pause")),
      () => effect,
      (paused) => Effect.sync(() => tell(paused, "Resume"))
    )
  }

  failAll(error: TransportError, sparesSending = false): void {
    for (const entry of this.pending.values()) {
      if (!sparesSending || entry.sending?.pollUnsafe()?._tag === "Success") this.step(entry, { _tag: "Fail", error })
    }
    if (this.pending.size > 0) return
    this.alarm?.fiber.interruptUnsafe()
    this.alarm = undefined
  }

  // ---- Actions

  private add(entry: Entry): void {
    this.pending.set(entry.id, entry)
    this.idle.closeUnsafe()
    this.wakeBy(Outbound.dueOf(entry.state))
  }

  /** False if the event meant nothing to the call. */
  private step(entry: Entry, event: Outbound.Event): boolean {
    const [state, actions] = Outbound.step(entry.state, event)
    entry.state = state
    if (state._tag === "Pending") this.wakeBy(Outbound.dueOf(state))
    else this.pending.delete(entry.id)
    for (const action of actions) {
      if (action._tag === "Resolve") entry.resume(this.read(entry, action.response))
      else if (action._tag === "Reject") entry.resume(Effect.fail(action.error))
      else if (action._tag === "Report") entry.options.onProgress?.(action.progress)
      else if (action._tag === "Abort") entry.sending?.interruptUnsafe()
      else this.sendCancel(entry, action.reason)
    }
    if (this.pending.size === 0) this.idle.openUnsafe()
    return actions.length > 0
  }

  private sendCancel({ during, id }: Entry, reason: string): void {
    const params = { requestId: id, reason }
    const { revision = Revision.latestHandshake } = this.connection
    const ahead = during?.()?.send(this.engine.codec.encodeCall(Methods.Cancelled, params, { revision }))
    this.engine.fork(ahead ?? this.notify(Methods.Cancelled, params))
  }

  private read(
    { method, options: { onInterim } }: Entry,
    response: Message.Response
  ): Effect.Effect<unknown, RequestError> {
    if (response._tag === "Error") return Effect.fail(ProtocolError.fromWire(response.error, method.subject === "uri"))
    const { result } = response
    const unreadable = (why: string): Effect.Effect<never, TransportError> =>
      Effect.fail(TransportError.of("Unreadable", `Invalid result of ${method.name}: ${why}`))
    if (Wire.isInterim(result)) {
      return onInterim
        ? Effect.suspend(() => onInterim(result))
        : unreadable(`unexpected resultType ${brief(result.resultType)}`)
    }
    const decoded = this.engine.codec.decodeValue(method.result, result)
    return decoded._tag === "Success" ? Effect.succeed(decoded.value) : unreadable(explanationOf(decoded))
  }

  // ---- The timer

  private now(): number {
    return Number(this.clock.monotonicTimeNanosUnsafe()) / 1e6
  }

  private wakeBy(due: number): void {
    if (due >= (this.alarm?.due ?? Infinity)) return
    this.alarm?.fiber.interruptUnsafe()
    const ring = (): void => {
      // Until every call has had its tick, none may set the next alarm.
      const now = this.now()
      this.alarm = { ...this.alarm!, due: -Infinity }
      for (const entry of this.pending.values()) this.step(entry, { _tag: "Tick", now })
      this.alarm = undefined
      this.wakeBy(this.pending.values().reduce((next, { state }) => Math.min(next, Outbound.dueOf(state)), Infinity))
    }
    this.alarm = {
      due,
      fiber: this.engine.fork(Effect.map(Effect.sleep(Math.max(1, Math.ceil(due - this.now()))), ring))
    }
  }
}
