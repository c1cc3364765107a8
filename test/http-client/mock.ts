// Scripted HTTP servers on loopback.
import { Effect, type Layer } from "effect"
import { Client, type ClientOptions, type Transport } from "mcp-effect"
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"

/** Serves until the scope closes, and gives the origin. */
export const listen = (listener: RequestListener) =>
  Effect.gen(function* () {
    const server = yield* Effect.acquireRelease(
      Effect.sync(() => createServer(listener)),
      (server) => Effect.sync(() => server.close().closeAllConnections())
    )
    yield* Effect.callback((resume) => void server.listen(0, "127.0.0.1", () => resume(Effect.void)))
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  })

export interface Seen {
  readonly verb: string
  readonly path: string
  readonly headers: IncomingMessage["headers"]
  readonly message: any
  readonly response: ServerResponse
}

export const said = (value: string) => ({ content: [{ type: "text", text: value }] })
export const resultOf = ({ message }: Seen, result: object) =>
  JSON.stringify({ jsonrpc: "2.0", id: message.id, result })
export const answer = (seen: Seen, result: object, headers = {}) =>
  seen.response.writeHead(200, { "content-type": "application/json", ...headers }).end(resultOf(seen, result))
export const stream = ({ response }: Seen) => {
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders()
  return response
}
export const isCall = ({ message }: Seen) => message?.method === "tools/call"

const capabilities = { tools: { listChanged: true }, logging: {} }
export const greeting = { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "mock", version: "1" } }

/** A server of one era. The script sees each request first, and returns something if it has taken it. */
export const mock = (era: "session" | "stateless", script: (seen: Seen) => unknown = () => false) =>
  Effect.gen(function* () {
    const log: Array<Seen> = []
    let sessions = 0
    const origin = yield* listen(async (request, response) => {
      const body = await text(request).catch(() => "")
      const message = body.startsWith("{") ? JSON.parse(body) : undefined
      const seen = { verb: request.method!, path: request.url!, headers: request.headers, message, response }
      log.push(seen)
      if (script(seen)) return
      if (seen.verb !== "POST") return void response.writeHead(405).end()
      if (message.id === undefined || message.method === undefined) return void response.writeHead(202).end()
      if (message.method === "server/discover") {
        if (era === "session") response.writeHead(400).end("No session")
        else answer(seen, { supportedVersions: ["2026-07-28"], capabilities })
      } else if (message.method === "initialize") answer(seen, greeting, { "mcp-session-id": `s${++sessions}` })
      else answer(seen, message.method === "tools/list" ? { tools: [] } : said("ok"))
    })
    return { origin, url: `${origin}/mcp`, log }
  })

export const connect = <E>(transport: Layer.Layer<Transport.ClientTransport, E>, options?: ClientOptions) =>
  Effect.provide(Client.make(options), transport)

export const until = (condition: () => unknown) => Effect.repeat(Effect.sleep(5), { until: () => Boolean(condition()) })
