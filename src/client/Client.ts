/**
 * The client: the same Session as the server's, with another table of handlers, over whichever transport is provided.
 * It finds the server's era by itself, and looks the same to its user in both.
 */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import * as Tracer from "effect/Tracer"
import { Call } from "../core/Call.ts"
import { onNotification, onRequest, type Route } from "../core/Connection.ts"
import { Session } from "../core/Session.ts"
import { defaultTimeout } from "../core/session/Outbox.ts"
import type { ClientTransport } from "../core/Transport.ts"
import * as Changes from "../protocol/Changes.ts"
import type { ProtocolError, RequestError, TransportError } from "../protocol/Errors.ts"
import * as Methods from "../protocol/Methods.ts"
import * as Revision from "../protocol/Revision.ts"
import type * as Wire from "../protocol/Wire.ts"
import { version } from "../version.ts"
import * as Answers from "./Answers.ts"
import * as Connector from "./Connector.ts"
import * as Features from "./Features.ts"
import type { ServerDescription } from "./Negotiation.ts"
import * as Requests from "./Requests.ts"
import * as Subscriptions from "./Subscriptions.ts"

/** An extension that the client declares. */
export interface Extension {
  readonly id: string
  readonly settings?: Wire.JsonObject | undefined
  /** Turns an interim result of this extension into the final result. It returns nothing for any other. */
  readonly resolve?:
    | ((
        interim: Wire.Interim,
        client: Service,
        options: Requests.CallOptions
      ) => Effect.Effect<unknown, RequestError> | undefined)
    | undefined
}

/** How a client behaves. Its capabilities follow from the handlers that are given. */
export interface Options<R = never> extends Answers.Handlers<R> {
  /** The name and version that servers see. */
  readonly info?: Wire.Implementation | undefined
  /** Speak this revision and no other. */
  readonly revision?: Revision.Version | undefined
  /** How long a call waits for the server. The default is a minute. */
  readonly timeout?: Duration.Input | undefined
  /** How long connecting and negotiating may take. The default is a minute. */
  readonly connectTimeout?: Duration.Input | undefined
  /** How many rounds of questions one call may take. The default is 16. */
  readonly maxRounds?: number | undefined
  /** Gets the server's log messages. */
  readonly onLog?: ((message: Wire.LogMessage) => Effect.Effect<void, never, R>) | undefined
  /** The least severe level to ask for. With `onLog`, the default is `info`. */
  readonly logLevel?: Wire.LogLevel | undefined
  readonly extensions?: ReadonlyArray<Extension> | undefined
}

/** What a client does. Calls run concurrently, and interrupting one cancels it at the server. */
export interface Service extends Features.Features {
  /** What the server said about itself when the client last connected. */
  readonly server: ServerDescription
  /** Succeeds once the server has agreed. The Stream holds the changes from then until the scope closes, with repeats merged. */
  readonly subscribe: (
    interest: Subscriptions.Interest
  ) => Effect.Effect<Stream.Stream<Wire.Change, RequestError>, RequestError, Scope.Scope>
  /** Waits until the connection has ended and no other will follow, and says why. */
  readonly ended: Effect.Effect<TransportError>
  /** Checks that the server answers. */
  readonly ping: Effect.Effect<void, RequestError>
  /** Sends a request of any method. */
  readonly request: Requests.Send
  /** Sends a notification of any method, unless the revision in use lacks it. */
  readonly notify: <P>(method: Methods.Notification<P>, params: P) => Effect.Effect<void, RequestError>
  /** Handles a notification from the server until the scope closes. */
  readonly hear: <P>(
    method: Methods.Notification<P>,
    handler: (params: P) => Effect.Effect<void>
  ) => Effect.Effect<void, never, Scope.Scope>
  /** Has the client's handlers answer questions that came by other means, such as in a task. */
  readonly answer: (questions: Wire.Questions) => Effect.Effect<Wire.JsonObject, ProtocolError>
}

/** The client's table of handlers. Several may hear one notification. */
const makeTable = (
  requests: ReadonlyArray<Route>
): Pick<Service, "hear"> & { readonly route: (name: string) => Route | undefined } => {
  const heard = new Set<Extract<Route, { readonly _tag: "Notification" }>>()
  return {
    route: (name) => {
      const all = [...heard].filter(({ method }) => method.name === name)
      if (all.length === 0) return requests.find(({ method }) => method.name === name)
      return onNotification(all[0]!.method, (params, connection) =>
        Effect.forEach(all, ({ handle }) => handle(params, connection), { discard: true })
      )
    },
    hear: (method, handler) =>
      Effect.suspend(() => {
        const route = onNotification(method, (params) => handler(params)) as Extract<
          Route,
          { readonly _tag: "Notification" }
        >
        heard.add(route)
        return Effect.addFinalizer(() => Effect.sync(() => heard.delete(route)))
      })
  }
}

const make = Effect.fnUntraced(function* <R>(options: Options<R>) {
  const { extensions = [], info = { name: "mcp-effect", version }, onLog, timeout = defaultTimeout } = options
  const services = Context.omit(Call, Scope.Scope, Tracer.ParentSpan)(yield* Effect.context<R>()) as Context.Context<R>
  const answerers = Answers.answerersOf(options).map(({ answer, method }) => ({
    method,
    answer: (params: unknown) => Effect.provideContext(answer(params), services)
  }))

  const { hear, route } = makeTable([
    onRequest(Methods.Ping, () => Effect.succeed({})),
    ...answerers.map(({ answer, method }) =>
      onRequest(method, (params, call) => call.connection.patiently(answer(params)))
    )
  ])
  const subscriptions = Subscriptions.make(() => connector, { timeout })
  for (const method of [...Object.values(Methods.listChanged), Methods.ResourceUpdated] as ReadonlyArray<
    Methods.Notification<{}>
  >) {
    yield* hear(method, (params) => Effect.sync(() => subscriptions.onChange(Changes.read(method.name, params)!)))
  }
  if (onLog) yield* hear(Methods.Log, (message) => Effect.provideContext(onLog(message), services))

  const revisions = Revision.all.filter((revision) => revision.version === (options.revision ?? revision.version))
  if (revisions.length === 0) return yield* Effect.die(new TypeError(`Unknown protocol revision ${options.revision}`))
  const declared =
    extensions.length > 0 ? Object.fromEntries(extensions.map(({ id, settings = {} }) => [id, settings])) : undefined
  const capabilities = { ...Answers.capabilitiesOf(options), extensions: declared }
  const offer = { info, revisions, capabilities, logLevel: options.logLevel ?? (onLog && "info") }
  const open = yield* (yield* Session.current).serve({ side: "client", info, revisions, route })
  const connector: Connector.Connector = yield* Connector.make({
    open,
    offer,
    connectTimeout: options.connectTimeout ?? defaultTimeout
  })

  const answer: Service["answer"] = (questions) => Answers.answerAll(answerers, questions)
  const send = Requests.make(connector, {
    timeout,
    answer,
    maxRounds: options.maxRounds ?? 16,
    resolve: (interim, call) =>
      extensions.map(({ resolve }) => resolve?.(interim, client, call)).find((found) => found !== undefined)
  })

  const client: Service = {
    ...Features.make(connector, send),
    get server() {
      return connector.last().server
    },
    subscribe: subscriptions.subscribe,
    ended: connector.ended,
    hear,
    answer,
    // The stateless era has no ping, and discovery is its cheapest request.
    ping: Effect.suspend(() =>
      Effect.asVoid(connector.last().revision.stateless ? send(Methods.Discover, {}) : send(Methods.Ping, {}))
    ),
    notify: (method, params) =>
      Effect.flatMap(
        Effect.suspend(() => connector.live(timeout)),
        (live) =>
          Methods.existsIn(method, live.revision) ? live.connection.notify(method, params, live.envelope) : Effect.void
      )
  }
  return client
})

/** A connection to one server. */
export class Client extends Context.Service<Client, Service>()("mcp-effect/Client") {
  /** Connects over the transport that is provided, until the scope closes. Use it for several clients in one app. */
  static make<R = never>(
    options: Options<R> = {}
  ): Effect.Effect<Service, RequestError, ClientTransport | Scope.Scope | R> {
    return make(options)
  }

  /** Connects over the transport that is provided, for as long as the Layer lives. */
  static layer<R = never>(
    options: Options<R> = {}
  ): Layer.Layer<Client, RequestError, ClientTransport | Exclude<R, Scope.Scope>> {
    return Layer.effect(Client, make(options))
  }
}
