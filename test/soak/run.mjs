// Long runs under load, on loopback: `npm run soak [-- PART_OF_A_NAME]`. Each check has ten minutes at most.
import { Agent, request } from "node:http"
import { Cause, Duration, Effect, Fiber, Layer, Schema, Stream } from "effect"
import { Client, Memory as InMemory, Revision, Tool } from "mcp-effect"
import { Announce, Echo, Hang, Memory, retained, serverWith, Status } from "./features.mjs"
import { carriers, eventually, mib, scaled, start, times, verdict } from "./harness.mjs"

/** What a process may gain between two readings and still be flat. Over 800,000 calls it is 4 bytes for each. */
const slack = 3 * 2 ** 20

const flatOverCalls = Effect.fnUntraced(function* (carrier, count) {
  const { client } = yield* start(carrier)
  const call = Effect.fnUntraced(function* (at) {
    // One call in a hundred is abandoned and one is refused, as those take other paths.
    if (at % 100 === 1) return yield* Effect.flip(client.call(Hang, {}, { timeout: 2 }))
    if (at % 100 === 2) return yield* Effect.flip(client.callTool(`unknown-${at}`))
    if ((yield* client.call(Echo, { text: `${at}` })) !== `${at}`) return yield* Effect.die("A wrong answer")
  })
  const after = Effect.fnUntraced(function* (calls) {
    yield* times(calls, 32, call)
    yield* eventually(
      20,
      "Abandoned calls still run",
      Effect.map(client.call(Status), ({ running }) => running === 0)
    )
    return [yield* client.call(Memory), retained()]
  })
  const [warm, end] = [yield* after(count * 0.2), yield* after(count * 0.8)]
  const line = `${count} calls: server ${mib(warm[0])} to ${mib(end[0])}, client ${mib(warm[1])} to ${mib(end[1])}`
  return yield* verdict(end[0] - warm[0] < slack && end[1] - warm[1] < slack, line)
})

/** Posts one request and gives the response, unread. */
const post = (port, agent, method, params, headers) =>
  Effect.callback((resume) => {
    const all = { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers }
    request({ host: "127.0.0.1", port, path: "/mcp", method: "POST", agent, headers: all }, (response) =>
      resume(
        response.statusCode === 200 ? Effect.succeed(response) : Effect.fail(new Error(`HTTP ${response.statusCode}`))
      )
    )
      .on("error", (error) => resume(Effect.fail(error)))
      .end(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }))
  })

const makeAgent = Effect.acquireRelease(
  Effect.sync(() => new Agent({ keepAlive: true })),
  (agent) => Effect.sync(() => agent.destroy())
)

const flatOverSessions = Effect.gen(function* () {
  const count = scaled(50_000)
  // In a full run this is the default limit.
  const { client, port } = yield* start(carriers.HTTP, { sessions: { max: scaled(10_000) } })
  const agent = yield* makeAgent
  const params = {
    protocolVersion: Revision.latestHandshake.version,
    capabilities: {},
    clientInfo: { name: "c", version: "1" }
  }
  const abandon = Effect.flatMap(post(port, agent, "initialize", params), (response) =>
    verdict(response.resume().headers["mcp-session-id"], "No session was opened")
  )
  const after = (sessions) =>
    Effect.andThen(
      times(sessions, 16, () => abandon),
      client.call(Memory)
    )
  // The tables grow once more after the limit is reached, as entries are replaced.
  const [warm, end] = [yield* after(count * 0.6), yield* after(count * 0.4)]
  return yield* verdict(end - warm < slack, `${count} sessions: ${mib(warm)} to ${mib(end)}`)
})

const streamsBesideAStalledReader = Effect.gen(function* () {
  const count = scaled(2000)
  const { client, port } = yield* start(carriers.HTTP, { keepAlive: 500 })
  const agent = yield* makeAgent
  const { version } = Revision.latest
  const open = (method, params, headers) => {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": version,
      "io.modelcontextprotocol/clientCapabilities": {},
      progressToken: 1
    }
    const opening = post(
      port,
      agent,
      method,
      { ...params, _meta },
      { "mcp-protocol-version": version, "mcp-method": method, ...headers }
    )
    return Effect.map(opening, (response) => response.on("error", () => {}))
  }

  const told = new Set()
  yield* times(count, 16, (at) =>
    Effect.map(open("subscriptions/listen", { notifications: { toolsListChanged: true } }), (response) =>
      response.on("data", (chunk) => chunk.includes("list_changed") && told.add(at))
    )
  )
  const before = yield* client.call(Memory)
  yield* open("tools/call", { name: "flood" }, { "mcp-name": "flood" })
  const during = yield* client.call(Memory)
  yield* eventually(
    20,
    "The reader that never reads is still served",
    Effect.map(client.call(Status), ({ running }) => running === 0)
  )
  yield* client.call(Announce)
  yield* eventually(
    20,
    "Some streams were not told of a change",
    Effect.sync(() => told.size === count)
  )
  return yield* verdict(
    during - before < slack,
    `${count} streams in ${mib(before)}, and ${mib(during)} with the stalled reader`
  )
})

const killedMidCall = Effect.fnUntraced(function* (carrier) {
  const count = 50
  const { client } = yield* start(carrier)
  const { pid } = yield* client.call(Status)
  const pending = yield* Effect.forkChild(
    Effect.replicateEffect(Effect.flip(client.call(Hang, {}, { onProgress: () => Effect.void })), count, {
      concurrency: "unbounded"
    })
  )
  yield* eventually(
    20,
    "The calls have not started",
    Effect.map(client.call(Status), ({ running }) => running === count)
  )
  process.kill(pid, "SIGKILL")
  const killedAt = performance.now()
  const reasons = new Set((yield* Fiber.join(pending)).map(({ _tag, reason }) => `${_tag} ${reason._tag}`))
  const millis = Math.round(performance.now() - killedAt)
  // `Unreachable` and the protocol's errors would say that the call never ran.
  return yield* verdict(
    [...reasons].join() === "TransportError Closed" && millis < 5000,
    `${count} calls failed as ${[...reasons]} in ${millis} ms`
  )
})

/** Compares the best of five runs at two sizes. Linear cost gives 10 and quadratic 100, so the line is drawn at 30. */
const scalesLinearly = Effect.fnUntraced(function* (size, run) {
  const best = Effect.fnUntraced(function* (at) {
    const spans = yield* Effect.replicateEffect(Effect.timed(Effect.suspend(() => Effect.scoped(run(at)))), 5)
    return Math.min(...spans.map(([span]) => Duration.toMillis(span)))
  })
  // The larger goes first, so that both are timed on compiled code.
  const [large, small] = [yield* best(size * 10), yield* best(size)]
  return yield* verdict(
    large / small < 30,
    `${size} in ${small.toFixed(1)} ms, ${size * 10} in ${large.toFixed(1)} ms: ${(large / small).toFixed(1)} times`
  )
})

const withMessageSize = (carrier) =>
  Effect.flatMap(start(carrier), ({ client }) =>
    scalesLinearly(scaled(1_000_000), (size) => client.call(Echo, { text: "x".repeat(size) }))
  )

const inMemory = (effect, ...features) =>
  Effect.provide(Effect.scoped(effect), Layer.provideMerge(serverWith(...features), InMemory.layer()))

const withToolCount = scalesLinearly(scaled(1000), (count) => {
  const tools = Array.from({ length: count }, (_, at) => Tool.make(`tool_${at}`, { input: { n: Schema.Int } }))
  const useAll = Effect.gen(function* () {
    const client = yield* Client.make()
    yield* client.list("tools")
    yield* times(count, 1, (at) => client.call(tools[at], { n: 1 }))
  })
  return inMemory(useAll, ...tools.map((tool) => tool.toLayer(() => Effect.void)))
})

const withClientCount = (revision) =>
  scalesLinearly(scaled(500), (count) => {
    const join = Effect.gen(function* () {
      const client = yield* Client.make({ revision })
      return { client, changes: yield* client.subscribe({ lists: ["tools"] }) }
    })
    return inMemory(
      Effect.gen(function* () {
        const all = yield* Effect.replicateEffect(join, count, { concurrency: "unbounded" })
        yield* all[0].client.call(Announce)
        yield* Effect.forEach(
          all,
          ({ changes, client }) => Effect.andThen(Stream.runHead(changes), client.call(Echo, { text: "" })),
          { concurrency: "unbounded" }
        )
      })
    )
  })

const onEach = (what, check) => Object.entries(carriers).map(([name, carrier]) => [`${what}, ${name}`, check(carrier)])

const checks = [
  ...onEach("flat memory", (carrier) =>
    flatOverCalls(carrier, scaled(carrier.server === "http" ? 200_000 : 1_000_000))
  ),
  ["abandoned sessions", flatOverSessions],
  ["open streams", streamsBesideAStalledReader],
  ...onEach("killed server", killedMidCall),
  ...onEach("message size", withMessageSize),
  ["tool count", withToolCount],
  ...[Revision.latest, Revision.latestHandshake].map(({ version }) => [
    `client count, ${version}`,
    withClientCount(version)
  ])
]

for (const [name, check] of checks.filter(([each]) => each.includes(process.argv[2] ?? ""))) {
  const exit = await Effect.runPromiseExit(Effect.timeout(Effect.scoped(check), "10 minutes"))
  if (exit._tag === "Failure") process.exitCode = 1
  console.log(exit._tag === "Success" ? `pass  ${name}: ${exit.value}` : `FAIL  ${name}: ${Cause.squash(exit.cause)}`)
}
