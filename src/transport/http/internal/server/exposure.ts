/**
 * A transport that other machines may reach is open only if its author says so. This holds wherever a Verifier was
 * misplaced, however it was made, and whenever it is built.
 */
import * as Effect from "effect/Effect"
import { isLoopback } from "../../../../internal/loopback.ts"
import { Verifier } from "../../Verifier.ts"
import type { AuthOptions, CommonOptions } from "./serverOptions.ts"

type Options = CommonOptions & AuthOptions<unknown, unknown>

/** Whether the transport has neither a Verifier nor `auth: "none"`. */
export const isUndecided = ({ auth }: Options): Effect.Effect<boolean> =>
  Effect.map(Effect.serviceOption(Verifier), ({ _tag }) => _tag === "None" && auth !== "none")

const exposureOf = ({ allowedHosts, allowedOrigins }: Options, bound: string | undefined): string | undefined => {
  if (bound === undefined) return "it cannot tell where its app listens"
  if (!isLoopback(bound)) return `it listens on "${bound}"`
  const host = allowedHosts?.find((name) => !isLoopback(name))
  if (host !== undefined) return `allowedHosts has "${host}"`
  const origin = allowedOrigins?.find((text) => !isLoopback(URL.canParse(text) ? new URL(text).host : text))
  return origin === undefined ? undefined : `allowedOrigins has "${origin}"`
}

/** `bound` is the host that is listened on, as it stands in a URL, if that is known. */
export const ensureDecided: (options: Options, bound: string | undefined) => Effect.Effect<void> = Effect.fnUntraced(
  function* (options, bound) {
    const exposure = (yield* isUndecided(options)) && exposureOf(options, bound)
    if (!exposure) return
    return yield* Effect.die(
      new TypeError(
        `A network transport has no Verifier, and may be reached from beyond this machine: ${exposure}. Pass a Verifier ` +
          'as its `auth` option, or pass `auth: "none"` if it is meant to be open or the app guards it.'
      )
    )
  }
)
