/**
 * Telemetry is a set of hooks. It reports to Effect's own Tracer and metrics, so any exporter serves, and the engine
 * knows nothing of it: without this Layer, none of it runs or is loaded.
 */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Connection } from "../core/Connection.ts"
import * as Hooks from "../core/Hooks.ts"
import { Bag } from "../internal/bag.ts"
import type { ProtocolError } from "../protocol/Errors.ts"
import * as Revision from "../protocol/Revision.ts"
import * as Durations from "./internal/durations.ts"
import { observe, type Operation, type Settings } from "./internal/operation.ts"
import { inject } from "./internal/propagation.ts"

/** What is recorded. */
export interface Options {
  /** Also record arguments, results and the text of errors, all of which can hold users' data. The default is false. */
  readonly content?: boolean | undefined
}

/** Only the handshake era has sessions. */
const timeSession = ({ record }: Settings, connection: Connection, context: Context.Context<never>): void => {
  const clock = Context.get(context, Clock.Clock)
  const began = clock.monotonicTimeNanosUnsafe()
  connection.onEnd(({ reason }) => {
    const revision = Revision.find(connection.state?.version)
    if (revision === undefined || revision.stateless) return
    const isOrderly = reason._tag === "Closed" && !reason.exit
    const attributes = { "mcp.protocol.version": revision.version, "error.type": isOrderly ? undefined : reason._tag }
    record(`mcp.${connection.side}.session.duration`, clock.monotonicTimeNanosUnsafe() - began, attributes, context)
  })
}

const hooks = (settings: Settings): Hooks.Hooks => {
  const operations = new Bag<{ readonly call: Hooks.Control; readonly operation: Operation }>()
  return {
    onConnection: (connection) => Effect.map(Effect.context(), (context) => timeSession(settings, connection, context)),
    serve: (next, call) => {
      let forget: (() => void) | undefined
      return observe(
        settings,
        { kind: "server", method: call.method, params: call.params, version: call.revision.version },
        (operation) => {
          operation.identify(call.id)
          forget = operations.add({ call, operation })
          return next
        },
        () => {
          forget?.()
          return { started: call.hasStarted, codeOf: (error: ProtocolError) => error.toWire(call.revision).code }
        }
      )
    },
    // An interim result ends the span well, whatever then becomes of the handler.
    onOutcome: ({ call }, { _tag }) =>
      call && _tag === "Interim"
        ? Effect.sync(() => operations.find((each) => each.call === call)?.operation.answered())
        : Effect.void,
    hear: (next, notification) => observe(settings, { ...notification, kind: "server" }, () => next),
    request: (next, options, request) =>
      observe(
        settings,
        { ...request, kind: "client", inputSchema: options.inputSchema },
        ({ answered, identify, span }) => {
          const { meta, onInterim } = options
          return next({
            ...options,
            meta: inject(span, meta),
            onId: identify,
            onInterim: onInterim && ((interim) => Effect.andThen(Effect.sync(answered), () => onInterim(interim)))
          })
        }
      ),
    notify: (next, meta, notification) =>
      observe(settings, { ...notification, kind: "client" }, ({ span }) => next(inject(span, meta)))
  }
}

/**
 * Traces and times the servers and clients that it is provided to.
 *
 * @example
 * ```ts
 * import { Layer } from "effect"
 * import { Server, Stdio } from "mcp-effect"
 * import { Telemetry } from "mcp-effect/telemetry"
 *
 * const Main = Server.layer({ name: "weather", version: "1.0.0" }).pipe(Layer.provide([Stdio.layer, Telemetry.layer()]))
 * ```
 */
export const layer = ({ content = false }: Options = {}): Layer.Layer<never> =>
  Hooks.layer(
    "telemetry",
    Effect.sync(() => hooks({ content, record: Durations.make() }))
  )
