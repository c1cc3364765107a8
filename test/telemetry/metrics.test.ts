import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Method } from "mcp-effect"
import { connect, eras, series, traced } from "./support.ts"

describe("metrics", () => {
  it.live(
    "time operations on both sides, and leave out names that nothing has",
    traced(() =>
      Effect.gen(function* () {
        const client = yield* connect()
        for (const name of ["echo", "echo", "fail", "made-up-1", "made-up-2"])
          yield* Effect.ignore(client.callTool(name, { text: "" }))
        for (const kind of ["client", "server"]) {
          const calls = (yield* series(`mcp.${kind}.operation.duration`)).filter(
            (each) => each["mcp.method.name"] === "tools/call"
          )
          expect(calls.map((each) => [each["gen_ai.tool.name"], each["error.type"], each.count])).toEqual([
            ["echo", undefined, 2],
            ["fail", "tool_error", 1],
            [undefined, kind === "client" ? "-32602" : undefined, 2]
          ])
        }
      })
    )
  )

  it.live(
    "time a session, in the era that has them",
    traced(() =>
      Effect.gen(function* () {
        for (const revision of eras) yield* Effect.scoped(connect(revision))
        for (const side of ["client", "server"]) {
          expect(yield* series(`mcp.${side}.session.duration`)).toEqual([
            { "mcp.protocol.version": "2025-11-25", unit: "s", count: 1 }
          ])
        }
      })
    )
  )

  it.live(
    "stop making new series at the limit",
    traced(() =>
      Effect.gen(function* () {
        const client = yield* connect()
        for (let n = 0; n < 2100; n++) yield* client.notify(Method.notification(`acme/${n}`, { params: {} }), {})
        const all = yield* series("mcp.client.operation.duration")
        expect(all).toHaveLength(2000)
        expect(all.at(-1)).toMatchObject({ "otel.metric.overflow": "true", count: 102 })
      })
    )
  )
})
