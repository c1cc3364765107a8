// A light client for any server on stdio. It checks every answer.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { initialized, opening, request, stateless, verify } from "./workload.mjs"

export async function start(args, revision, capabilities) {
  const child = spawn(process.execPath, ["--no-warnings", ...args], { stdio: ["pipe", "pipe", "inherit"] })
  const pending = new Map()
  let [lastId, rest, batch] = [0, "", ""]

  const queue = (call, done) => {
    pending.set(++lastId, { call, done })
    batch += `${request(revision, lastId, call.method, call.params)}\n`
  }
  const flush = () => {
    if (batch !== "") child.stdin.write(batch)
    batch = ""
  }
  const ask = (call) => new Promise((resolve) => flush(queue(call, resolve)))

  const driver = {
    pid: child.pid,
    ask,
    /** Gets each message that is not a response. */
    onMessage: undefined,
    write: (frame) => child.stdin.write(`${frame}\n`),
    /** Keeps `inFlight` calls going for that long, and gives the calls a second. */
    load: (makeCall, inFlight, seconds) =>
      new Promise((resolve) => {
        const began = performance.now()
        let [sent, answered, isOver] = [0, 0, false]
        const done = () => {
          answered++
          if (!isOver) queue(makeCall(sent++), done)
          else if (answered === sent) resolve((answered * 1000) / (performance.now() - began))
        }
        setTimeout(() => (isOver = true), seconds * 1000)
        while (sent < inFlight) queue(makeCall(sent++), done)
        flush()
      }),
    stop: async () => {
      child.stdout.removeAllListeners("data")
      child.kill()
      await once(child, "close")
    }
  }

  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    if (!chunk.includes("\n")) return void (rest += chunk)
    const lines = (rest + chunk).split("\n")
    rest = lines.pop()
    for (const line of lines) {
      const reply = JSON.parse(line)
      if (reply.method) {
        driver.onMessage?.(reply)
        continue
      }
      if (!pending.has(reply.id)) throw new Error(`Unexpected answer: ${line.slice(0, 400)}`)
      const { call, done } = pending.get(reply.id)
      pending.delete(reply.id)
      verify(call, reply)
      done(reply.result)
    }
    flush()
  })

  await ask(opening(revision, capabilities))
  if (revision !== stateless) driver.write(initialized)
  return driver
}
