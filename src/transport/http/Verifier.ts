/**
 * Turns a bearer token into a caller. Provide one to a network transport (Streamable HTTP, SSE or WebSocket), and it
 * serves nobody without a valid token. Without one, every caller is anonymous and holds no scope.
 */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import type { Identity } from "../../core/Transport.ts"
import type { JsonObject } from "../../protocol/Wire.ts"

/** The token is forged, expired or meant for another server. The caller gets 401 with this message. */
export class InvalidToken extends Data.TaggedError("InvalidToken")<{ readonly message: string }> {}

/** The token could not be checked just now. The caller gets 503 and keeps its token; the details go to the log. */
export class VerifierUnavailable extends Data.TaggedError("VerifierUnavailable")<{
  readonly message: string
  readonly cause?: unknown
}> {}

/** The caller that a token stands for. */
export interface Verified extends Identity {
  /** When the token expires, in milliseconds since 1970. A stream or socket that it opened is closed then. */
  readonly expiresAt?: number | undefined
}

/** What a Verifier does. */
export interface Service {
  /** Called for every HTTP request and every WebSocket upgrade. */
  readonly verify: (token: Redacted.Redacted) => Effect.Effect<Verified, InvalidToken | VerifierUnavailable>
  /** The scopes that every caller must hold. A token that lacks one gets 403 with an `insufficient_scope` challenge. */
  readonly requiredScopes?: ReadonlyArray<string> | undefined
  /** Parameters of each `WWW-Authenticate` challenge, such as `resource_metadata` and `scope`. */
  readonly challenge?: Readonly<Record<string, string | undefined>> | undefined
  /** JSON to serve to anyone, from any origin, by path, such as `/.well-known/oauth-protected-resource/mcp`. */
  readonly documents?: Readonly<Record<string, JsonObject>> | undefined
  /** The verifier for a second path of the same server, where that needs its own challenge. HTTP+SSE asks for it. */
  readonly alsoAt?: ((second: string, first: string) => Effect.Effect<Service>) | undefined
}

/** The service that checks bearer tokens. */
export class Verifier extends Context.Service<Verifier, Service>()("mcp-effect/Verifier") {
  /** A Verifier from a function alone. */
  static layer(verify: Service["verify"]): Layer.Layer<Verifier> {
    return Layer.succeed(Verifier, { verify })
  }
}
