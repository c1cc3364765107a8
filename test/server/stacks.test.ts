import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Client, Memory, Server, Tool } from "mcp-effect"
import { captureLogs } from "../support/logs.ts"

const explode = () => {
  throw new Error("Broken")
}

const handlers = {
  "a plain function": explode,
  "Effect.fn": Effect.fn(function* () {
    explode()
  }),
  "a named Effect.fn": Effect.fn("named")(function* () {
    explode()
  }),
  "what Effect.fn pipes through": Effect.fn(
    function* () {},
    () => explode()
  )
}

it.live.each(Object.entries(handlers))("the log of a crash in %s has the author's stack", ([, handler]) => {
  const logs = captureLogs()
  const features = Tool.make("crash").toLayer(handler)
  const served = Layer.provideMerge(Server.layer({ name: "stacks", version: "1.0.0", features }), Memory.layer())
  const limit = Error.stackTraceLimit
  return Effect.gen(function* () {
    expect((yield* (yield* Client.make()).callTool("crash")).isError).toBe(true)
    expect(logs.lines[0]).toMatch(/Broken\n\s+at explode \(.*stacks\.test\.ts/)
    expect(Error.stackTraceLimit).toBe(limit)
  }).pipe(Effect.provide(served), Effect.provide(logs.layer))
})
