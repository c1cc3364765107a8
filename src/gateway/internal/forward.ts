/**
 * Carries one request to the upstream and its answer back. Questions cross in one of four ways:
 *
 * | caller    | upstream  | how                                                                  |
 * | --------- | --------- | -------------------------------------------------------------------- |
 * | handshake | handshake | the upstream's request becomes a request on the call's own stream    |
 * | handshake | stateless | each round's questions become requests, and the gateway calls again  |
 * | stateless | stateless | `input_required` is passed on, with its state sealed to the caller   |
 * | stateless | handshake | the call is suspended while the caller is told `input_required`      |
 *
 * The law holds across the hop. A forwarded tool counts as started, so only an error that is `notRun` can end its call
 * as a JSON-RPC error, and the engine turns any other into `isError`.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Record from "effect/Record"
import * as Semaphore from "effect/Semaphore"
import {
  Call,
  type CallOptions,
  type Client,
  Extension,
  Hooks,
  Methods,
  ProtocolError,
  type RequestError,
  TransportError,
  Validator,
  Wire
} from "../../index.ts"
import { Tasks } from "../../tasks/index.ts"
import type { Listener } from "./activeCall.ts"
import { lost, type SessionState } from "./sessionState.ts"
import { openFor, sealFor, type SuspendedCalls } from "./suspendedCalls.ts"
import { askThrough } from "./upstream.ts"
import { askForVisits, fitted } from "./upstreamErrors.ts"
import type { UpstreamPool } from "./upstreamPool.ts"

/** Forwards the request that is being served, with these params. */
export type Send = <P extends Wire.Resumable, R extends Wire.WithMeta>(
  method: Methods.Request<P, R>,
  params: P
) => Extension.Work<R>

export interface Settings {
  readonly name: string
  readonly pool: UpstreamPool
  readonly suspended: SuspendedCalls
  /** What makes a task here of one at the upstream. There is none until an upstream declares the extension. */
  readonly runner: () => Tasks.TaskRunner["Service"] | undefined
  readonly timeout: Duration.Input
}

const { MetaKey } = Wire
const InputRequired = Validator.wire(Wire.InputRequired)
const questionMethods = [Methods.Elicit, Methods.Sample, Methods.ListRoots] as ReadonlyArray<
  Methods.Request<object, unknown>
>

const onlyReads = new Set([Methods.ReadResource.name, Methods.GetPrompt.name])

/** The keys of `_meta` that describe one hop, and so must not travel over the next. */
const ofOneHop = new Set([
  "progressToken",
  Extension.Abandon.name,
  MetaKey.version,
  MetaKey.capabilities,
  MetaKey.client,
  MetaKey.server,
  MetaKey.logLevel
])

const onward = <A extends Wire.WithMeta>(message: A, dropped: string): A => {
  if (message._meta === undefined && !(dropped in message)) return message
  const { [dropped]: _dropped, ...rest } = message as Wire.JsonObject
  const kept = Object.entries(message._meta ?? {}).filter(([key]) => !ofOneHop.has(key))
  return { ...rest, _meta: kept.length > 0 ? Object.fromEntries(kept) : undefined } as A
}

const unreadable = (why: string): TransportError => TransportError.of("Unreadable", `Invalid result: ${why}`)

const logLevelOf = ({ connection, params, revision }: Hooks.Control): unknown =>
  revision.stateless ? (params as Wire.WithMeta)._meta?.[MetaKey.logLevel] : connection.state?.logLevel

/** What a stateless upstream is told of the caller. An extension of that era means nothing to an earlier caller. */
const capabilitiesOf = ({ caller, revision }: Hooks.Control): Wire.ClientCapabilities => {
  const { elicitation, extensions, roots, sampling } = caller.capabilities
  const usable = revision.stateless ? extensions : extensions && Record.remove(extensions, Tasks.extensionId)
  return { elicitation, roots, sampling, extensions: usable }
}

/** Has a handshake-era caller answer a stateless upstream's questions. */
const answers = (call: Hooks.Control, questions: Wire.Questions): Effect.Effect<Wire.JsonObject, RequestError> =>
  Effect.all(
    Record.map(questions, ({ method: name, params = {} }) => {
      const method = questionMethods.find((known) => known.name === name)
      if (method === undefined) return Effect.fail(unreadable(`unknown question ${Extension.brief(name)}`))
      return Effect.matchEffect(method.params.decode(params), {
        onFailure: (why) => Effect.fail(unreadable(why)),
        // The upstream may have acted before it asked.
        onSuccess: (decoded) => Effect.mapError(askThrough(call)(method, decoded), (error) => error.mayHaveRun())
      })
    }),
    { concurrency: 16 }
  )

export const make = ({ name, pool, runner, suspended, timeout }: Settings): Send => {
  /** The cause may hold a URL or the upstream's stderr, so it goes to the log, and the caller learns only its kind. */
  const failure = (
    { message, reason }: RequestError,
    notRun: boolean,
    state?: SessionState
  ): Effect.Effect<never, ProtocolError> => {
    const what = notRun ? "is unavailable" : "gave no usable answer, and may have run the request"
    const loss =
      ["Closed", "SessionExpired"].includes(reason._tag) && state?.forget()
        ? ". The state of your session may be lost."
        : ""
    const told = `The upstream server ${name} ${what} (${reason._tag})${loss}`
    const error =
      notRun && !loss ? ProtocolError.of("Unavailable", told) : ProtocolError.of("InternalError", told).mayHaveRun()
    return Effect.andThen(Effect.logWarning(`${name} ${what}: ${message}`), Effect.fail(error))
  }

  /**
   * The call becomes a task here, and follows the upstream's. So the task has an owner, which the upstream cannot
   * know, and its result passes through the gateway's middleware.
   */
  const followTask = Effect.fnUntraced(function* (
    call: Hooks.Control,
    client: Client["Service"],
    interim: Wire.Interim,
    options: CallOptions
  ) {
    const phases = Tasks.isDeclared(call) ? yield* runner()?.(call) ?? Effect.undefined : undefined
    if (phases === undefined) return yield* unreadable("a task, although none was agreed on")
    // If no task can be made here, the caller waits for the upstream's as for an ordinary call.
    yield* Effect.ignore(Effect.provideService(phases.begin, Call, call))
    const inTurn = Semaphore.makeUnsafe(1).withPermits(1)
    const answer = (questions: Wire.Questions) => inTurn(Effect.provideService(phases.gather(questions), Call, call))
    return yield* Tasks.client.resolve!(
      interim,
      { ...client, answer },
      { ...options, onProgress: (report) => call.progress(report) }
    )!
  })

  /** `current` is the caller's request that is waiting now, which changes when a call is suspended and resumed. */
  const exchange = <P extends Wire.Resumable, R extends Wire.WithMeta>(
    client: Client["Service"],
    method: Methods.Request<P, R>,
    params: P,
    current: () => Hooks.Control,
    state: SessionState | undefined
  ): Effect.Effect<R, ProtocolError> => {
    const call = current()
    const onProgress: CallOptions["onProgress"] =
      params._meta?.progressToken === undefined ? undefined : (report) => current().progress(report)
    const meta = pool.isStateless()
      ? { [MetaKey.capabilities]: capabilitiesOf(call), [MetaKey.logLevel]: logLevelOf(call) }
      : undefined
    let hasAsked = false

    const round = (sent: P, count: number): Effect.Effect<R, RequestError> => {
      const onInterim = (interim: Wire.Interim): Effect.Effect<unknown, RequestError> =>
        Effect.gen(function* () {
          hasAsked = true
          if (interim.resultType === "task") return yield* followTask(call, client, interim, { timeout, meta })
          if (interim.resultType !== "input_required") return yield* unreadable("an unknown resultType")
          const { inputRequests, requestState } = yield* Effect.mapError(InputRequired.decode(interim), unreadable)
          if (call.revision.stateless) {
            const sealed = requestState && (yield* sealFor(call, requestState))
            return yield* call.suspend({
              ...onward(interim as Wire.Interim & Wire.WithMeta, "requestState"),
              requestState: sealed
            })
          }
          if (count >= Extension.maxRounds) return yield* unreadable(`still asking after ${count} rounds`)
          const inputResponses = inputRequests && (yield* answers(call, inputRequests))
          return yield* round({ ...sent, inputResponses, requestState }, count + 1)
        })
      const request = (more?: Wire.JsonObject): Effect.Effect<R, RequestError> =>
        client.request(method, sent, { timeout, meta: more ? { ...meta, ...more } : meta, onProgress, onInterim })
      const mayBeTask = method.name === Methods.CallTool.name && Tasks.isDeclared(call)
      return mayBeTask ? Effect.suspend(() => Tasks.client.around!(request, client)) : request()
    }

    // `task` asks for the tasks of 2025-11-25, which the gateway has no methods for.
    return Effect.matchEffect(round(onward(params, "task"), 0), {
      onSuccess: (result) => Effect.succeed(onward(result, "resultType")),
      onFailure: (error) =>
        error instanceof ProtocolError ? Effect.fail(error) : failure(error, error.notRun && !hasAsked, state)
    })
  }

  const send = <P extends Wire.Resumable, R extends Wire.WithMeta>(
    method: Methods.Request<P, R>,
    params: P,
    current: () => Hooks.Control,
    listener: Listener
  ): Extension.Work<R> => {
    const log = logLevelOf(current()) ? (message: Wire.LogMessage) => current().log(message) : undefined
    const target = method.subject === "name" ? `${method.name} ${current().params.name}` : method.name
    return pool.use(
      current(),
      { ask: listener.ask, presence: listener.presence, log, target },
      (upstream, turn, own) => {
        // Nobody would read the news of a loss in the answer to a completion.
        const state = method.name === Methods.Complete.name ? undefined : own
        const begin = (client: Client["Service"]): Effect.Effect<R, ProtocolError> => {
          if (state?.isLost(client.server)) {
            // Yielding lets the calls that were read together with this one arrive first.
            return Effect.flatMap(Effect.yieldNow, () => (state.forget(), Effect.fail(lost(name))))
          }
          const exchanged = exchange(client, method, params, current, state)
          if (state === undefined || upstream.isSessionless?.() || onlyReads.has(method.name)) return exchanged
          return Effect.onExit(exchanged, (exit) => {
            if (Exit.hasFails(exit)) return Effect.void
            state.keepIn(client.server)
            upstream.hasState = true
            return Effect.void
          })
        }
        return Effect.matchEffect(upstream.client, {
          onFailure: (error) => failure(error, true),
          onSuccess: (client) => Effect.flatMapEager(turn, () => begin(client))
        })
      }
    )
  }

  const route = <P extends Wire.Resumable, R extends Wire.WithMeta>(
    call: Hooks.Control,
    method: Methods.Request<P, R>,
    params: P
  ): Extension.Work<R> => {
    const direct = (sent: P, listener: Listener = {}) => send(method, sent, () => call, listener)
    const { requestState } = params
    if (pool.isStateless()) {
      if (!requestState || !call.revision.stateless) return direct(params)
      return Effect.flatMap(openFor(call, requestState), (own) => direct({ ...params, requestState: own }))
    }
    const { elicitation, roots, sampling } = call.caller.capabilities
    const canBeAsked = method.subject !== undefined && (elicitation ?? roots ?? sampling) !== undefined
    if (!call.revision.stateless) return direct(params, canBeAsked ? { ask: askThrough(call) } : {})
    if (requestState) return suspended.resume(call, params)
    const sent = { ...params, inputResponses: undefined }
    return canBeAsked
      ? suspended.start(call, (current, listener) => send(method, sent, current, listener))
      : direct(sent)
  }

  return (method, params) =>
    Effect.flatMap(Hooks.control, (call) =>
      Effect.catch(
        route(call, method, params),
        (error) => (method.subject && askForVisits(error, call)) || Effect.fail(fitted(error, call.revision))
      )
    )
}
