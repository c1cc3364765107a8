// The official SDKs and effect/ai have no WebSocket server, so there is only the floor to compare with.
import { compare, floor, ours, path } from "../measure.mjs"
import { contestant, overWebSocket } from "../network-driver.mjs"
import { handshake, stateless } from "../workload.mjs"

export default async function () {
  for (const revision of [handshake, stateless]) {
    await compare(`WebSocket, ${revision}, 32 connections`, {
      [ours]: contestant([path("../../dist/demo/main.js"), "--ws", "0"], overWebSocket, revision, 32),
      [floor]: contestant([path("servers/bare-ws.mjs")], overWebSocket, revision, 32)
    })
  }
}
