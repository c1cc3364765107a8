/**
 * Reads a response as server-sent events, and remembers how far it got, so that a broken stream can be resumed.
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Sse from "effect/encoding/Sse"
import type { TransportError } from "../../../protocol/Errors.ts"
import { isOk, type Response, tooLarge } from "./Fetcher.ts"

export const mediaType = "text/event-stream"

/** What outlasts one connection of a stream. */
export interface Position {
  lastEventId?: string | undefined
  /** How long the server wants the client to wait before it comes back. */
  retryMillis?: number | undefined
}

const fitsHeader = /^\P{Cc}{1,4096}$/u

export const isStream = (response: Response): boolean =>
  isOk(response) && response.header("content-type")?.toLowerCase().startsWith(mediaType) === true

/** Hands over each event that has data, until `take` returns true. It succeeds with whether that happened. */
export const read = (
  response: Response,
  limit: number,
  position: Position,
  take: (event: Sse.Event) => boolean
): Effect.Effect<boolean, TransportError> => {
  const decoder = new TextDecoder()
  let isDone = false
  let isTooLarge = false
  let tail = ""

  const onEvent = (event: Sse.AnyEvent): void => {
    if (event._tag === "Retry") position.retryMillis = Duration.toMillis(event.duration)
    else if (event.data.length > limit) isTooLarge = true
    else if (!isTooLarge) {
      if (event.id !== undefined) position.lastEventId = fitsHeader.test(event.id) ? event.id : undefined
      if (event.data.trim() !== "" && take(event)) isDone = true
    }
  }
  // The parser counts the name of a field that has not ended, too.
  const parser = Sse.makeParser(onEvent, { maxEventSize: limit + "data: ".length })

  const reading = response.read((chunk) => {
    const text = decoder.decode(chunk, { stream: true })
    if (parser.feed(text)) isTooLarge = true
    tail = (tail + text.slice(-3)).slice(-3)
    // An event with an id and no data line moves the position too, but the parser reports only events with one.
    if (!isDone && /\n\r?\n$/.test(tail)) parser.feed("data\n\n")
    return isDone || isTooLarge
  })
  return Effect.flatMap(reading, () => (isTooLarge && !isDone ? Effect.fail(tooLarge(limit)) : Effect.succeed(isDone)))
}
