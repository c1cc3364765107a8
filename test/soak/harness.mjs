import { spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { Effect, Layer, Schedule } from "effect"
import { Client, Net, Process, Revision } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { WebSocket } from "mcp-effect/websocket"

/** SOAK_SCALE=0.1 runs a tenth of the load. */
export const scaled = (count) => Math.ceil(count * Number(process.env.SOAK_SCALE ?? 1))

const [stateless, handshake] = [Revision.latest.version, Revision.latestHandshake.version]
const http = (port) => Http.client(`http://127.0.0.1:${port}/mcp`)

export const carriers = {
  stdio: { server: "stdio", revision: stateless },
  TCP: { server: "tcp", revision: handshake, client: (port) => Net.client({ port }) },
  HTTP: { server: "http", revision: stateless, client: http },
  "HTTP with a session": { server: "http", revision: handshake, client: http },
  "HTTP+SSE": { server: "http", revision: handshake, client: (port) => Http.sseClient(`http://127.0.0.1:${port}/sse`) },
  WebSocket: {
    server: "websocket",
    revision: stateless,
    client: (port) => WebSocket.client(`ws://127.0.0.1:${port}/mcp`)
  }
}

/** Starts the server as a child until the scope closes, and connects one client. */
export const start = Effect.fnUntraced(function* ({ client, revision, server }, options = {}) {
  const args = ["--expose-gc", fileURLToPath(new URL("server.mjs", import.meta.url)), server, JSON.stringify(options)]
  let port
  if (client) {
    const child = yield* Effect.acquireRelease(
      Effect.sync(() => spawn(process.execPath, args, { stdio: ["pipe", "pipe", "inherit"] })),
      (started) => Effect.sync(() => started.kill("SIGKILL"))
    )
    port = Number(yield* Effect.promise(() => once(child.stdout, "data")))
  }
  const transport = yield* Layer.build(client ? client(port) : Process.layer({ command: process.execPath, args }))
  return { port, client: yield* Effect.provide(Client.make({ revision }), transport) }
})

/** Runs `task(0)` to `task(count - 1)`, `width` at a time, keeping nothing of them. */
export const times = (count, width, task) =>
  Effect.suspend(() => {
    let next = 0
    const worker = Effect.whileLoop({ while: () => next < count, body: () => task(next++), step: () => {} })
    return Effect.replicateEffect(worker, width, { concurrency: "unbounded", discard: true })
  })

/** Repeats the effect until it gives true, for at most that many seconds. */
export const eventually = (seconds, complaint, effect) =>
  Effect.timeoutOrElse(Effect.repeat(effect, { until: (isMet) => isMet, schedule: Schedule.spaced(50) }), {
    duration: seconds * 1000,
    orElse: () => Effect.fail(new Error(`${complaint} after ${seconds} s`))
  })

export const mib = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`

/** A check's line for the report, which fails the check unless the condition holds. */
export const verdict = (holds, line) => (holds ? Effect.succeed(line) : Effect.fail(new Error(line)))
