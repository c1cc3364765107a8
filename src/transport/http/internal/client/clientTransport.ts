/**
 * The client's side of Streamable HTTP and of HTTP+SSE. Each uses the `HttpClient` and the `Authorizer` that are
 * provided to its Layer, and needs neither.
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { ClientTransport, type ExchangeLink, type Open, type Receiver } from "../../../../core/Transport.ts"
import type { TransportError } from "../../../../protocol/Errors.ts"
import { Authorizer } from "../../Authorizer.ts"
import * as SseClient from "./sseClient.ts"
import { bearer, type Options, settle } from "./clientOptions.ts"
import * as RemoteServer from "./remoteServer.ts"
import * as HttpClientFetcher from "./httpClientFetcher.ts"
import * as StreamableClient from "./streamableClient.ts"

export { Authorizer } from "../../Authorizer.ts"
export type { Options as ClientOptions } from "./clientOptions.ts"

interface Binding {
  readonly exchanges: boolean
  readonly open: (
    remote: RemoteServer.RemoteServer,
    receiver: Receiver,
    onHandshake: (hasSession: boolean) => void
  ) => Effect.Effect<ExchangeLink["send"], TransportError, Scope.Scope>
}

const layer = <R>(
  url: string | URL,
  options: Options<R>,
  { exchanges, open }: Binding
): Layer.Layer<ClientTransport, never, R> =>
  Layer.effect(
    ClientTransport,
    Effect.gen(function* () {
      const { token } = options
      const services = yield* Effect.context<R>()
      const credentials =
        token && Effect.map(Effect.provideContext(bearer(token), services), (headers) => ({ headers }))
      const authorizer = credentials
        ? { authorize: () => credentials }
        : Option.getOrUndefined(yield* Effect.serviceOption(Authorizer))
      const openFetcher = yield* HttpClientFetcher.choose(options.trace)

      const connect: Open = Effect.fnUntraced(function* (accept) {
        const settings = yield* settle(url, options, authorizer)
        let hasSession = true
        const isSessionless = (): boolean => !hasSession
        const receiver = accept({ exchanges, isSessionless, send: (frame, outgoing) => send(frame, outgoing) })
        const remote = RemoteServer.make(settings, yield* openFetcher, (step) => receiver.withTimeoutsPaused(step))
        const send: ExchangeLink["send"] = yield* open(remote, receiver, (has) => (hasSession = has))
      })
      return { connect, reconnect: "onDemand" as const }
    })
  )

/** Reaches a server over Streamable HTTP, in either era, or over HTTP+SSE if that is all that the URL offers. */
export const client = <R = never>(
  url: string | URL,
  options: Options<R> = {}
): Layer.Layer<ClientTransport, never, R> => layer(url, options, { exchanges: true, open: StreamableClient.open })

/** Reaches a server over HTTP+SSE, the transport with two endpoints. The URL is that of the event stream. */
export const sseClient = <R = never>(
  url: string | URL,
  options: Options<R> = {}
): Layer.Layer<ClientTransport, never, R> => layer(url, options, { exchanges: false, open: SseClient.open })
