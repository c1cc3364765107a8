/**
 * Notices a Verifier that was built and that no transport took, as when it is merged with a server and not provided to
 * it. A transport without a Verifier would then serve anyone, where its author meant to guard it.
 */
import * as Effect from "effect/Effect"
import * as Usage from "../../internal/usage.ts"
import type { Accept } from "../../core/Transport.ts"

export const misplaced =
  "A Verifier was built, but a network transport was not given it, and so would serve anonymous callers. Pass the Verifier " +
  'as the transport\'s `auth` option, or pass `auth: "none"` if the transport is meant to be open.'

const usage = Usage.make(misplaced)

export const expectTaken: Usage.Usage["expectTaken"] = usage.expectTaken
export const take: Usage.Usage["take"] = usage.take
export const ensureNoneMisplaced: Usage.Usage["ensureNoneMisplaced"] = usage.ensureNoneMisplaced

/** Whether each server's network transports have a Verifier, by the function through which they reach it. */
const servers = new WeakMap<Accept, boolean>()

/** One transport without a Verifier would open all that the same server's others guard. */
export const ensureAlike = (accept: Accept, isGuarded: boolean): Effect.Effect<void> =>
  Effect.suspend(() =>
    servers.get(accept) === !isGuarded
      ? Effect.die(new TypeError(misplaced))
      : Effect.succeed(void servers.set(accept, isGuarded))
  )
