import { compare, floor, ours, path, seconds } from "../measure.mjs"
import { start } from "../stdio-driver.mjs"
import { demoCall, handshake, stateless } from "../workload.mjs"

export const servers = (revision) => ({
  [ours]: path("../../dist/demo/main.js"),
  ...(revision === handshake && { "official SDK 1.x": path("servers/sdk1.mjs") }),
  "official SDK 2.x": path("servers/sdk2.mjs"),
  "effect/ai": path("servers/effect-ai.mjs"),
  [floor]: path("servers/bare.mjs")
})

export default async function () {
  for (const revision of [handshake, stateless]) {
    const contestants = Object.entries(servers(revision)).map(([name, file]) => [
      name,
      async () => {
        const driver = await start([file], revision)
        return { measure: () => driver.load(demoCall, 64, seconds), stop: driver.stop }
      }
    ])
    await compare(`stdio, ${revision}, 64 calls in flight`, Object.fromEntries(contestants))
  }
}
