/**
 * A link over any pair of Node streams, one frame on each line. Standard input and output, child processes and
 * sockets all use it.
 *
 * All the frames that are ready go out in one write. When the peer reads slowly, senders wait, and a server stops
 * taking requests until its answers have drained.
 */
import type { Readable, Writable } from "node:stream"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import { type Accept, type Frame, maxFrameBytes, type Receiver, type Reply } from "../core/Transport.ts"
import { TransportError } from "../protocol/Errors.ts"
import { splitter, type TooLarge } from "./Lines.ts"

/** The limit that every transport has. */
export interface FrameLimit {
  /** The largest frame that is read. The default is 32 MiB. */
  readonly maxFrameBytes?: number | undefined
}

export interface Options extends FrameLimit {
  readonly input: Readable
  readonly output: Pick<Writable, "write" | "on">
  /** Only a server pauses its input: if both ends did, each could wait for the other for ever. */
  readonly side: "server" | "client"
  /** Whether the peer is whoever started this process. */
  readonly local?: boolean | undefined
  /** Sees each line before the engine does. */
  readonly onLine?: ((line: string) => void) | undefined
  /** Called once, when the input has been read to its end or either stream has broken. */
  readonly onEnd: (broken: boolean) => void
}

export interface Pipe {
  readonly receiver: Receiver
  /** Waits until all that was sent has been handed to the system, or can no longer be. */
  readonly flushed: Effect.Effect<void>
}

/** Writing before a chunk's last answer is ready lets the peer work meanwhile. */
const batchSize = 16_384

export const attach = (accept: Accept, { input, local, onEnd, onLine, output, side, ...limit }: Options): Pipe => {
  const maxBytes = limit.maxFrameBytes ?? maxFrameBytes
  const lines = splitter(maxBytes)
  const writable = Latch.makeUnsafe(true)
  let [batch, answered] = ["", 0]
  let backlog: ReadonlyArray<string | TooLarge> = []
  let [next, isReading, inputEnded, isBroken, hasEnded] = [0, false, false, false, false]

  const finish = (broken: boolean): void => {
    if (hasEnded) return
    hasEnded = true
    onEnd(broken)
  }
  const onBroken = (): void => {
    isBroken = true
    writable.openUnsafe()
    finish(true)
  }

  const flush = (): void => {
    const text = batch
    batch = ""
    if (text !== "" && !isBroken && !output.write(text)) writable.closeUnsafe()
  }
  const write = (frame: Frame): void => {
    if (batch === "" && !isReading) queueMicrotask(flush)
    batch += `${frame}\n`
    if (batch.length >= batchSize) flush()
  }

  const send = (frame: Frame): Effect.Effect<void, TransportError> =>
    Effect.suspend(() => {
      if (isBroken) return Effect.void
      return writable.isOpen() ? Effect.succeed(write(frame)) : Effect.andThen(writable.await, send(frame))
    })

  const end: Reply["end"] = (frame) => {
    if (frame === undefined) return
    // A client keeps reading, so a server that asks without reading the answers must be cut off.
    answered = writable.isOpen() ? 0 : answered + frame.length
    if (side === "client" && answered > 2 * maxBytes)
      receiver.close(TransportError.of("Closed", "The server does not read its answers"))
    if (side === "server" || answered <= 2 * maxBytes) write(frame)
  }

  const reply: Reply = { send, end }
  const receiver = accept({ send, local })

  const read = (): void => {
    isReading = true
    while (next < backlog.length && !isBroken && (side === "client" || writable.isOpen())) {
      const line = backlog[next++]!
      onLine?.(typeof line === "string" ? line : line.excerpt)
      if (typeof line === "string") receiver.receive(line, reply)
      else receiver.tooLarge(line.excerpt, maxBytes, reply)
    }
    isReading = false
    flush()
    if (next < backlog.length) return void input.pause()
    backlog = []
    if (inputEnded) finish(false)
    else input.resume()
  }
  const onLines = (more: ReadonlyArray<string | TooLarge>): void => {
    backlog = next < backlog.length ? [...backlog.slice(next), ...more] : more
    next = 0
    read()
  }
  const onInputEnd = (): void => {
    inputEnded = true
    onLines(lines.end())
  }

  input.on("data", (chunk: Uint8Array) => onLines(lines.push(chunk)))
  input.on("end", onInputEnd).on("close", onInputEnd).on("error", onBroken)
  output.on("error", onBroken)
  output.on("close", onBroken)
  output.on("drain", () => {
    writable.openUnsafe()
    if (!isReading) read()
  })

  const flushed = Effect.callback<void>((resume) => {
    flush()
    if (isBroken) resume(Effect.void)
    else output.write("", () => resume(Effect.void))
  })
  return { receiver, flushed }
}
