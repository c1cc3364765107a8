/**
 * `bridge --listen`: the transport for an address. Whoever reaches the bridge acts with the user's credentials, so
 * beyond loopback it serves only callers with a token, unless the user says that it is open.
 */
import { createHash, timingSafeEqual } from "node:crypto"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { isLoopback } from "../../internal/loopback.ts"
import * as Transport from "../../core/Transport.ts"
import type { TransportError } from "../../protocol/Errors.ts"
import { InvalidToken, Verifier } from "../../transport/http/Verifier.ts"
import { usage, type UsageError } from "./cliErrors.ts"
import * as Output from "./output.ts"

export interface Flags {
  readonly listenTokenEnv: string | undefined
  readonly open: boolean
}

const digest = (text: string): Buffer => createHash("sha256").update(text).digest()

const verifierOf = Effect.fnUntraced(function* (variable: string) {
  const token = process.env[variable]?.trim()
  // The name is not repeated, as it may be the token itself, given by mistake.
  if (!token) return yield* usage("The environment variable that --listen-token-env names is not set")
  if (!/^[!-~]{16,}$/.test(token)) return yield* usage("The callers' token needs 16 or more characters, and no spaces")
  const expected = digest(token)
  return Verifier.layer((given) =>
    timingSafeEqual(digest(Redacted.value(given)), expected)
      ? Effect.succeed({ subject: "bridge", scopes: [] })
      : Effect.fail(new InvalidToken({ message: "This is not the bridge's token" }))
  )
})

/** Nothing is bound before the Layer is built. Once it serves it says where it is, which with port 0 nobody else knows. */
export const transport: (
  address: string,
  flags: Flags
) => Effect.Effect<Layer.Layer<Transport.ServerTransport, TransportError>, UsageError> = Effect.fnUntraced(function* (
  address,
  { listenTokenEnv, open }
) {
  const url = URL.parse(address)
  if (url?.protocol !== "http:" && url?.protocol !== "ws:") {
    return yield* usage("--listen takes an http:// or ws:// URL, such as http://127.0.0.1:8080/mcp")
  }
  if (open && listenTokenEnv !== undefined) return yield* usage("Give --listen-token-env or --open, and not both")
  if (!isLoopback(url.host) && !open && listenTokenEnv === undefined) {
    return yield* usage(
      `Anyone who can reach ${url.host} could use the server with your credentials. Listen on 127.0.0.1, have callers send a token with --listen-token-env NAME, or say --open.`
    )
  }
  const verifier = listenTokenEnv === undefined ? Layer.empty : yield* verifierOf(listenTokenEnv)
  const { Address, layer } = yield* Effect.promise(() =>
    url.protocol === "ws:" ? import("../../transport/websocket/WebSocket.ts") : import("../../transport/http/Http.ts")
  )
  const host = url.hostname.replace(/^\[|\]$/g, "")
  const path = url.pathname === "/" ? undefined : (url.pathname as `/${string}`)
  const bound = Layer.provide(layer({ host, port: Number(url.port || 80), path }), verifier)
  const announcing = Effect.map(Layer.build(bound), (built) => {
    const { listen, ...rest } = Context.get(built, Transport.ServerTransport)
    const announce = Effect.sync(() => Output.note(`Listening on ${Context.get(built, Address).url}`))
    return { ...rest, listen: (accept: Transport.Accept) => Effect.andThen(listen(accept), announce) }
  })
  return Layer.effect(Transport.ServerTransport, announcing)
})
