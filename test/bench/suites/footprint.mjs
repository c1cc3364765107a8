import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { launch } from "../../redis/processes.mjs"
import { compare, floor, median, ours, path, seconds } from "../measure.mjs"
import { overHttp } from "../network-driver.mjs"
import { start } from "../stdio-driver.mjs"
import { demoCall, handshake } from "../workload.mjs"
import * as http from "./http.mjs"
import { servers } from "./stdio.mjs"

const each = (contestant) =>
  Object.fromEntries(Object.entries(servers(handshake)).map(([name, file]) => [name, () => contestant(file, name)]))

/** Measures a new process each time. */
const fresh = (measure) =>
  each((file) => ({
    measure: async () => {
      const began = performance.now()
      const driver = await start([file], handshake)
      const value = await measure(driver, began)
      await driver.stop()
      return value
    }
  }))

const firstAnswer = async (driver, began) => {
  await driver.ask(demoCall(0))
  return performance.now() - began
}

const peakMemory = async (driver) => {
  await driver.load(demoCall, 64, 2 * seconds)
  return /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${driver.pid}/status`, "utf8"))[1] / 1024
}

/** Each round opens 300 more sessions, makes one call in each, and leaves them. */
const idleSessions = (args) => async () => {
  const reporting = ["--expose-gc", "--import", path("servers/report-heap.mjs"), ...args]
  const { child, found: url, kill } = await launch(process.execPath, reporting, /Listening on (\S+)\n/)
  const retained = async () => {
    child.kill("SIGUSR2")
    return Number(/Retained (\d+)/.exec(await once(child.stderr, "data"))[1])
  }
  const measure = async () => {
    const before = await retained()
    for (let n = 0; n < 300; n++) {
      const { ask, close } = await overHttp(url, handshake)
      await new Promise((done) => ask(demoCall(n), done))
      close()
    }
    return ((await retained()) - before) / 300 / 1024
  }
  return { measure, stop: kill }
}

async function latency() {
  const p99 = {}
  const contestants = each(async (file, name) => {
    const driver = await start([file], handshake)
    const measure = async () => {
      const times = []
      for (const end = performance.now() + seconds * 1000; performance.now() < end;) {
        const began = performance.now()
        await driver.ask(demoCall(times.length))
        times.push((performance.now() - began) * 1000)
      }
      times.sort((a, b) => a - b)
      ;(p99[name] ??= []).push(times[Math.floor(times.length * 0.99)])
      return median(times)
    }
    return { measure, stop: driver.stop }
  })

  // The servers inherit the driver's core.
  const taskset = (...args) =>
    execFileSync("taskset", ["-a", "-c", "-p", ...args, `${process.pid}`], { encoding: "utf8" })
  const cores = /: (\S+)/.exec(taskset())[1]
  taskset(`${Number.parseInt(cores)}`)
  const p50 = await compare("one call at a time, both processes on one core, p50", contestants, {
    unit: "µs",
    lowerIsBetter: true
  }).finally(() => taskset(cores))
  const above = Object.entries(p50).flatMap(([name, value]) =>
    name === ours || name === floor ? [] : [value - p50[floor]]
  )
  console.log(
    `  above bare Node: ${(p50[ours] - p50[floor]).toFixed(1)} µs, against the best peer's ${Math.min(...above).toFixed(1)} µs`
  )
  console.log(
    `  p99: ${Object.entries(p99)
      .map(([name, values]) => `${name} ${median(values.slice(2)).toFixed(0)}`)
      .join(", ")}`
  )
}

export default async function () {
  await compare("spawn to the first call's answer", fresh(firstAnswer), { unit: "ms", lowerIsBetter: true })
  if (process.platform !== "linux") return console.log("\nMemory and one-core latency are measured on Linux only.")
  await compare("peak memory with 64 calls in flight", fresh(peakMemory), { unit: "MiB", lowerIsBetter: true })
  const withSessions = Object.entries(http.servers(handshake)).filter(([name]) => name !== floor)
  await compare(
    "memory for each idle HTTP session",
    Object.fromEntries(withSessions.map(([name, args]) => [name, idleSessions(args)])),
    { unit: "KiB", lowerIsBetter: true }
  )
  await latency()
}
