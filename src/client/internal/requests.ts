/**
 * What happens around each request of a client: the envelope, progress, rounds of questions, and repeating a request
 * that the server has said it did not run.
 */
import type * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import * as Tracer from "effect/Tracer"
import type { RequestOptions } from "../../core/Connection.ts"
import { brief, ProtocolError, type RequestError, TransportError } from "../../protocol/Errors.ts"
import { Abandon } from "../../protocol/internal/abandon.ts"
import * as Methods from "../../protocol/Methods.ts"
import * as Validator from "../../schema/Validator.ts"
import * as Wire from "../../protocol/Wire.ts"
import type { Connector } from "./connector.ts"

/** How one call is made. */
export interface CallOptions {
  /** How long to wait for the server. The time that a user takes over a question is not counted. */
  readonly timeout?: Duration.Input | undefined
  /** Lets each progress report restart the timeout, up to this total. */
  readonly maxTimeout?: Duration.Input | undefined
  /** Gets each report in order, and has finished with them all before the call returns. */
  readonly onProgress?: ((progress: Wire.Progress) => Effect.Effect<void>) | undefined
  /** Added to the request's `_meta`. */
  readonly meta?: Wire.JsonObject | undefined
  /** Takes over from the client when a result is not final, unless it returns nothing. For extensions and gateways. */
  readonly onInterim?: ((interim: Wire.Interim) => Effect.Effect<unknown, RequestError> | undefined) | undefined
}

/** What a request of any method can be given. */
export interface SendOptions
  extends CallOptions, Pick<RequestOptions<never>, "inputSchema" | "mirrors" | "onNotification"> {
  /** Gets each report as it arrives, where `onProgress` could fall behind and lose some. */
  readonly onReport?: RequestOptions<never>["onProgress"]
}

export type Send = <P, R>(
  method: Methods.Request<P, R>,
  params: P,
  options?: SendOptions
) => Effect.Effect<R, RequestError>

/** Sends one request, with more in its `_meta`. */
export type Attempt<A> = (more?: Wire.JsonObject) => Effect.Effect<A, RequestError>

export interface Settings {
  /** Has the extensions wrap a request of `tools/call`. */
  readonly around: <A>(attempt: Attempt<A>) => Effect.Effect<A, RequestError>
  readonly timeout: Duration.Input
  readonly maxRounds: number
  readonly answer: (questions: Wire.Questions) => Effect.Effect<Wire.JsonObject, ProtocolError>
  /** Has an extension turn its interim result into the final one. */
  readonly resolve: (interim: Wire.Interim, options: CallOptions) => Effect.Effect<unknown, RequestError> | undefined
}

export const unreadable = (what: string, why: string): TransportError =>
  TransportError.of("Unreadable", `Invalid result of ${what}: ${why}`)

const InputRequired = Validator.wire(Wire.InputRequired)

/** The reports that may wait for a slow `onProgress`. Beyond that the oldest are dropped. */
const maxWaitingReports = 1024

/** Another replica may take what one that is shutting down has refused. */
const isDraining = ({ notRun, reason }: RequestError): boolean =>
  notRun === true && reason._tag === "Unavailable" && Predicate.hasProperty(reason.data, "draining")

const whileDraining = <A>(
  once: Effect.Effect<A, RequestError>,
  error: RequestError,
  left = 5
): Effect.Effect<A, RequestError> =>
  left > 0 && isDraining(error)
    ? Effect.catch(Effect.delay(once, 400 / 2 ** left), (again) => whileDraining(once, again, left - 1))
    : Effect.fail(error)

/** A result that is not the final one, and the span of its request, under which the call goes on. */
class Unfinished extends Data.Class<{ readonly interim: Wire.Interim; readonly span: Tracer.AnySpan | undefined }> {
  static of(this: void, interim: Wire.Interim): Effect.Effect<Unfinished> {
    return Effect.map(
      Effect.serviceOption(Tracer.ParentSpan),
      (span) => new Unfinished({ interim, span: Option.getOrUndefined(span) })
    )
  }
}

const neverSent = (error: RequestError): RequestError =>
  error._tag === "TransportError" ? error.unsent() : new ProtocolError({ reason: error.reason, notRun: true })

/** Runs a request, and gives its progress to a handler in order. */
export const following = <A, E>(
  onProgress: (progress: Wire.Progress) => Effect.Effect<void>,
  run: (report: (progress: Wire.Progress) => void) => Effect.Effect<A, E>
): Effect.Effect<A, E> =>
  Effect.flatMap(Queue.sliding<Wire.Progress, Cause.Done>(maxWaitingReports), (reports) => {
    const call = Effect.ensuring(
      Effect.exit(run((progress) => Queue.offerUnsafe(reports, progress))),
      Queue.end(reports)
    )
    return Effect.flatten(
      Effect.zipWith(call, Stream.runForEach(Stream.fromQueue(reports), onProgress), (exit) => exit, {
        concurrent: true
      })
    )
  })

export const make =
  (connector: Connector, settings: Settings): Send =>
  <P, R>(method: Methods.Request<P, R>, params: P, options: SendOptions = {}) => {
    const { inputSchema, maxTimeout, meta, mirrors, onNotification, timeout = settings.timeout } = options
    const decode = <A>(shape: Validator.Validator<A>, json: unknown): Effect.Effect<A, TransportError> =>
      Effect.mapError(shape.decode(json), (why) => unreadable(method.name, why))

    const abandon = (interim: Wire.Interim): Effect.Effect<void> => {
      const ticket = (interim as Wire.WithMeta)._meta?.[Abandon.name]
      const send = make(connector, settings)
      return Predicate.isString(ticket)
        ? Effect.ignore(send(Abandon, { ticket }, { timeout: "2 seconds" }))
        : Effect.void
    }

    const run = (onProgress?: (progress: Wire.Progress) => void): Effect.Effect<R, RequestError> => {
      const round = (sent: P, count: number): Effect.Effect<R, RequestError> => {
        const attempt: Attempt<R | Unfinished> = (more) =>
          Effect.flatMapEager(Effect.mapErrorEager(connector.live(timeout), neverSent), ({ connection, envelope }) =>
            connection.request(method as Methods.Request<P, R | Unfinished>, sent, {
              timeout,
              maxTimeout,
              meta: meta || more ? { ...envelope, ...meta, ...more } : envelope,
              mirrors,
              inputSchema,
              onProgress,
              onNotification,
              onInterim: Unfinished.of
            })
          )
        const once = Effect.suspend(() =>
          method.name === Methods.CallTool.name ? settings.around(attempt) : attempt()
        )
        // What follows an interim result is outside the repeat, and cannot promise that the call has done nothing.
        const onSuccess = (answer: R | Unfinished): Effect.Effect<R, RequestError> => {
          if (!(answer instanceof Unfinished)) return Effect.succeed(answer)
          const rest = Effect.mapError(finish(answer.interim, count + 1), (error) => error.mayHaveRun())
          return answer.span ? Effect.withParentSpan(rest, answer.span) : rest
        }
        const onFailure = (error: RequestError): Effect.Effect<R, RequestError> =>
          Effect.flatMap(error.reason._tag === "SessionExpired" ? once : whileDraining(once, error), onSuccess)
        return Effect.matchEffect(once, { onSuccess, onFailure })
      }

      const finish = (interim: Wire.Interim, count: number): Effect.Effect<R, RequestError> =>
        Effect.gen(function* () {
          const resolved = options.onInterim?.(interim) ?? settings.resolve(interim, options)
          if (resolved) return yield* decode(method.result, yield* resolved)
          if (interim.resultType !== "input_required") {
            return yield* unreadable(method.name, `unknown resultType ${brief(interim.resultType)}`)
          }
          if (count > settings.maxRounds) {
            return yield* ProtocolError.of(
              "InternalError",
              `The server still asks for input after ${settings.maxRounds} rounds`
            )
          }
          const { inputRequests, requestState } = yield* decode(InputRequired, interim)
          const inputResponses =
            inputRequests && (yield* Effect.onError(settings.answer(inputRequests), () => abandon(interim)))
          return yield* round({ ...params, inputResponses, requestState }, count)
        })

      return round(params, 0)
    }
    return options.onProgress ? following(options.onProgress, run) : run(options.onReport)
  }
