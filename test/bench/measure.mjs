// Runs contestants in turn, several times over, and reports medians.
import { fileURLToPath } from "node:url"

const rounds = Number(process.env.BENCH_ROUNDS ?? 5)
export const seconds = Number(process.env.BENCH_SECONDS ?? 1)

export const ours = "mcp-effect"
export const floor = "bare Node"

export const path = (relative) => fileURLToPath(new URL(relative, import.meta.url))
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

/**
 * `contestants` maps a name to a function that starts one and gives `{ measure, stop }`. Each is warmed up, and then
 * they alternate, starting one further along in each round. The ratio is ours to the best peer's; above 1 is better.
 */
export async function compare(title, contestants, { unit = "calls/s", lowerIsBetter = false } = {}) {
  const running = []
  try {
    for (const [name, start] of Object.entries(contestants)) {
      running.push({ name, samples: [], ...(await start()) })
      await running.at(-1).measure()
      await running.at(-1).measure()
    }
    for (let round = 0; round < rounds; round++) {
      for (const index of running.keys()) {
        const contestant = running[(index + round) % running.length]
        contestant.samples.push(await contestant.measure())
      }
    }
  } finally {
    for (const { stop } of running) await stop?.()
  }

  const medians = Object.fromEntries(running.map(({ name, samples }) => [name, median(samples)]))
  const peers = Object.entries(medians).flatMap(([name, value]) =>
    name.startsWith(ours) || name === floor ? [] : [value]
  )
  const print = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 })
  console.log(`\n${title} (${unit})`)
  for (const { name, samples } of running) {
    console.log(
      `  ${name.padEnd(28)}${print(medians[name]).padStart(9)}   ${print(Math.min(...samples))} to ${print(Math.max(...samples))}`
    )
  }
  if (peers.length > 0) {
    const ratio = lowerIsBetter ? Math.min(...peers) / medians[ours] : medians[ours] / Math.max(...peers)
    console.log(`  ${"against the best peer".padEnd(28)}${`${ratio.toFixed(2)}x`.padStart(9)}`)
  }
  return medians
}
