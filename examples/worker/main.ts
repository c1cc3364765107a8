// A server in a worker thread and its client in the main thread. One function is the transport for both.
import { isMainThread, MessageChannel, Worker, workerData } from "node:worker_threads"
import { Console, Effect, Layer, Schema } from "effect"
import { Client, Server, Tool, Transport } from "mcp-effect"
import { overPort } from "./port.ts"

const Where = Tool.make("where", { success: Schema.String })

if (isMainThread) {
  const { port1, port2 } = new MessageChannel()
  // A worker does not inherit the loader that runs TypeScript.
  const entry = `import("tsx/esm/api").then(({ tsImport }) => tsImport(${JSON.stringify(import.meta.url)}, ${JSON.stringify(import.meta.url)}))`
  const worker = new Worker(entry, { eval: true, workerData: port2, transferList: [port2] })
  await Client.use((client) => client.call(Where)).pipe(
    Effect.flatMap(Console.log),
    Effect.provide(Layer.provide(Client.layer(), Transport.client(overPort(port1)))),
    Effect.runPromise
  )
  await worker.terminate()
} else {
  const features = Where.toLayer(() => Effect.succeed(isMainThread ? "the main thread" : "a worker"))
  Server.layer({ name: "worker", version: "1.0.0", features }).pipe(
    Layer.provide(Transport.server(overPort(workerData))),
    Layer.launch,
    Effect.runFork
  )
}
