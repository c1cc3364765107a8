/**
 * Streamable HTTP, in both eras: each frame is a POST, and a request's answers come in its response. A call fails as
 * soon as its answer can no longer come. If `initialize` finds no such endpoint, the link turns to HTTP+SSE.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import * as Scope from "effect/Scope"
import type { Frame, ExchangeLink, Outgoing, Receiver } from "../../../../core/Transport.ts"
import { versionHeader } from "../../../../protocol/McpHeaders.ts"
import { brief, TransportError } from "../../../../protocol/Errors.ts"
import * as Events from "./events.ts"
import { type Headers, isOk, nameOf, type Response, text } from "./fetcher.ts"
import * as SseClient from "./sseClient.ts"
import { explanationIn, refusal, type RemoteServer } from "./remoteServer.ts"
import * as GetStreams from "./getStreams.ts"

type Sent = Effect.Effect<void, TransportError>

const postHeaders = { "content-type": "application/json", accept: `application/json, ${Events.mediaType}` }

/** How long connecting waits for the session's stream, since some servers hold its head back until they send. */
const streamPatience = "1 second"
const goodbyePatience = "2 seconds"

/** The specification says 404. Servers built from the official SDK's examples say 400, in these words. */
const isForgotten = (status: number, body: string): boolean =>
  status === 404 || (status === 400 && /no valid session id|server not initialized/i.test(body))

/** The methods that do no harm if they arrive twice. */
const harmless =
  /^(server\/discover|initialize|ping|notifications\/(initialized|cancelled)|(tools|prompts|resources(\/templates)?)\/list|resources\/(read|(un)?subscribe)|prompts\/get|completion\/complete|tasks\/get|subscriptions\/listen)$/

const suggestsLegacy = (status: number): boolean => status === 400 || status === 404 || status === 405

export const open: (
  remote: RemoteServer,
  receiver: Receiver,
  onHandshake: (hasSession: boolean) => void
) => Effect.Effect<ExchangeLink["send"], never, Scope.Scope> = Effect.fnUntraced(
  function* (remote, receiver, onHandshake) {
    const { sessionHeader, url } = remote
    const scope = yield* Effect.scope
    const context = yield* Effect.context()
    const expired = (): TransportError => TransportError.of("SessionExpired", `${nameOf(url)} has ended the session`)
    /** Holds the session's id, once the server has given one. */
    let named: Headers | undefined
    let session: GetStreams.Session | undefined
    let legacy: ExchangeLink["send"] | undefined
    let isExpired = false
    let isListening = false

    const expire = (): void => {
      isExpired = true
      receiver.close(expired())
    }

    const sessionOf = ({ revision }: Outgoing): GetStreams.Session => ({
      remote,
      expire,
      headers: { ...named, [versionHeader]: revision!.version }
    })

    yield* Effect.addFinalizer(() => {
      if (named === undefined || isExpired) return Effect.void
      const goodbye = { method: "DELETE", url, headers: session?.headers ?? named, isBackground: true }
      const saying = remote.send(goodbye, () => Effect.void)
      return Effect.ignore(Effect.timeout(Effect.interruptible(saying), goodbyePatience))
    })

    const startListening = Effect.fnUntraced(function* (outgoing: Outgoing) {
      const ready = yield* Latch.make()
      const onOpen = (): void => {
        isListening = true
        ready.openUnsafe()
      }
      yield* GetStreams.listen((session = sessionOf(outgoing)), onOpen, receiver).pipe(
        Effect.ensuring(ready.open),
        Effect.setContext(context),
        Effect.forkIn(scope)
      )
      yield* Effect.timeoutOption(ready.await, streamPatience)
    })

    const turnToLegacy = Effect.fnUntraced(function* (frame: Frame, outgoing: Outgoing, otherwise: Sent) {
      const trial = yield* Scope.fork(scope)
      const opened = yield* Effect.result(Scope.provide(SseClient.open(remote, receiver), trial))
      if (opened._tag === "Success") return yield* (legacy = opened.success)(frame, () => outgoing)
      yield* Scope.close(trial, Exit.void)
      return yield* opened.failure.reason._tag === "Unauthorized" ? opened.failure : otherwise
    })

    // Each of these three reads a response, and succeeds with what is left to do once it has been let go of.

    const onRefusal = (response: Response, frame: Frame, outgoing: Outgoing): Effect.Effect<Sent> =>
      Effect.map(explanationIn(response), (body) => {
        const { status } = response
        if (named && isForgotten(status, body)) {
          expire()
          return Effect.fail(expired())
        }
        const report = Effect.suspend(() =>
          status !== 401 && body.includes('"jsonrpc"') && outgoing.receive?.(body)
            ? Effect.void
            : Effect.fail(refusal(response, body))
        )
        return outgoing.handshake && suggestsLegacy(status) ? turnToLegacy(frame, outgoing, report) : report
      })

    const onStream = (response: Response, outgoing: Outgoing): Effect.Effect<Sent> => {
      const position: Events.Position = {}
      const onBreak = (error: TransportError): Sent =>
        error.reason._tag === "Closed" && position.lastEventId !== undefined && !outgoing.revision?.stateless
          ? GetStreams.resume(sessionOf(outgoing), position, outgoing.receive!)
          : Effect.fail(error)
      return Effect.match(GetStreams.frames(remote, response, position, outgoing.receive!), {
        onFailure: onBreak,
        onSuccess: (isSettled) =>
          isSettled ? Effect.void : onBreak(TransportError.of("Closed", "The stream ended before the answer"))
      })
    }

    const onBody = (response: Response, { receive }: Outgoing): Effect.Effect<Sent, TransportError> =>
      Effect.map(text(response, remote.maxFrameBytes), (body) => {
        // Some servers accept a request and answer it on the session's stream.
        if (response.status === 202 && isListening) return Effect.void
        if (/^\s*[{[]/.test(body) && receive!(body)) return Effect.void
        const got = `HTTP ${response.status}, ${body === "" ? "no body" : JSON.stringify(brief(body, 80))}`
        return Effect.fail(TransportError.of("Unreadable", `${nameOf(url)} did not answer the request (${got})`))
      })

    return (frame, describe) => {
      if (legacy) return legacy(frame, describe)
      const outgoing = describe()
      const isCall = outgoing.receive !== undefined
      const headers = { ...postHeaders, ...named, ...outgoing.headers }
      const onResponse = (response: Response): Effect.Effect<Sent, TransportError> => {
        if (!isOk(response)) return onRefusal(response, frame, outgoing)
        const id = outgoing.handshake && response.header(sessionHeader)
        if (id) named = { [sessionHeader]: id }
        if (outgoing.handshake) onHandshake(Boolean(id))
        if (isCall) return Events.isStream(response) ? onStream(response, outgoing) : onBody(response, outgoing)
        // The first notification of a session is the one that completes the handshake.
        const completes = session === undefined && outgoing.revision?.stateless === false
        return Effect.succeed(completes ? startListening(outgoing) : Effect.void)
      }
      const isRepeatable = (): boolean => harmless.test(JSON.parse(frame).method)
      return Effect.flatten(
        remote.send({ method: "POST", url, headers, body: frame, isCall, isRepeatable }, onResponse)
      )
    }
  }
)
