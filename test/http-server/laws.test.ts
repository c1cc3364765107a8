import { it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Http } from "mcp-effect/http"
import { Report, TransportLaws } from "mcp-effect/testing"
import { WebSocket } from "mcp-effect/websocket"

const pairs = {
  "Streamable HTTP": Layer.provideMerge(
    Layer.unwrap(Http.Address.useSync(({ url }) => Http.client(url))),
    Http.layer({ port: 0, grace: 50 })
  ),
  WebSocket: Layer.provideMerge(
    Layer.unwrap(Http.Address.useSync(({ url }) => WebSocket.client(url))),
    WebSocket.layer({ port: 0, grace: 50 })
  )
}

for (const [name, pair] of Object.entries(pairs)) {
  for (const revision of ["2025-11-25", "2026-07-28"] as const) {
    it.live(`${name} keeps the transport laws in ${revision}`, () =>
      Effect.flatMap(TransportLaws.check(pair, { revision, clients: 3, runs: 5 }), Report.assert)
    )
  }
}
