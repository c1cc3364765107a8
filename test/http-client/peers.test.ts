import { describe, expect, it } from "@effect/vitest"
import { toNodeHandler } from "@modelcontextprotocol/node"
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server"
import { Effect } from "effect"
import { Content, type Wire } from "mcp-effect"
import { fork } from "node:child_process"
import { once } from "node:events"
import { z } from "zod"
import { Http } from "mcp-effect/http"
import { connect, listen } from "./mock.ts"

const everything = (transport: string) =>
  Effect.gen(function* () {
    const execArgv = ["--import", new URL("./on-loopback.mjs", import.meta.url).href]
    const child = yield* Effect.acquireRelease(
      Effect.sync(() =>
        fork("node_modules/@modelcontextprotocol/server-everything/dist/index.js", [transport], {
          execArgv,
          stdio: ["ignore", "ignore", "ignore", "ipc"]
        })
      ),
      (child) => Effect.sync(() => child.kill())
    )
    const [port] = yield* Effect.promise(() => once(child, "message"))
    return `http://127.0.0.1:${port}`
  })

describe("server-everything", () => {
  const ways = [
    ["Streamable HTTP", "streamableHttp", "/mcp", Http.client],
    ["HTTP+SSE", "sse", "/sse", Http.sseClient],
    ["the fallback to HTTP+SSE", "sse", "/sse", Http.client]
  ] as const
  for (const [name, transport, path, layer] of ways) {
    it.live(`calls, follows progress and answers sampling over ${name}`, () =>
      Effect.gen(function* () {
        const sample = () =>
          Effect.succeed({ role: "assistant", model: "m", content: Content.text("Sampled") } as const)
        const client = yield* connect(layer((yield* everything(transport)) + path), { sample })
        const textOf = (result: Wire.CallToolResult) => Content.textOf(result.content)
        expect(textOf(yield* client.callTool("echo", { message: "hé 🌍" }))).toBe("Echo: hé 🌍")

        const steps: Array<number> = []
        const onProgress = ({ progress }: Wire.Progress) => Effect.sync(() => void steps.push(progress))
        yield* client.callTool("trigger-long-running-operation", { duration: 0.1, steps: 2 }, { onProgress })
        expect(steps).toEqual([1, 2])
        expect(textOf(yield* client.callTool("trigger-sampling-request", { prompt: "Hi" }))).toContain("Sampled")
      })
    )
  }
})

describe("the official v2 server", () => {
  for (const revision of [undefined, "2025-11-25"] as const) {
    it.live(`is reached in ${revision ?? "the newest revision"}, with a name that needs encoding`, () =>
      Effect.gen(function* () {
        const handler = createMcpHandler(() => {
          const server = new McpServer({ name: "v2", version: "1.0.0" })
          server.registerPrompt("grüß", { argsSchema: z.object({ who: z.string() }) }, ({ who }) => ({
            messages: [{ role: "user", content: { type: "text", text: who } }]
          }))
          return server
        })
        const client = yield* connect(Http.client(yield* listen(toNodeHandler(handler))), { revision })
        expect(client.server.revision).toBe(revision ?? "2026-07-28")
        expect((yield* client.getPrompt("grüß", { who: "Ada" })).messages).toMatchObject([{ content: { text: "Ada" } }])
        expect((yield* Effect.flip(client.getPrompt("other"))).reason._tag).toBe("InvalidParams")
      })
    )
  }
})
