/**
 * A link over any pair of Node streams, one frame on each line. Standard input and output, child processes and
 * sockets all use it.
 *
 * All the frames that are ready go out in one write. When the peer reads slowly, senders wait, and a server stops
 * taking requests until its answers have drained.
 */
import type { Readable, Writable } from "node:stream"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import { type Accept, type Frame, type Link, maxFrameBytes, type Receiver, type Reply } from "../../core/Transport.ts"
import type { TransportError } from "../../protocol/Errors.ts"
import { splitter, type TooLarge } from "./lines.ts"
import * as SpareBuffer from "./spareBuffer.ts"

/** The limit that every transport has. */
export interface FrameLimit {
  /** The largest frame that is read. The default is 32 MiB. */
  readonly maxFrameBytes?: number | undefined
}

export interface Options extends FrameLimit, Pick<Link, "identity" | "local"> {
  readonly input: Readable
  readonly output: Pick<Writable, "write" | "on"> & {
    /** It is done with a chunk when the write calls back. A stream within the process may still hold it then. */
    readonly releasesChunks?: true
  }
  /** Sees each line before the engine does. Returning `false` ends the link. */
  readonly onLine?: ((line: string) => unknown) | undefined
  /** Picks the frame out of a line that may hold other output too. A line without one is skipped. */
  readonly frameIn?: ((line: string) => Frame | undefined) | undefined
  /** Called once, when the input has been read to its end or either stream has broken. */
  readonly onEnd: (broken: boolean) => void
}

export interface Pipe {
  readonly receiver: Receiver
  /** Writes what is being held for a batch. */
  readonly flush: () => void
  /** Waits until all that was sent has been handed to the system, or can no longer be. */
  readonly flushed: Effect.Effect<void>
}

/** Writing before a burst is over lets the peer work meanwhile. Each further write of the burst is twice as large. */
const firstBatchSize = 2048
const maxBatchSize = 16_384

/** Writes a frame and its line break without joining them, which would copy it. False if the stream is full. */
const writeLarge = (output: Options["output"], frame: Frame): boolean => {
  const spare = output.releasesChunks && SpareBuffer.take(frame)
  const buffer = spare ?? Buffer.allocUnsafe(Buffer.byteLength(frame) + 1)
  const length = buffer.write(frame)
  buffer[length] = 0x0a
  return output.write(buffer.subarray(0, length + 1), () => spare && SpareBuffer.giveBack(spare))
}

/** Answers what is pending when the input ends, for a bounded time, and then closes the link. */
export const finish = ({ flushed, receiver }: Pipe, grace: Duration.Input): Effect.Effect<void> =>
  receiver.drain(grace).pipe(
    Effect.map(() => receiver.close()),
    Effect.andThen(flushed)
  )

/** Closes the link now, giving what is already written a moment to leave. It is fit for a finalizer. */
export const abort = (pipe: Pipe): Effect.Effect<void> =>
  Effect.asVoid(Effect.timeoutOption(Effect.interruptible(finish(pipe, 0)), "1 second"))

export const attach = (
  accept: Accept,
  { frameIn, identity, input, local, onEnd, onLine, output, ...limit }: Options
): Pipe => {
  const maxBytes = limit.maxFrameBytes ?? maxFrameBytes
  const lines = splitter(maxBytes)
  const writable = Latch.makeUnsafe(true)
  const broken = Latch.makeUnsafe()
  let batch = ""
  let batchSize = firstBatchSize
  let isLate = false
  let backlog: ReadonlyArray<string | TooLarge> = []
  let next = 0
  let isReading = false
  let inputEnded = false
  let isBroken = false
  let hasEnded = false

  const reportEnd = (byBreaking: boolean): void => {
    if (hasEnded) return
    hasEnded = true
    onEnd(byBreaking)
  }
  const onBroken = (): void => {
    isBroken = true
    broken.openUnsafe()
    writable.openUnsafe()
    reportEnd(true)
  }

  const flush = (nextSize = firstBatchSize): void => {
    const text = batch
    batch = ""
    batchSize = nextSize
    if (text !== "" && !isBroken && !output.write(text)) writable.closeUnsafe()
  }
  // The first late frame in a turn of the event loop leaves at once. The rest of that turn's leave together.
  const endTurn = (): void => {
    isLate = false
    flush()
  }
  const write = (frame: Frame): void => {
    if (!isReading && !isLate) {
      isLate = true
      queueMicrotask(() => flush(batchSize))
      setImmediate(endTurn)
    }
    if (frame.length >= SpareBuffer.largeText) {
      flush()
      if (!isBroken && !writeLarge(output, frame)) writable.closeUnsafe()
      return
    }
    batch += `${frame}\n`
    if (batch.length >= batchSize) flush(Math.min(2 * batchSize, maxBatchSize))
  }

  const send = (frame: Frame): Effect.Effect<void, TransportError> =>
    Effect.suspend(() => {
      if (isBroken) return Effect.void
      return writable.isOpen() ? Effect.succeed(write(frame)) : Effect.andThen(writable.await, send(frame))
    })

  const receiver = accept({ send, identity, local })
  // Only a server pauses its input: if both ends did, each could wait for the other for ever.
  const isServer = receiver.side === "server"
  const mayRead = (): boolean => !isServer || (writable.isOpen() && !isBroken)
  const reply: Reply | undefined = isServer ? { send, end: (frame) => frame === undefined || write(frame) } : undefined

  const read = (): void => {
    isReading = true
    while (next < backlog.length && mayRead()) {
      const line = backlog[next++]!
      if (onLine?.(typeof line === "string" ? line : line.excerpt) === false) onBroken()
      else if (typeof line !== "string") receiver.tooLarge(line.excerpt, maxBytes, reply)
      else {
        const frame = frameIn ? frameIn(line) : line
        if (frame !== undefined) receiver.receive(frame, reply)
      }
    }
    isReading = false
    flush()
    if (next < backlog.length) return void input.pause()
    backlog = []
    if (inputEnded) reportEnd(false)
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

  const written = Effect.callback<void>((resume) => {
    flush()
    if (isBroken) resume(Effect.void)
    else output.write("", () => resume(Effect.void))
  })
  // Some streams never call back for a write that was pending when they broke.
  return { receiver, flush, flushed: Effect.raceFirst(written, broken.await) }
}
