import { Duplex } from "node:stream"
import { describe, expect, it } from "@effect/vitest"
import { type Cause, Effect, Layer, Queue } from "effect"
import { Adapters, Memory, Net, Process, Revision, Transport } from "mcp-effect"
import { Faults, Report, TransportLaws } from "mcp-effect/testing"
import { carriers } from "../support/pairs.ts"

type Pair = Layer.Layer<Transport.ServerTransport | Transport.ClientTransport, unknown>
const eras = [Revision.latest.version, Revision.latestHandshake.version]
const pairOf = (server: Transport.Open, client: Transport.Open): Pair =>
  Layer.merge(Transport.server(server), Transport.client(client))

const keepsTheLaws = (
  name: string,
  pair: Pair,
  options?: TransportLaws.Options,
  revisions: ReadonlyArray<Revision.Version> = eras
) =>
  it.live.each(revisions)(`${name} keeps the transport laws in %s`, (revision) =>
    Effect.flatMap(
      TransportLaws.check(pair, { revision, seed: 1, runs: 5, timeout: "30 seconds", ...options }),
      Report.assert
    )
  )

const queues = (capacity: number) =>
  Layer.unwrap(
    Effect.map(Effect.replicateEffect(Queue.bounded<string, Cause.Done>(capacity), 2), ([up, down]) =>
      pairOf(
        Adapters.fromQueues({ incoming: up!, outgoing: down! }),
        Adapters.fromQueues({ incoming: down!, outgoing: up! })
      )
    )
  )

/** Two ends that call each other at once. `carry` stands for the channel between them. */
const functions = (
  carry: (frame: string, deliver: (frame: string) => void) => void = (frame, deliver) => deliver(frame),
  closes = true
) =>
  Layer.suspend(() => {
    const ends: Array<{ onFrame: (frame: string) => void; onClose: () => void }> = []
    const end = (own: number) =>
      Adapters.fromFunctions({
        send: (frame) => carry(frame, (carried) => ends[1 - own]!.onFrame(carried)),
        listen: (onFrame, onClose) => {
          ends[own] = { onFrame, onClose }
          return () => closes && ends[1 - own]?.onClose()
        }
      })
    return pairOf(end(0), end(1))
  })

const bytes = (adapt: (stream: Duplex) => Transport.Open) =>
  Layer.suspend(() => {
    const [up, down] = [Faults.split(1), Faults.split(2)]
    return pairOf(
      adapt(Duplex.from({ readable: up, writable: down })),
      adapt(Duplex.from({ readable: down, writable: up }))
    )
  })

const overTcp = (client: (port: number) => Effect.Effect<Layer.Layer<Transport.ClientTransport>, never, any>) =>
  Layer.provideMerge(
    Layer.unwrap(Net.Bound.use((bound) => client((bound as { port: number }).port))),
    Net.layer({ port: 0 })
  ) as Pair

const relay = (port: number) =>
  `process.stdin.pipe(require("net").connect(${port}, "127.0.0.1").setNoDelay().on("close", () => process.exit())).pipe(process.stdout)`

// Most of their time goes in waiting for a server's grace period.
describe.concurrent("our transports", () => {
  // The relay that the stdio carrier runs through buffers without a bound.
  for (const { layer, name, revisions = eras } of carriers) {
    const newest = revisions.filter((revision) => eras.includes(revision))
    keepsTheLaws(name, layer(), { clients: 3, backpressure: name !== "stdio" }, newest.length > 0 ? newest : revisions)
  }

  keepsTheLaws("two queues", queues(4))
  keepsTheLaws("two functions", functions())
  keepsTheLaws(
    "a byte stream in pieces",
    bytes((stream) => Adapters.fromDuplex(Effect.succeed(stream)))
  )
  keepsTheLaws(
    "TCP in pieces",
    overTcp((port) => Effect.map(Faults.proxy(port), (near) => Net.client({ port: near })))
  )
  keepsTheLaws(
    "a child's pipes",
    overTcp((port) => Effect.succeed(Process.layer({ command: process.execPath, args: ["-e", relay(port)] }))),
    { runs: 2 }
  )
  keepsTheLaws(
    "a slow link",
    Layer.provideMerge(Layer.merge(Faults.client({ delay: 1 }), Faults.server({ delay: 1 })), Memory.layer()),
    { backpressure: false }
  )
})

describe("a transport that", () => {
  const breaks = (does: string, law: string, pair: Pair) =>
    it.live(`${does} breaks "${law}"`, () =>
      Effect.map(TransportLaws.check(pair, { seed: 1, runs: 8, timeout: 500 }), (report) =>
        expect(report.outcomes.find((outcome) => outcome.law.startsWith(law))?.status, Report.format(report)).toBe(
          "failed"
        )
      )
    )
  const isTell = (frame: string) => frame.includes("laws/tell")

  breaks(
    "doubles responses",
    "each frame arrives once",
    functions((frame, deliver) => [frame, ...(frame.includes('"result"') ? [frame] : [])].forEach(deliver))
  )
  breaks(
    "loses large notifications",
    "each frame arrives once",
    functions((frame, deliver) => (isTell(frame) && frame.length > 50_000) || deliver(frame))
  )
  breaks(
    "delivers some frames late",
    "one sender's frames",
    functions((frame, deliver) => (frame.includes('"text":"1"') ? setImmediate(deliver, frame) : deliver(frame)))
  )
  breaks("queues without a bound", "a sender waits", queues(Infinity))
  breaks(
    "loses cancellations",
    "cancelling a call",
    functions((frame, deliver) => frame.includes("cancelled") || deliver(frame))
  )
  breaks("hides that the server stopped", "a server that stops", functions(undefined, false))
  breaks("hides that the client left", "a client that leaves", functions(undefined, false))
  breaks(
    "decodes each chunk by itself",
    "each frame arrives once",
    bytes((stream) =>
      Adapters.fromFunctions({
        send: (frame) => new Promise((resolve) => stream.write(`${frame}\n`, resolve)),
        listen: (onFrame, onClose) => {
          let rest = ""
          stream.on("error", onClose).on("data", (chunk: Buffer) => {
            const lines = (rest + chunk.toString()).split("\n")
            rest = lines.pop()!
            lines.forEach(onFrame)
          })
          return () => stream.destroy()
        }
      })
    )
  )
})
