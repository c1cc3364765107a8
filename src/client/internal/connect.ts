/**
 * Puts a client together: its table of handlers, a Session over the transport, and the methods that its user calls.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import * as Tracer from "effect/Tracer"
import { Call } from "../../core/Call.ts"
import { defaultTimeout, onNotification, onRequest, type Route } from "../../core/Connection.ts"
import { Session } from "../../core/Session.ts"
import type { ClientTransport } from "../../core/Transport.ts"
import * as Changes from "../../protocol/internal/changes.ts"
import type { RequestError } from "../../protocol/Errors.ts"
import * as Methods from "../../protocol/Methods.ts"
import * as Revision from "../../protocol/Revision.ts"
import { version } from "../../internal/version.ts"
import * as Answers from "./answers.ts"
import * as Connector from "./connector.ts"
import * as Features from "./features.ts"
import * as Requests from "./requests.ts"
import type { Options, Service } from "./service.ts"
import * as Subscriptions from "./subscriptions.ts"

type Hearing = Extract<Route, { readonly _tag: "Notification" }>

/** The client's table of handlers. Several may hear one notification. */
const makeTable = (
  requests: ReadonlyArray<Route>
): Pick<Service, "hear"> & { readonly route: (name: string) => Route | undefined } => {
  const heard = new Set<Hearing>()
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
        const route = onNotification(method, (params) => handler(params)) as Hearing
        heard.add(route)
        return Effect.addFinalizer(() => Effect.sync(() => heard.delete(route)))
      })
  }
}

export const connect: <R>(
  options: Options<R>
) => Effect.Effect<Service, RequestError, ClientTransport | Scope.Scope | R> = Effect.fnUntraced(function* <R>(
  options: Options<R>
) {
  const { extensions = [], info = { name: "mcp-effect", version }, onLog, timeout = defaultTimeout } = options
  const services = Context.omit(Call, Scope.Scope, Tracer.ParentSpan)(yield* Effect.context<R>()) as Context.Context<R>
  const answerers = Answers.answerersOf(options).map(({ answer, method }) => ({
    method,
    answer: (params: unknown) => Effect.provideContext(answer(params), services)
  }))

  const { hear, route } = makeTable([
    onRequest(Methods.Ping, () => Effect.succeed({})),
    ...answerers.map(({ answer, method }) =>
      onRequest(method, (params, { connection }) =>
        // Only a form or a URL waits for the user.
        method.name === Methods.Elicit.name ? connection.withTimeoutsPaused(answer(params)) : answer(params)
      )
    )
  ])
  const subscriptions = Subscriptions.make(() => connector, { timeout })
  yield* hear(Methods.ResourceUpdated, ({ uri }) => subscriptions.onChange({ _tag: "ResourceUpdated", uri }))
  for (const list of Changes.watchable) {
    yield* hear(Methods.listChanged[list], () => subscriptions.onChange({ _tag: "ListChanged", list }))
  }
  const inTurn = (yield* Semaphore.make(1)).withPermits(1)
  // `onLog` is called as the message comes, when a gateway can still tell whose it is. Only its Effect waits.
  if (onLog) yield* hear(Methods.Log, (message) => inTurn(Effect.provideContext(onLog(message), services)))

  const revisions = Revision.all.filter((revision) => revision.version === (options.revision ?? revision.version))
  if (revisions.length === 0) return yield* Effect.die(new TypeError(`Unknown protocol revision ${options.revision}`))
  const declared =
    extensions.length > 0 ? Object.fromEntries(extensions.map(({ id, settings = {} }) => [id, settings])) : undefined
  const capabilities = { ...Answers.capabilitiesOf(options), extensions: declared }
  const offer = { info, revisions, capabilities, logLevel: options.logLevel ?? (onLog && "info") }
  const open = yield* (yield* Session.current).serve({
    side: "client",
    info,
    revisions,
    route,
    onRefresh: subscriptions.onRefresh
  })
  const connector: Connector.Connector = yield* Connector.make({
    open,
    offer,
    connectTimeout: options.connectTimeout ?? defaultTimeout
  })

  const answer: Service["answer"] = (questions) => Answers.answerAll(answerers, questions)
  const send = Requests.make(connector, {
    timeout,
    answer,
    maxRounds: options.maxRounds ?? 32,
    around: (attempt) =>
      extensions.reduceRight<typeof attempt>(
        (next, { around }) => (around ? (more) => around((own) => next({ ...more, ...own }), client) : next),
        attempt
      )(),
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
