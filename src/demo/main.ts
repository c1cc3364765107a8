#!/usr/bin/env node
/**
 * The `mcp-effect-demo` program: the demo server on stdio, or on the network.
 */
import { parseArgs } from "node:util"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Stdio, Transport, type TransportError } from "../index.ts"
import { DemoServer } from "./demoServer.ts"

const usage = `Usage: mcp-effect-demo [--http [HOST:]PORT] [--ws [HOST:]PORT]

Without options it serves on standard input and output.
  --http  Streamable HTTP at /mcp, and legacy SSE at /sse
  --ws    WebSocket at /mcp
HOST is 127.0.0.1 unless given. PORT 0 picks a free port.`

const addressOf = (text: string): { readonly host: string | undefined; readonly port: number } => {
  const [, host, port] = /^(?:(.*):)?(\d+)$/.exec(text.trim()) ?? []
  if (!(Number(port) <= 65_535)) throw new TypeError(`Expected [HOST:]PORT, not ${JSON.stringify(text)}`)
  return { host: host || undefined, port: Number(port) }
}

/** The network code is loaded only when it is asked for, so that stdio starts quickly. */
const network = {
  http: async () => (await import("../transport/http/index.ts")).Http,
  ws: async () => (await import("../transport/websocket/index.ts")).WebSocket
}

const listenOn = (kind: keyof typeof network, text: string): Layer.Layer<Transport.ServerTransport, TransportError> => {
  const address = addressOf(text)
  return Layer.unwrap(
    Effect.map(
      Effect.promise<Awaited<ReturnType<(typeof network)[typeof kind]>>>(network[kind]),
      ({ Address, layer }) =>
        Layer.tap(layer(address), (context) =>
          Effect.sync(() => console.error(`Listening on ${Context.get(context, Address).url}`))
        )
    )
  )
}

const chooseTransport = (): Layer.Layer<Transport.ServerTransport, TransportError> => {
  try {
    const options = { http: { type: "string" }, ws: { type: "string" }, help: { type: "boolean", short: "h" } } as const
    const { values } = parseArgs({ options })
    if (values.help) {
      console.log(usage)
      process.exit(0)
    }
    const chosen = (["http", "ws"] as const).flatMap((kind) =>
      values[kind] === undefined ? [] : [listenOn(kind, values[kind])]
    )
    return chosen.length === 0 ? Stdio.layer : Transport.all(...chosen)
  } catch (cause) {
    console.error(`${(cause as Error).message}\n\n${usage}`)
    process.exit(2)
  }
}

DemoServer.pipe(
  Layer.provide(chooseTransport()),
  Layer.launch,
  Effect.catchTag("TransportError", ({ message }) =>
    Effect.sync(() => {
      console.error(message)
      process.exit(1)
    })
  ),
  NodeRuntime.runMain
)
