/**
 * Remembers in which upstream session each caller has left state, for longer than that session lasts. A caller whose
 * session has been replaced is told so once, and does not get an answer from the empty one in silence.
 */
import * as Predicate from "effect/Predicate"
import { ProtocolError, type ServerDescription } from "../../index.ts"

const maxSubjects = 100_000

/** One caller's state. A session is known by the description that it gave of itself. */
export interface SessionState {
  /** Whether the caller has state in another session than this one. */
  readonly isLost: (session: ServerDescription) => boolean
  readonly keepIn: (session: ServerDescription) => void
  /** Says whether there was any. */
  readonly forget: () => boolean
}

/** It ends a tool's call as `isError`, which the model reads and no policy of retries swallows. */
export const lost = (name: string): ProtocolError =>
  ProtocolError.of(
    "InternalError",
    `Your session with the upstream server ${name} has ended, and its state is lost. This request did not run. ` +
      "Set up again whatever it relied on, and repeat it."
  ).mayHaveRun()

type Table = Pick<Map<unknown, WeakRef<ServerDescription>>, "delete" | "get" | "has"> & {
  set(key: unknown, session: WeakRef<ServerDescription>): unknown
}

/** Gives a call the state of its caller, whose key is a link or a string. */
export const make = (): ((key: unknown) => SessionState) => {
  const byLink = new WeakMap<object, WeakRef<ServerDescription>>()
  const byName = new Map<unknown, WeakRef<ServerDescription>>()
  return (key) => {
    const table = (Predicate.isString(key) ? byName : byLink) as Table
    // Calls that came before the caller was told all relied on the old session.
    const onArrival = table.get(key)
    return {
      isLost: (session) => {
        const kept = onArrival ?? table.get(key)
        return kept !== undefined && kept.deref() !== session
      },
      keepIn: (session) => {
        if (table.has(key)) return
        table.set(key, new WeakRef(session))
        if (byName.size > maxSubjects) byName.delete(byName.keys().next().value)
      },
      // State that the caller has set up anew meanwhile stays.
      forget: () => table.get(key) === (onArrival ?? table.get(key)) && table.delete(key)
    }
  }
}
