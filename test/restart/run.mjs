// Restarts two replicas in turn behind nginx, under load. No call or task may fail, and none may run twice.
// It needs nginx and redis-server on PATH, and a built package. The argument is how many restarts to make.
import assert from "node:assert/strict"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import * as Official from "@modelcontextprotocol/client"
import { Layer, ManagedRuntime } from "effect"
import { Client } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { Tasks } from "mcp-effect/tasks"
import { freePort, launch, startRedis } from "../redis/processes.mjs"
import { Job, Quick, Streamed } from "./tools.mjs"

const restarts = Number(process.argv[2] ?? 6)
const dir = mkdtempSync(join(tmpdir(), "mcp-effect-restart-"))
const [front, ...ports] = [await freePort(), await freePort(), await freePort()]
const url = `http://127.0.0.1:${front}/mcp`
const runs = join(dir, "runs")

// The upstream and location blocks are those of docs/scaling.md.
const config = `
${process.getuid() === 0 ? "user root;" : ""} daemon off; master_process off; pid ${dir}/pid; error_log stderr notice;
events { worker_connections 4096; }
http {
  access_log off;
  ${["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map((kind) => `${kind}_temp_path ${dir}/${kind};`).join(" ")}
  upstream mcp {
    ${ports.map((port) => `server 127.0.0.1:${port} max_fails=0;`).join(" ")}
    keepalive 32;
  }
  server {
    listen 127.0.0.1:${front};
    location / { proxy_pass http://mcp; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_set_header Host $host; }
  }
}`
writeFileSync(join(dir, "nginx.conf"), config)

const redis = await startRedis()
const env = { REDIS_URL: redis.url, RUNS: runs, SECRET: crypto.randomUUID() }
const program = fileURLToPath(new URL("replica.mjs", import.meta.url))
const forms = ["port", "router", "express"]
let started = 0
const startReplica = (port) =>
  launch(process.execPath, [program], /Ready/, { ...env, PORT: port, FORM: forms[started++ % forms.length] })
const [replicas, clients] = [[], []]
let nginx

const ours = async (options, tool) => {
  const runtime = ManagedRuntime.make(Layer.provide(Client.layer(options), Http.client(url)))
  clients.push(() => runtime.dispose())
  const client = await runtime.runPromise(Client)
  return (id) => runtime.runPromise(client.call(tool, { id }))
}

const official = async (mode) => {
  const client = new Official.Client({ name: "official", version: "1.0.0" }, { versionNegotiation: { mode } })
  await client.connect(new Official.StreamableHTTPClientTransport(new URL(url)))
  clients.push(() => client.close())
  return async (id) => (await client.callTool({ name: "quick", arguments: { id } })).content[0].text
}

try {
  for (const port of ports) replicas.push(await startReplica(port))
  nginx = await launch("nginx", ["-p", dir, "-e", "stderr", "-c", join(dir, "nginx.conf")], /getrlimit/)
  // A refused connection is expected: nginx then tries the other replica.
  createInterface(nginx.child.stderr).on("line", (line) => /connect\(\) failed/.test(line) || console.error(line))
  const session = { revision: "2025-11-25" }
  const kinds = {
    "calls, 2026-07-28": await ours({}, Quick),
    "calls in a session": await ours(session, Quick),
    "streamed calls, 2026-07-28": await ours({}, Streamed),
    "streamed calls in a session": await ours(session, Streamed),
    tasks: await ours({ extensions: [Tasks.client] }, Job),
    "official client, 2026-07-28": await official("auto"),
    "official client in a session": await official("legacy")
  }

  const [sent, failures, state] = [[], [], { isOver: false }]
  const work = async (kind, call) => {
    while (!state.isOver) {
      const id = `${kind} #${sent.length}`
      sent.push(id)
      const answer = await call(id).catch(String)
      if (answer !== id) failures.push(`${id}: ${answer}`)
    }
  }
  const load = Object.entries(kinds).flatMap(([kind, call]) => [0, 1, 2, 3].map(() => work(kind, call)))

  for (let count = 0; count < restarts; count++) {
    await setTimeout(1500)
    await replicas[count % 2].kill("SIGTERM")
    replicas[count % 2] = await startReplica(ports[count % 2])
  }
  state.isOver = true
  await Promise.all(load)

  for (const kind of Object.keys(kinds))
    console.log(`${sent.filter((id) => id.startsWith(`${kind} #`)).length} ${kind}`)
  assert.deepEqual(failures, [], `${failures.length} of ${sent.length} failed`)
  assert.deepEqual(readFileSync(runs, "utf8").trimEnd().split("\n").toSorted(), sent.toSorted())
  console.log(`${restarts} restarts: all ${sent.length} were answered, and each ran once`)
} finally {
  await Promise.allSettled(clients.map((close) => close()))
  await Promise.all([nginx?.kill(), ...replicas.map(({ kill }) => kill()), redis.stop()])
  rmSync(dir, { recursive: true })
}
