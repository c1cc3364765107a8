import { spawnSync } from "node:child_process"
import { startRedis } from "../../redis/processes.mjs"
import { compare, ours, path } from "../measure.mjs"
import { contestant, overHttp } from "../network-driver.mjs"
import { handshake, stateless } from "../workload.mjs"
import { demo } from "./http.mjs"

export default async function () {
  if (spawnSync("redis-server", ["--version"]).error)
    return console.log("\nRedis: not run, as redis-server is not on PATH")
  const redis = await startRedis()
  try {
    for (const revision of [handshake, stateless]) {
      for (const connections of [1, 32]) {
        await compare(`HTTP with and without Redis, ${revision}, ${connections} at a time`, {
          [ours]: contestant(demo, overHttp, revision, connections),
          [`${ours} on Redis`]: contestant([path("servers/ours-redis.mjs"), redis.url], overHttp, revision, connections)
        })
      }
    }
  } finally {
    await redis.stop()
  }
}
