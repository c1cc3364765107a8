import { mkdtempSync } from "node:fs"
import { connect } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Latch, Layer, Scope } from "effect"
import { Client, Net, Server, Tool } from "mcp-effect"
import { envelope, rpc } from "../support/wire.ts"

const request = `${JSON.stringify(rpc(1, "tools/call", { name: "count", _meta: envelope() }))}\n`

const serve = Effect.fnUntraced(function* (address: Net.Address) {
  const state = { runs: 0 }
  const features = Tool.make("count").toLayer(() => Effect.map(Effect.sleep(5), () => `${++state.runs}`))
  const built = yield* Layer.build(
    Layer.provideMerge(Server.layer({ name: "s", version: "1", features }), Net.layer(address))
  )
  const bound = Context.get(built, Net.Bound)
  return {
    state,
    bound,
    exchange: (input: string) =>
      Effect.promise(() => text(connect(bound as { port: number }).end(input)).catch(() => ""))
  }
})

it.live("serves on a Unix socket", () =>
  Effect.gen(function* () {
    const { bound } = yield* serve({ path: join(mkdtempSync(join(tmpdir(), "mcp-")), "socket") })
    expect((yield* (yield* Effect.provide(Client.make(), Net.client(bound))).callTool("count")).content).toMatchObject([
      { text: "1" }
    ])
  })
)

it.live("listens on loopback, and answers a peer that has finished writing", () =>
  Effect.gen(function* () {
    const { bound, exchange } = yield* serve({ port: 0 })
    expect(bound).toMatchObject({ host: "127.0.0.1" })
    expect(yield* exchange(request)).toContain('"text":"1"')
  })
)

it.live("does not serve the body of a web page's POST", () =>
  Effect.gen(function* () {
    const { exchange, state } = yield* serve({ port: 0 })
    expect(yield* exchange(`POST / HTTP/1.1\r\nHost: localhost\r\n\r\n${request}`)).toBe("")
    yield* exchange(request)
    expect(state.runs).toBe(1)
  })
)

it.live("says why it cannot listen or connect", () =>
  Effect.gen(function* () {
    const { bound } = yield* serve({ port: 0 })
    expect((yield* Effect.flip(serve(bound))).message).toContain("EADDRINUSE")
    const missing = Net.client({ path: join(mkdtempSync(join(tmpdir(), "mcp-")), "none") })
    expect((yield* Effect.flip(Effect.provide(Client.make(), missing))).reason._tag).toBe("Unreachable")
  })
)

it.live("at shutdown stops listening, and lets a running call finish", () =>
  Effect.gen(function* () {
    const [started, proceed, scope] = [yield* Latch.make(), yield* Latch.make(), yield* Scope.make()]
    const features = Tool.make("wait").toLayer(() => Effect.as(Effect.andThen(started.open, proceed.await), "done"))
    const server = Layer.provideMerge(Server.layer({ name: "s", version: "1", features }), Net.layer({ port: 0 }))
    const bound = Context.get(yield* Layer.buildWithScope(server, scope), Net.Bound)
    const connect = Effect.provide(Client.make(), Net.client(bound))
    const running = yield* Effect.forkChild((yield* connect).callTool("wait"))
    yield* started.await
    const stopping = yield* Effect.forkChild(Scope.close(scope, Exit.void))
    while (yield* Effect.isSuccess(connect));
    yield* proceed.open
    expect((yield* Fiber.join(running)).content).toMatchObject([{ text: "done" }])
    yield* Fiber.join(stopping)
  })
)
