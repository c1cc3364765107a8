// Speaks raw frames to a server, or plays a scripted server for a client.
import { type Cause, Effect, Layer, Queue } from "effect"
import { Adapters, Server, type ServerOptions, Transport } from "mcp-effect"

export const envelope = (capabilities = {}) => ({
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": capabilities
})

export const rpc = (id: unknown, method: string, params?: object) => ({ jsonrpc: "2.0", id, method, params })

export const rawClient = Effect.fnUntraced(function* (
  options: Partial<ServerOptions<unknown, any>>,
  link?: Adapters.Options
) {
  const [incoming, outgoing] = [
    yield* Queue.unbounded<string, Cause.Done>(),
    yield* Queue.unbounded<string, Cause.Done>()
  ]
  const transport = Transport.server(Adapters.fromQueues({ incoming, outgoing, ...link }))
  yield* Layer.build(
    Layer.provide(Server.layer({ name: "test", version: "1", ...options }), transport) as Layer.Layer<Server>
  )
  const send = (frame: unknown) => Queue.offer(incoming, typeof frame === "string" ? frame : JSON.stringify(frame))
  const nextText = Queue.take(outgoing)
  const next = Effect.map(nextText, (text) => JSON.parse(text))
  const ask = (frame: unknown) => Effect.andThen(send(frame), next)
  const initialize = (protocolVersion: string, capabilities = {}) =>
    ask(rpc("init", "initialize", { protocolVersion, capabilities, clientInfo: { name: "raw", version: "1" } }))
  return { send, next, nextText, ask, initialize, end: Queue.end(incoming) }
})

type Script = Record<
  string,
  (params: any, peer: { id: any; send: (frame: unknown) => void; close: () => void }) => unknown
>

/** A server of the handshake era whose handlers return a result, or nothing if they answer by themselves. */
export const scripted = (script: Script, options?: Parameters<typeof Transport.client>[1]) => {
  const seen: Array<any> = []
  const handlers: Script = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "scripted", version: "1" }
    }),
    ...script
  }
  const layer = Transport.client((accept) => {
    let peer: Omit<Parameters<Script[string]>[1], "id">
    return Adapters.fromFunctions({
      listen: (onFrame, onClose) => {
        const later = (act: () => void) => void Promise.resolve().then(act)
        peer = {
          send: (frame) => later(() => onFrame(typeof frame === "string" ? frame : JSON.stringify(frame))),
          close: () => later(onClose)
        }
        return () => {}
      },
      send: (frame) => {
        const message = JSON.parse(frame)
        const { id, method, params } = message
        seen.push(message)
        if (id === undefined || method === undefined) return
        if (!handlers[method])
          return peer.send({ jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } })
        const result = handlers[method](params, { ...peer, id })
        if (result !== undefined) peer.send({ jsonrpc: "2.0", id, result })
      }
    })(accept)
  }, options)
  return { layer, seen, methods: () => seen.map(({ method }) => method) }
}
