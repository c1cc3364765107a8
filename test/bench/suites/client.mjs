import { fork } from "node:child_process"
import { once } from "node:events"
import { launch } from "../../redis/processes.mjs"
import { compare, ours, path, seconds } from "../measure.mjs"
import { handshake, stateless } from "../workload.mjs"

const contestant = (args) => async () => {
  const child = fork(path("clients/client.mjs"), args, { execArgv: ["--no-warnings"] })
  const next = async () => (await once(child, "message"))[0]
  await next()
  return { measure: () => (child.send(seconds), next()), stop: () => child.kill() }
}

const race = (title, revision, ...url) =>
  compare(`clients of one bare server, ${title}, ${revision}`, {
    [ours]: contestant(["ours", revision, ...url]),
    ...(revision === handshake && { "official SDK 1.x": contestant(["sdk1", revision, ...url]) }),
    "official SDK 2.x": contestant(["sdk2", revision, ...url])
  })

export default async function () {
  for (const revision of [handshake, stateless]) await race("stdio", revision)
  const { found: url, kill } = await launch(process.execPath, [path("servers/bare-http.mjs")], /Listening on (\S+)\n/)
  try {
    for (const revision of [handshake, stateless]) await race("HTTP", revision, url)
  } finally {
    await kill()
  }
}
