/**
 * What a client is given, and what it can do.
 */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { ProtocolError, RequestError, TransportError } from "../../protocol/Errors.ts"
import type * as Methods from "../../protocol/Methods.ts"
import type * as Revision from "../../protocol/Revision.ts"
import type * as Wire from "../../protocol/Wire.ts"
import type * as Answers from "./answers.ts"
import type * as Features from "./features.ts"
import type { ServerDescription } from "./negotiation.ts"
import type * as Requests from "./requests.ts"
import type * as Subscriptions from "./subscriptions.ts"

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
  /** Wraps each request of a `tools/call` up to its answer, final or not, and may add to its `_meta`. */
  readonly around?: (<A>(send: Requests.Attempt<A>, client: Service) => Effect.Effect<A, RequestError>) | undefined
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
  /** How many rounds of questions one call may take. The default is 32. */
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
