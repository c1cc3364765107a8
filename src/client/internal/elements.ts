/**
 * Reads a streaming tool's elements from its progress reports. None is ever skipped in silence: those that did not
 * come are taken from the result if it lists them, and otherwise the Stream fails. It fails too if those that came
 * are not the result's, as after a retry at the server or at a gateway.
 */
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import type * as Definition from "../../definition/Definition.ts"
import { digestWith } from "../../definition/elementDigest.ts"
import type { RequestError } from "../../protocol/Errors.ts"
import * as Wire from "../../protocol/Wire.ts"
import { unreadable } from "./requests.ts"

/** The elements that may wait for a slow reader. */
const maxUnread = 65_536

export const read = <T extends Definition.Types, Element, E>(
  { collects, element, key }: Definition.Streaming<T, Element>,
  call: (onReport: (report: Wire.Progress) => void) => Effect.Effect<Wire.CallToolResult, RequestError>,
  outcome: (result: Wire.CallToolResult) => Effect.Effect<unknown, E>
): Stream.Stream<Element, E | RequestError> =>
  Stream.unwrap(
    Effect.gen(function* () {
      const texts = yield* Queue.dropping<string, Cause.Done>(maxUnread)
      let received = 0
      let digest = 0
      let hasGap = false
      /** Kept only where the result lists them all anyway. */
      const given: Array<Element> = []
      const onReport = ({ message, progress }: Wire.Progress): void => {
        if (progress <= received || hasGap) return
        if (progress === received + 1 && message !== undefined && Queue.offerUnsafe(texts, message)) {
          received++
          digest = digestWith(digest, message)
        } else hasGap = Queue.endUnsafe(texts)
      }
      const running = yield* Effect.forkScoped(Effect.ensuring(call(onReport), Queue.end(texts)))

      const rest = Effect.gen(function* () {
        const missed = unreadable(key, `the elements after the first ${received} were lost, or not read in time`)
        if (hasGap && !collects) return yield* missed
        const result = yield* Fiber.join(running)
        const value = yield* outcome(result)
        const { [Wire.MetaKey.elements]: count, [Wire.MetaKey.digest]: expected } = result._meta ?? {}
        if (count === received && expected === digest) return []
        const restarted = unreadable(key, `it started over, and the ${received} elements given are not its result's`)
        if (!collects) {
          if (typeof count === "number" && count <= received) return yield* restarted
          return yield* unreadable(key, `the elements after the first ${received} were lost, or the tool started over`)
        }
        const all = value as ReadonlyArray<Element>
        // Both are written here, since the server's schema may have fields that ours drops.
        const textsOf = (elements: ReadonlyArray<Element>): Effect.Effect<string, RequestError> =>
          Effect.mapBoth(Effect.forEach(elements, element.write), {
            onSuccess: (written) => JSON.stringify(written),
            onFailure: (why) => unreadable(key, why)
          })
        const isPrefix = (yield* textsOf(given)) === (yield* textsOf(all.slice(0, received)))
        return isPrefix ? all.slice(received) : yield* restarted
      })
      return Stream.fromQueue(texts).pipe(
        Stream.mapEffect((text) => Effect.mapError(element.read(text), (why) => unreadable(key, why))),
        Stream.map((each) => (collects && given.push(each), each)),
        Stream.concat(Stream.fromIterableEffect(rest))
      )
    })
  )
