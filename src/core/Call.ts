/**
 * The request that a handler is serving. Every handler can use this service, and no Layer has to provide it.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Methods from "../protocol/Methods.ts"
import type { Revision } from "../protocol/Revision.ts"
import type * as Wire from "../protocol/Wire.ts"
import type { ExchangeLink, Identity } from "./Transport.ts"

/** Who is calling. */
export interface Caller {
  /** Who the transport verified. It is absent where nothing is verified, as on stdio. */
  readonly identity: Identity | undefined
  /** Whether the caller holds a scope. Whoever started the process holds them all; an anonymous remote caller none. */
  readonly hasScope: (scope: string) => boolean
  /** What the client says about itself. Nothing vouches for it. */
  readonly client: Wire.Implementation | undefined
  readonly capabilities: Wire.ClientCapabilities
  /** The same object for all the requests that come over one link or in one session. */
  readonly link: ExchangeLink
}

/** A request, as its handler sees it. Handlers mostly use the statics of `Call`. */
export interface Incoming {
  readonly id: Wire.RequestId
  readonly method: string
  /** The params as they came. */
  readonly params: Wire.JsonObject
  readonly revision: Revision
  readonly caller: Caller
  readonly progress: (progress: Wire.Progress) => Effect.Effect<void>
  readonly log: (message: Wire.LogMessage) => Effect.Effect<void>
  /** Sends a notification ahead of the response. After the response it does nothing. */
  readonly notify: <P>(method: Methods.Notification<P>, params: P, meta?: Wire.JsonObject) => Effect.Effect<void>
  readonly release: () => void
}

/** Set within a streaming tool, whose progress reports are its elements and nothing else. */
export const ProgressMuted: Context.Reference<boolean> = Context.Reference("mcp-effect/ProgressMuted", {
  defaultValue: () => false
})

/** The request that the current handler is serving. */
export class Call extends Context.Service<Call, Incoming>()("mcp-effect/Call") {
  /** Who is calling. */
  static override readonly caller: Effect.Effect<Caller, never, Call> = Call.useSync((call) => call.caller)

  /** The request's `_meta`. */
  static readonly meta: Effect.Effect<Wire.JsonObject, never, Call> = Call.useSync(
    (call) => (call.params as Wire.WithMeta)._meta ?? {}
  )

  /** Reports progress, if the caller follows it. A value that does not rise is not sent. */
  static progress(progress: number, details?: Omit<Wire.Progress, "progress">): Effect.Effect<void, never, Call> {
    const report = { progress, total: details?.total, message: details?.message }
    return Effect.contextWith((services: Context.Context<Call>) =>
      Context.get(services, ProgressMuted) ? Effect.void : Context.get(services, Call).progress(report)
    )
  }

  /** Sends a log message to the client, if it asked for this level. */
  static log(level: Wire.LogLevel, data: unknown, logger?: string): Effect.Effect<void, never, Call> {
    return Call.use((call) => call.log({ level, data, logger }))
  }

  /** Sends a custom notification to the caller, ahead of the result. */
  static notify<P>(method: Methods.Notification<P>, params: P): Effect.Effect<void, never, Call> {
    return Call.use((call) => call.notify(method, params))
  }

  /** Frees the connection during a long call, where the client can come back for the result. Elsewhere it does nothing. */
  static readonly release: Effect.Effect<void, never, Call> = Call.useSync((call) => call.release())
}
