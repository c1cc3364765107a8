// Runs a server on each of Bun and Deno for a client on Node, and a client on each for a server on Node.
// It needs bun and deno on PATH, and a built package.
import assert from "node:assert/strict"
import { execFile } from "node:child_process"
import { connect } from "node:net"
import { text as textOf } from "node:stream/consumers"
import { fileURLToPath } from "node:url"
import { launch } from "../redis/processes.mjs"

const env = { DO_NOT_TRACK: "1", DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1" }
const runtimes = {
  Node: [process.execPath],
  Bun: ["bun", "--no-install"],
  Deno: ["deno", "run", "--allow-all", "--no-lock", "--node-modules-dir=manual"]
}

const envelope = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {}
}
const headers = {
  "content-type": "application/json",
  "mcp-protocol-version": "2026-07-28",
  "mcp-method": "tools/call",
  "mcp-name": "slow"
}

const commandOf = (runtime, script, ...more) => {
  const [command, ...args] = runtimes[runtime]
  return { command, args: [...args, fileURLToPath(new URL(script, import.meta.url)), ...more] }
}

const runClient = (runtime, servers) =>
  new Promise((resolve) => {
    const { args, command } = commandOf(runtime, "client.mjs", JSON.stringify(servers))
    execFile(command, args, { env: { ...process.env, ...env }, timeout: 180_000 }, (error, stdout, stderr) => {
      console.log(`A client on ${runtime}${error ? ` failed (${error.code ?? error.signal})` : ""}\n${stdout}${stderr}`)
      if (error) process.exitCode = 1
      resolve()
    })
  })

const running = []
const start = async (runtime) => {
  const { args, command } = commandOf(runtime, "server.mjs")
  const { found, kill } = await launch(command, args, /^(\{"port".*\})$/m, env)
  running.push(kill)
  return { ...JSON.parse(found), stdio: commandOf(runtime, "server.mjs", "stdio"), env, kill }
}

const pipeline = async (runtime, { port }) => {
  const { host, hostname, pathname, port: number } = new URL(port)
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" })
  const head = `POST ${pathname} HTTP/1.1\r\nhost: ${host}\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`
  const socket = connect(Number(number), hostname)
  socket.write(`${head}\r\n\r\n${body}${head}\r\nconnection: close\r\n\r\n${body}`)
  assert.equal((await textOf(socket)).match(/"jsonrpc"/g)?.length, 2)
  console.log(`ok    a server on ${runtime}: pipelined requests`)
}

/** SIGTERM must let a running call finish, and then end the process. */
const stop = async (runtime, { kill, port }) => {
  const params = { name: "slow", arguments: { streams: true, seconds: 1 }, _meta: { progressToken: 1, ...envelope } }
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })
  const response = await fetch(port, { method: "POST", headers, body })
  const [text] = await Promise.all([response.text(), kill("SIGTERM")])
  assert.match(text, /"done"/)
  console.log(`ok    a server on ${runtime}: SIGTERM`)
}

try {
  const [Node, Bun, Deno] = [await start("Node"), await start("Bun"), await start("Deno")]
  await Promise.all([pipeline("Bun", Bun), pipeline("Deno", Deno)])
  await Promise.all([runClient("Node", { Bun, Deno }), runClient("Bun", { Node }), runClient("Deno", { Node })])
  await Promise.all([stop("Bun", Bun), stop("Deno", Deno)])
} finally {
  await Promise.all(running.map((kill) => kill()))
}
