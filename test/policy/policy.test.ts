import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Queue, Schema } from "effect"
import { RateLimiter } from "effect/persistence"
import { TestClock } from "effect/testing"
import { Input, Tool, ToolError } from "mcp-effect"
import { Audit, RateLimit } from "mcp-effect/policy"
import { Tasks } from "mcp-effect/tasks"
import { eras, serveTo, user } from "../server/callers.ts"
import { captureLogs } from "../support/logs.ts"
import { envelope, rawClient, rpc } from "../support/wire.ts"

const question = (key: string) => Input.elicit(key, { message: key, schema: {} })
const elicit = () => Effect.succeed({ action: "accept" } as const)
const fails = () => Effect.fail(new ToolError({ message: "No" }))
const features = Layer.mergeAll(
  Tool.make("fine", { input: { n: Schema.optionalKey(Schema.Int) } }).toLayer(() => Effect.void),
  Tool.make("fails").toLayer(fails),
  Tool.make("dies").toLayer(() => Effect.die("x")),
  Tool.make("scoped", { scopes: ["admin"] }).toLayer(() => Effect.void),
  Tool.make("asks").toLayer({ ask: () => Effect.andThen(question("a"), question("b")), run: () => Effect.void })
)
const limited = (options?: Partial<RateLimit.Options>) =>
  Layer.provide(RateLimit.layer({ limit: 2, window: "1 minute", ...options }), RateLimiter.layerStoreMemory)

const auditing = Effect.map(Queue.unbounded<string>(), (lines) => ({
  lines,
  layer: Audit.layer(({ identity, method, outcome, target = "-" }) =>
    /^(initialize|server\/discover|tasks\/get)$/.test(method)
      ? Effect.void
      : Queue.offer(lines, `${identity?.subject} ${method} ${target} ${outcome}`)
  )
}))

describe.each(eras)("on %s", (revision) => {
  it.effect("the audit log has each request once, with its true outcome", () =>
    Effect.gen(function* () {
      const [{ layer, lines }, began] = [yield* auditing, yield* Deferred.make<void>()]
      const hangs = Tool.make("hangs").toLayer(() => Effect.andThen(Deferred.succeed(began, undefined), Effect.never))
      const served = serveTo([user("ann")], { features: Layer.merge(features, hangs) }, { revision, elicit })
      const [client] = yield* Effect.provide(served, [layer, captureLogs().layer])
      for (const name of ["fine", "fails", "dies", "scoped", "unknown", "asks"])
        yield* Effect.ignore(client.callTool(name))
      yield* client.list("tools")
      yield* Effect.ignore(client.readResource("a://b"))
      const call = yield* Effect.forkChild(client.callTool("hangs"))
      yield* Effect.andThen(Deferred.await(began), Fiber.interrupt(call))
      const rounds = revision === "2026-07-28" ? ["ann tools/call asks asked", "ann tools/call asks asked"] : []
      expect(yield* Queue.takeN(lines, 9 + rounds.length)).toEqual([
        "ann tools/call fine succeeded",
        "ann tools/call fails failed",
        "ann tools/call dies failed",
        "ann tools/call scoped refused",
        "ann tools/call unknown refused",
        ...rounds,
        "ann tools/call asks succeeded",
        "ann tools/list - succeeded",
        "ann resources/read a://b refused",
        "ann tools/call hangs cancelled"
      ])
    })
  )

  it.effect("each caller has an allowance, in which a call with questions is one, and is told when to come back", () =>
    Effect.gen(function* () {
      const { layer, lines } = yield* auditing
      const served = serveTo(
        [user("ann"), user("bob")],
        { features: Layer.merge(features, limited()) },
        { revision, elicit }
      )
      const [ann, bob] = yield* Effect.provide(served, layer)
      for (const name of ["asks", "asks"]) yield* ann.callTool(name)
      expect(yield* Effect.flip(ann.callTool("fine"))).toMatchObject({
        notRun: true,
        reason: { _tag: "Unavailable", message: expect.stringContaining("in 30 s"), data: { retryAfterMs: 30_000 } }
      })
      expect(yield* Effect.repeat(Queue.take(lines), { while: (line) => line.includes(" asks ") })).toBe(
        "ann tools/call fine refused"
      )
      yield* Effect.all([ann.ping, bob.callTool("fine")])
      yield* TestClock.adjust("30 seconds")
      expect((yield* ann.callTool("fine")).isError).toBeUndefined()
    })
  )
})

it.live("a task is recorded when it starts and when it ends", () =>
  Effect.gen(function* () {
    const { layer, lines } = yield* auditing
    const task = Tool.make("task").toLayer(() => Effect.delay(fails(), 1))
    const server = { features: task.pipe(Tasks.enable({ required: true }), Layer.provide(Tasks.layer())) }
    const peer = yield* Effect.provide(rawClient(server), layer)
    const _meta = envelope({ extensions: { "io.modelcontextprotocol/tasks": {} } })
    expect((yield* peer.ask(rpc(1, "tools/call", { name: "task", _meta }))).result.resultType).toBe("task")
    expect(yield* Queue.takeN(lines, 2)).toEqual([
      "undefined tools/call task started",
      "undefined tools/call task failed"
    ])
  })
)

it.effect("a call whose question is never answered is recorded", () =>
  Effect.gen(function* () {
    const { layer, lines } = yield* auditing
    const peer = yield* Effect.provide(rawClient({ features }), layer)
    yield* peer.ask(rpc(1, "tools/call", { name: "asks", _meta: envelope({ elicitation: {} }) }))
    yield* peer.ask(rpc(2, "tools/list", { _meta: envelope({}) }))
    expect(yield* Queue.take(lines)).toBe("undefined tools/call asks asked")
  })
)

it.effect("a record that cannot be written is logged, and the call is answered", () =>
  Effect.gen(function* () {
    const logs = captureLogs()
    const [client] = yield* Effect.provide(serveTo([undefined], { features }), [
      Audit.layer(() => Effect.fail("disk full")),
      logs.layer
    ])
    expect((yield* client.callTool("fine")).isError).toBeUndefined()
    expect(logs.lines.at(-1)).toMatch(/tools\/call was not written[^]*disk full/)
  })
)

it.effect("a round is not free if its state is made up, or has been used", () =>
  Effect.gen(function* () {
    const peer = yield* rawClient({ features: Layer.merge(features, limited({ limit: 1 })) })
    const call = (name: string, more?: object) =>
      peer.ask(rpc(1, "tools/call", { name, _meta: envelope({ elicitation: {} }), ...more }))
    const answer = (key: string, { result }: any) => ({
      requestState: result.requestState,
      inputResponses: { [key]: { action: "accept" } }
    })
    const last = answer("b", yield* call("asks", answer("a", yield* call("asks"))))
    expect((yield* call("asks", last)).result.resultType).toBe("complete")
    for (const again of [call("asks", last), call("fine", { requestState: "junk" }), call("fine", last)]) {
      expect((yield* again).error.data.retryAfterMs).toBe(60_000)
    }
  })
)

it.effect("limits compose, each with its own key and cost", () =>
  Effect.gen(function* () {
    const forAll = limited({
      limit: 3,
      key: () => Effect.succeed("all"),
      cost: ({ method }) => (method === "tools/call" ? 1 : 0)
    })
    const [ann, bob] = yield* serveTo([user("ann"), user("bob")], {
      features: Layer.mergeAll(features, limited({ limit: 9 }), forAll)
    })
    const requests = [
      ann.callTool("fine"),
      ann.list("tools"),
      ann.callTool("fine"),
      bob.callTool("fine"),
      bob.callTool("fine")
    ]
    expect(yield* Effect.forEach(requests, Effect.isSuccess)).toEqual([true, true, true, true, false])
  })
)

it.live("a shutdown waits for the records that are being written", () =>
  Effect.gen(function* () {
    const written: Array<string> = []
    const slow = Audit.layer(({ method }) =>
      Effect.delay(
        Effect.sync(() => written.push(method)),
        20
      )
    )
    const call = Effect.flatMap(serveTo([undefined], { features: Layer.merge(features, slow) }), ([client]) =>
      client.callTool("fine")
    )
    yield* Effect.scoped(call)
    expect(written).toContain("tools/call")
  })
)
