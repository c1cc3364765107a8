// A server as people write them, in app/.
import { progress, rawSchema, record, rows, text } from "../app/calls.mjs"
import { ours, path, sdk1, sdk2, table, using } from "../measure.mjs"
import { overHttp, serve } from "../network-driver.mjs"
import { start } from "../stdio-driver.mjs"
import { handshake, stateless } from "../workload.mjs"

export const onStdio = {
  [ours]: [path("app/ours.mjs")],
  [sdk1]: [path("app/sdk1.mjs")],
  [sdk2]: [path("app/sdk2.mjs")]
}
const onHttp = {
  [ours]: [path("app/ours-variants.mjs"), "http"],
  [sdk1]: [path("servers/sdk1-http.mjs"), "app"],
  [sdk2]: [path("servers/sdk2-http.mjs"), "app"]
}
const modern = (servers) => ({ [ours]: servers[ours], [sdk2]: servers[sdk2] })

export default async function () {
  const { row } = table("app", "Calls a second (for a second of the server's CPU)", [ours, sdk1, sdk2], { cpu: true })
  /** The first row of each group warms its processes up for longer. */
  const race = (servers, open, calls) =>
    using(servers, open, async (running) => {
      for (const [index, [title, [makeCall, inFlight]]] of Object.entries(calls).entries()) {
        await row(title, running, ({ load }) => load(makeCall, inFlight), { warmUps: index === 0 ? 8 : 5, times: 5 })
      }
    })

  await race(onStdio, (args) => start(args, handshake), {
    "stdio: one record": [record],
    "stdio: a call with 3 progress reports": [progress],
    "stdio: arguments by raw JSON Schema": [rawSchema],
    "stdio: 20 rows": [rows(20)],
    "stdio: 300 rows": [rows(300), 8],
    "stdio: 30 KB of non-ASCII text": [text(30), 16],
    "stdio: 90 KB of it": [text(90), 16]
  })
  await race(modern(onStdio), (args) => start(args, stateless), { "stdio, 2026-07-28: one record": [record] })
  await race(onHttp, (args) => serve(args, overHttp, handshake), {
    "HTTP: one record": [record],
    "HTTP: 20 rows": [rows(20)],
    "HTTP: 30 KB of non-ASCII text": [text(30)]
  })
  await race(modern(onHttp), (args) => serve(args, overHttp, stateless), { "HTTP, 2026-07-28: one record": [record] })
}
