// A new transport: one frame for each message on a worker's MessagePort.
import type { MessagePort } from "node:worker_threads"
import { Effect } from "effect"
import { type Transport, TransportError } from "mcp-effect"

export const overPort =
  (port: MessagePort): Transport.Open =>
  (accept) =>
    Effect.gen(function* () {
      // Give the engine a way to send, and get back the place to deliver to.
      const receiver = accept({ send: (frame) => Effect.sync(() => port.postMessage(frame)), local: true })

      port.on("message", (frame: string) => receiver.receive(frame))
      port.on("close", () => receiver.close(TransportError.of("Closed", "The port was closed")))

      // The link lasts as long as the scope.
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => {
          receiver.close()
          port.close()
        })
      )
    })
