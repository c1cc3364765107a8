// Runs the transport laws on a transport over MessagePorts, in both eras of the protocol.
import { MessageChannel, type MessagePort } from "node:worker_threads"
import { Effect, Layer } from "effect"
import { Adapters, Revision, Transport } from "mcp-effect"
import { Report, TransportLaws } from "mcp-effect/testing"

const overPort = (port: MessagePort): Transport.Open =>
  Adapters.fromFunctions({
    send: (frame) => port.postMessage(frame),
    listen: (onFrame, onClose) => {
      port.on("message", onFrame).on("close", () => onClose())
      return () => port.close()
    }
  })

const BothEnds = Layer.suspend(() => {
  const { port1, port2 } = new MessageChannel()
  return Layer.merge(Transport.server(overPort(port1)), Transport.client(overPort(port2)))
})

for (const { version } of [Revision.latest, Revision.latestHandshake]) {
  // `postMessage` never waits, however far behind the other side is.
  const check = TransportLaws.check(BothEnds, { revision: version, backpressure: false })
  console.log(Report.format(await Effect.runPromise(Effect.flatMap(check, Report.assert))))
}
