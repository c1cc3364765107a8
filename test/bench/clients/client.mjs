// node client.mjs CLIENT REVISION [URL]   One client in a process of its own. It calls the bare server with 64 calls
// in flight (32 over HTTP) whenever its parent asks, and answers with the calls a second.
import { path } from "../measure.mjs"
import { stateless } from "../workload.mjs"

const [name, revision, url] = process.argv.slice(2)
const inFlight = url ? 32 : 64
const command = { command: process.execPath, args: [path("servers/bare.mjs")] }
const info = { name: "bench", version: "1.0.0" }

const check = (text, n) => {
  if (text !== `${n + 2}`) throw new Error(`Wrong answer: ${text}`)
}

const official = async (client, transport) => {
  await client.connect(transport)
  return (next) =>
    Promise.all(
      Array.from({ length: inFlight }, async () => {
        for (let n = next(); n !== undefined; n = next()) {
          check((await client.callTool({ name: "add", arguments: { a: n, b: 2 } })).content[0].text, n)
        }
      })
    )
}

const clients = {
  async ours() {
    const { Effect, Layer, ManagedRuntime, Schema } = await import("effect")
    const { Client, Process, Tool } = await import("mcp-effect")
    const transport = url ? (await import("mcp-effect/http")).Http.client(url) : Process.layer(command)
    const runtime = ManagedRuntime.make(Layer.provide(Client.layer({ revision }), transport))
    const client = await runtime.runPromise(Client)
    const Add = Tool.make("add", { input: { a: Schema.Int, b: Schema.Int }, success: Schema.String })
    const worker = Effect.fnUntraced(function* (next) {
      for (let n = next(); n !== undefined; n = next()) check(yield* client.call(Add, { a: n, b: 2 }), n)
    })
    return (next) =>
      runtime.runPromise(
        Effect.all(
          Array.from({ length: inFlight }, () => worker(next)),
          { concurrency: "unbounded" }
        )
      )
  },
  async sdk1() {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js")
    const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js")
    const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js")
    return official(
      new Client(info),
      url ? new StreamableHTTPClientTransport(new URL(url)) : new StdioClientTransport(command)
    )
  },
  async sdk2() {
    const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client")
    const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio")
    const client = new Client(info, {
      versionNegotiation: { mode: revision === stateless ? { pin: revision } : "legacy" }
    })
    return official(client, url ? new StreamableHTTPClientTransport(new URL(url)) : new StdioClientTransport(command))
  }
}

const run = await clients[name]()
process.on("message", async (seconds) => {
  const began = performance.now()
  let [calls, isOver] = [0, false]
  setTimeout(() => (isOver = true), seconds * 1000)
  await run(() => (isOver ? undefined : calls++))
  process.send((calls * 1000) / (performance.now() - began))
})
process.send("ready")
