/**
 * What a handler and an extension see of a request. It decides nothing: whatever changes the request is an event for
 * its machine. Its fields are private, so that printing a `Call` shows nothing of the exchange or its credentials.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Formatter from "effect/Formatter"
import type { ProtocolError, RequestError } from "../../protocol/Errors.ts"
import type { Sender } from "../../protocol/machine/Admission.ts"
import * as Inbound from "../../protocol/machine/Inbound.ts"
import * as McpHeaders from "../../protocol/McpHeaders.ts"
import type * as Message from "../../protocol/Message.ts"
import * as Methods from "../../protocol/Methods.ts"
import type { Revision } from "../../protocol/Revision.ts"
import * as Wire from "../../protocol/Wire.ts"
import type { Caller } from "../Call.ts"
import type { Connection, Control, Observer, RequestOptions } from "../Connection.ts"
import type { ExchangeReply } from "../Transport.ts"

/** A request in a driver's hands. */
export interface Serving {
  readonly message: Message.Request
  readonly sender: Sender
  readonly connection: Connection
  readonly reply: ExchangeReply
  readonly state: Inbound.State
  /** Steps the machine and carries out its actions. Gives the progress to send, if there is any. */
  readonly dispatch: (event: Inbound.Event) => Wire.Progress | undefined
  /** Takes the observer of a request that is about to be detached, and gives the way to interrupt its handler. */
  readonly observe: (observer: Observer) => () => void
  readonly notify: Control["notify"]
  readonly request: Control["request"]
}

export class RequestControl implements Control {
  readonly id: Wire.RequestId
  readonly method: string
  readonly params: Wire.JsonObject
  readonly revision: Revision
  readonly #serving: Serving
  #isPrivate = false

  constructor(serving: Serving, params: Wire.JsonObject = serving.message.params) {
    this.#serving = serving
    this.id = serving.message.id
    this.method = serving.message.method
    this.params = params
    this.revision = serving.sender.revision
  }

  // ---- For handlers

  get caller(): Caller {
    this.#isPrivate = true
    const { connection, reply, sender } = this.#serving
    const { link } = connection
    const identity = reply.identity ?? link.identity
    const { capabilities = {}, client } = sender.declared
    const hasScope = (scope: string): boolean => identity?.scopes.includes(scope) ?? link.local === true
    return { identity, hasScope, client, capabilities, link }
  }

  progress({ message, progress, total }: Wire.Progress): Effect.Effect<void> {
    return Effect.suspend(() => {
      const report = { progress, total: Number.isFinite(total) ? total : undefined, message }
      const due = this.#serving.dispatch({ _tag: "Progress", progress: report })
      const progressToken = (this.params as Wire.WithMeta)._meta?.progressToken
      const isFollowed =
        typeof progressToken === "string" || typeof progressToken === "number" || typeof progressToken === "bigint"
      return due && isFollowed
        ? this.notify(Methods.Progress, { progressToken, progress, total: due.total, message })
        : Effect.void
    })
  }

  log(message: Wire.LogMessage): Effect.Effect<void> {
    const { logLevel } = this.revision.stateless ? this.#serving.sender.declared : (this.connection.state ?? {})
    if (!Wire.isWanted(message, logLevel)) return Effect.void
    // A line in a log must not be able to fail the call.
    const send = (data: unknown): Effect.Effect<void> => this.notify(Methods.Log, { ...message, data })
    const { data = null } = message
    return Effect.catchDefect(send(data instanceof Error ? String(data) : data), () => send(Formatter.format(data)))
  }

  notify<P>(method: Methods.Notification<P>, params: P, meta?: Wire.JsonObject): Effect.Effect<void> {
    return this.#serving.notify(method, params, meta)
  }

  release(): void {
    if (Inbound.isOpen(this.#serving.state)) this.#serving.reply.release?.()
  }

  // ---- For extensions

  get connection(): Connection {
    return this.#serving.connection
  }

  get inExchange(): boolean {
    return this.#serving.reply.headers !== undefined
  }

  checkHeaders(mirrors: () => ReadonlyArray<McpHeaders.Mirror>): ProtocolError | undefined {
    const { headers } = this.#serving.reply
    return headers && McpHeaders.check(headers, mirrors(), this.revision.stateless)
  }

  get isPrivate(): boolean {
    return this.#isPrivate || this.#serving.reply.isPrivate === true
  }

  markPrivate(): void {
    this.#isPrivate = true
  }

  withParams(params: Wire.JsonObject): Control {
    this.markPrivate()
    return new RequestControl(this.#serving, params)
  }

  get hasStarted(): boolean {
    return this.#serving.state.runs > 0
  }

  start<A, E, R>(body: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      this.#serving.dispatch({ _tag: "Start" })
      return this.#serving.state._tag === "Done" ? Effect.interrupt : body()
    })
  }

  decline(): void {
    this.#serving.dispatch({ _tag: "Decline" })
  }

  request<P, R>(method: Methods.Request<P, R>, params: P, options?: RequestOptions<R>): Effect.Effect<R, RequestError> {
    return this.#serving.request(method, params, options)
  }

  suspend(interim: Wire.Interim): Effect.Effect<never> {
    return Effect.suspend(() => {
      this.#serving.dispatch({ _tag: "Suspend", interim })
      return Effect.never
    })
  }

  detach(interim: Wire.Interim, observer: Observer): () => void {
    const interrupt = this.#serving.observe(observer)
    this.#serving.dispatch({ _tag: "Detach", interim })
    // It had been cancelled meanwhile, or its interim result could not be written.
    if (this.#serving.state._tag === "Done") observer.onExit(Exit.interrupt())
    return interrupt
  }
}
