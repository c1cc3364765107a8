// The server under load: `server.mjs TRANSPORT [OPTIONS_JSON]`. On a network transport it prints its port.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Effect, Layer } from "effect"
import { Net, Stdio } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { WebSocket } from "mcp-effect/websocket"
import { serverWith } from "./features.mjs"

const [name, given = "{}"] = process.argv.slice(2)
const options = { port: 0, ...JSON.parse(given) }

const announced = (address, layer) =>
  Layer.provideMerge(Layer.effectDiscard(address.useSync(({ port }) => console.log(port))), layer)

const transports = {
  stdio: () => Stdio.layer,
  tcp: () => announced(Net.Bound, Net.layer(options)),
  http: () => announced(Http.Address, Http.layer(options)),
  websocket: () => announced(WebSocket.Address, WebSocket.layer(options))
}

// It must not outlive a run that was cut short.
if (name !== "stdio") process.stdin.on("end", () => process.exit()).resume()

NodeRuntime.runMain(Effect.asVoid(Layer.launch(Layer.provide(serverWith(), transports[name]()))))
