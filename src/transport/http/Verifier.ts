/**
 * Turns a request's credentials into a caller. Give one to a network transport (Streamable HTTP, SSE or WebSocket) as
 * its `auth` option, and it serves nobody else. Without one, every caller is anonymous and holds no scope.
 */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import type { Identity } from "../../core/Transport.ts"
import type { JsonObject } from "../../protocol/Wire.ts"
import type { Needs } from "../../server/internal/handlerTypes.ts"
import { RequestServices, type UnverifiedRequest } from "./internal/server/requestInfo.ts"
import { expectTaken } from "../internal/verifierUse.ts"

/** The credentials are missing, forged, expired or meant for another server. The caller gets 401 with this message. */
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
  /**
   * When a stream or socket that is still open has its credentials verified again, in milliseconds since 1970. The
   * default is in 30 seconds. Give `Infinity` for credentials that can be used only once.
   */
  readonly recheckAt?: number | undefined
}

/** A check of credentials. */
export type Verification<R = never> = Effect.Effect<Verified, InvalidToken | VerifierUnavailable, R>

/** What a Verifier does. */
export interface Checks {
  /** Called for every HTTP request and every WebSocket upgrade, and again while a stream or socket stays open. */
  readonly verify: (token: Redacted.Redacted) => Verification
  /** Called in its place, if present. `bearer` gives the request's bearer token to `verify`. */
  readonly verifyRequest?: ((request: UnverifiedRequest, bearer: Verification) => Verification) | undefined
  /** The scopes that every caller must hold. A token that lacks one gets 403 with an `insufficient_scope` challenge. */
  readonly requiredScopes?: ReadonlyArray<string> | undefined
  /** Parameters of each `WWW-Authenticate` challenge, such as `resource_metadata` and `scope`. */
  readonly challenge?: Readonly<Record<string, string | undefined>> | undefined
  /** JSON to serve to anyone, from any origin, by path, such as `/.well-known/oauth-protected-resource/mcp`. */
  readonly documents?: Readonly<Record<string, JsonObject>> | undefined
  /** The verifier for a second path of the same server, where that needs its own challenge. HTTP+SSE asks for it. */
  readonly alsoAt?: ((second: string, first: string) => Effect.Effect<Checks>) | undefined
}

/** Only a Verifier that was made here is noticed if it is merged beside a server, so no other compiles. */
export interface Service extends Checks {
  readonly "~made by Verifier.fromEffect": true
}

/** The `verify` of a Verifier that takes no bearer tokens. */
export const noTokens: Checks["verify"] = () =>
  Effect.fail(new InvalidToken({ message: "This server takes no bearer tokens" }))

/** Gives a check a Scope, the services that its Layer was built with, and over them those of the request. */
const captured = <R>(): Effect.Effect<(check: Verification<R>) => Verification, never, R> =>
  Effect.map(Effect.context<R>(), (context) => {
    const own = Context.omit(Scope.Scope, Tracer.ParentSpan)(context) as Context.Context<R>
    return (check) =>
      Effect.updateContext(Effect.scoped(check), (current: Context.Context<never>) =>
        Context.mergeAll(current, own, Context.get(current, RequestServices))
      )
  })

/** The service that says who is calling. */
export class Verifier extends Context.Service<Verifier, Service>()("mcp-effect/Verifier") {
  /**
   * A Verifier of bearer tokens. The function may use services, which the Layer then needs.
   *
   * @example
   * ```ts
   * import { Effect, type Redacted } from "effect"
   * import { Http, InvalidToken, Verifier } from "mcp-effect/http"
   *
   * declare const findUser: (token: Redacted.Redacted) => Effect.Effect<string | undefined>
   *
   * const auth = Verifier.layer((token) =>
   *   Effect.flatMap(findUser(token), (subject) =>
   *     subject ? Effect.succeed({ subject, scopes: [] }) : new InvalidToken({ message: "Unknown token" })
   *   )
   * )
   *
   * export const Guarded = Http.layer({ port: 8080, auth })
   * ```
   */
  static layer<R = never>(
    verify: (token: Redacted.Redacted) => Verification<R>,
    options?: Pick<Checks, "requiredScopes" | "challenge" | "documents">
  ): Layer.Layer<Verifier, never, Needs<R>> {
    const make = Effect.map(captured<R>(), (run): Checks => ({ ...options, verify: (token) => run(verify(token)) }))
    return Verifier.fromEffect(make) as Layer.Layer<Verifier, never, Needs<R>>
  }

  /**
   * A Verifier that reads the whole request: a header, a cookie, the path or the peer's address.
   * With the `bearer` option, the function's second argument checks the request's bearer token with that Verifier.
   *
   * @example
   * ```ts
   * import { Effect, type Redacted } from "effect"
   * import { Http, InvalidToken, Verifier } from "mcp-effect/http"
   *
   * declare const findUser: (tenant: string, key: Redacted.Redacted) => Effect.Effect<string | undefined>
   *
   * const auth = Verifier.fromRequest(
   *   Effect.fn(function* ({ params: { tenant }, secret }) {
   *     const key = secret("X-Api-Key")
   *     const user = tenant && key && (yield* findUser(tenant, key))
   *     if (!user) return yield* new InvalidToken({ message: "Send a valid X-Api-Key" })
   *     return { subject: `${tenant}/${user}`, scopes: [], claims: { tenant } }
   *   })
   * )
   *
   * export const Guarded = Http.layer({ port: 8080, path: "/:tenant/mcp", auth })
   * ```
   */
  static fromRequest<R = never, E2 = never, R2 = never>(
    verify: (request: UnverifiedRequest, bearer: Verification) => Verification<R>,
    options?: { readonly bearer?: Layer.Layer<Verifier, E2, R2> | undefined }
  ): Layer.Layer<Verifier, E2, Needs<R> | R2> {
    const over = <A extends Checks>(tokens: A): Effect.Effect<A, never, R> =>
      Effect.map(captured<R>(), (run): A => ({ ...tokens, verifyRequest: (...given) => run(verify(...given)) }))
    const layer = options?.bearer
      ? Layer.provide(Layer.effect(Verifier, Effect.flatMap(Verifier, over)), options.bearer)
      : Verifier.fromEffect(over({ verify: noTokens }))
    return layer as Layer.Layer<Verifier, E2, Needs<R> | R2>
  }

  /**
   * A Verifier that takes work to set up, such as loading keys.
   *
   * @example
   * ```ts
   * import { Effect } from "effect"
   * import { Verifier } from "mcp-effect/http"
   *
   * declare const loadKeys: Effect.Effect<Verifier["Service"]["verify"]>
   *
   * const auth = Verifier.fromEffect(Effect.map(loadKeys, (verify) => ({ verify, requiredScopes: ["read"] })))
   * ```
   */
  static fromEffect<E, R>(make: Effect.Effect<Checks, E, R>): Layer.Layer<Verifier, E, Exclude<R, Scope.Scope>> {
    return Layer.effect(Verifier, expectTaken(make as Effect.Effect<Service, E, R>))
  }
}
