import { compare, ours, path, seconds } from "../measure.mjs"
import { start } from "../stdio-driver.mjs"
import { handshake, request, says, stateless, toolCall } from "../workload.mjs"

const files = { [ours]: "ours", "official SDK 1.x": "sdk1", "official SDK 2.x": "sdk2", "effect/ai": "effect-ai" }

/** `prepare` gets a contestant's driver, and gives the function that measures it. */
const race = (title, mode, prepare, { revision = handshake, ...options } = {}) => {
  if (!title.includes(process.env.BENCH_ONLY ?? "")) return
  const contestants = Object.entries(files)
    .filter(([, file]) => revision === handshake || file !== "sdk1")
    .map(([name, file]) => [
      name,
      async () => {
        const driver = await start([path(`features/${file}.mjs`), mode], revision, { elicitation: {} })
        return { measure: await prepare(driver), stop: driver.stop }
      }
    ])
  return compare(`${title}, ${revision}`, Object.fromEntries(contestants), options)
}
const loading = (makeCall, inFlight) => (driver) => () => driver.load(makeCall, inFlight, seconds)

const order = (size) => {
  const customer = { name: "Acme", address: { street: "Main Street 1", city: "Oslo", country: "NO" } }
  const lines = Array.from({ length: size }, (_, n) => ({
    sku: `sku-${n}`,
    quantity: 2,
    cents: 150,
    tags: ["new", "boxed"],
    ...(n % 3 === 0 && { note: "gift" })
  }))
  const call = toolCall(
    "price",
    JSON.stringify({ customer, lines }),
    ({ structuredContent }) => structuredContent.total === size * 300
  )
  return () => call
}

const list = { method: "tools/list", params: "", check: ({ tools }) => tools.length === 1000 }

const read = (n) => {
  const shelf = (n * 37) % 1000
  return {
    method: "resources/read",
    params: `"uri":"shop://shelf${shelf}/${n}"`,
    check: ({ contents }) => contents[0].text === `${shelf}/${n}`
  }
}

const progress = (driver) => {
  const reports = new Map()
  driver.onMessage = ({ params }) => reports.set(params.progressToken, (reports.get(params.progressToken) ?? 0) + 1)
  const steps = (n) => {
    const call = toolCall("steps", "{}", () => reports.get(n) === 100 && reports.delete(n))
    return { ...call, params: `${call.params},"_meta":{"progressToken":${n}}` }
  }
  return loading(steps, 4)(driver)
}

const subscribers = async (driver) => {
  let [left, done] = [0, undefined]
  const thousandMessages = () => new Promise((resolve) => ([left, done] = [1000, resolve]))
  driver.onMessage = () => --left === 0 && done()
  const acknowledged = thousandMessages()
  for (let n = 0; n < 1000; n++) {
    driver.write(
      request(
        stateless,
        `"s${n}"`,
        "subscriptions/listen",
        '"notifications":{"resourceSubscriptions":["shop://stock"]}'
      )
    )
  }
  await acknowledged
  return async () => {
    const began = performance.now()
    let updates = 0
    for (; performance.now() - began < seconds * 1000; updates++)
      await Promise.all([thousandMessages(), driver.ask(toolCall("touch", "{}", () => true))])
    return (updates * 1000) / (performance.now() - began)
  }
}

const elicitation = (driver) => {
  driver.onMessage = ({ id }) =>
    driver.write(JSON.stringify({ jsonrpc: "2.0", id, result: { action: "accept", content: { sure: true } } }))
  return loading(() => toolCall("confirm", "{}", says("true")), 16)(driver)
}

export default async function () {
  for (const size of [5, 200])
    await race(`nested arguments with structured output, ${size} lines`, "mixed", loading(order(size), 64))
  await race(
    "tools/list of 1,000 tools",
    "tools",
    loading(() => list, 2)
  )
  await race("a read among 1,000 templates", "templates", loading(read, 64))
  await race("a call with 100 progress reports", "mixed", progress)
  await race("one update to 1,000 subscribers", "mixed", subscribers, { revision: stateless, unit: "updates/s" })
  await race("an elicitation round trip", "mixed", elicitation)
  for (const megabytes of [1, 10]) {
    const text = 'Grüße aus 北京, and a line of plain text with "quotes".\n'.repeat(megabytes * 17_000)
    const echo = toolCall("echo", JSON.stringify({ text }), ({ content }) => content[0].text.length >= text.length)
    await race(
      `${megabytes} MB of text, both ways`,
      "mixed",
      loading(() => echo, 1)
    )
    const image = toolCall(
      "image",
      `{"megabytes":${megabytes}}`,
      ({ content }) => content[0].data.length === 4 * Math.ceil((megabytes * 1e6) / 3)
    )
    await race(
      `${megabytes} MB of binary`,
      "mixed",
      loading(() => image, 1)
    )
  }
}
