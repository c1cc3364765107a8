import { compare, floor, ours, path } from "../measure.mjs"
import { contestant, overHttp } from "../network-driver.mjs"
import { handshake, stateless } from "../workload.mjs"

export const demo = [path("../../dist/demo/main.js"), "--http", "0"]

export const servers = (revision) => ({
  [ours]: demo,
  ...(revision === handshake && { "official SDK 1.x": [path("servers/sdk1-http.mjs")] }),
  "official SDK 2.x": [path("servers/sdk2-http.mjs")],
  "effect/ai": [path("servers/effect-ai-http.mjs")],
  [floor]: [path("servers/bare-http.mjs")]
})

export default async function () {
  for (const revision of [handshake, stateless]) {
    const contestants = Object.entries(servers(revision)).map(([name, args]) => [
      name,
      contestant(args, overHttp, revision, 32)
    ])
    await compare(`HTTP, ${revision}, 32 keep-alive connections`, Object.fromEntries(contestants))
  }
}
