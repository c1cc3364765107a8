// Our client uses the features of the official reference server, in a process of its own.
import { expect, layer } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { Client, Content, Process, type Wire } from "mcp-effect"

const everything = Process.layer({
  command: process.execPath,
  args: ["node_modules/@modelcontextprotocol/server-everything/dist/index.js", "stdio"]
})

const host = Client.layer({
  sample: ({ maxTokens, messages }) =>
    Effect.succeed({
      role: "assistant",
      model: "echo",
      content: Content.text(`${maxTokens} tokens on: ${Content.textOf(messages.flatMap(({ content }) => content))}`)
    }),
  elicit: () => Effect.succeed({ action: "accept", content: { name: "Ada" } })
})

const textOf = (tool: string, args?: Wire.JsonObject) =>
  Client.use((client) => Effect.map(client.callTool(tool, args), ({ content }) => Content.textOf(content)))

layer(Layer.provide(host, everything), { excludeTestServices: true })("server-everything", (it) => {
  it.effect("reports progress, all of it before the result", () =>
    Effect.gen(function* () {
      const reports: Array<Wire.Progress> = []
      const onProgress = (report: Wire.Progress) => Effect.sync(() => void reports.push(report))
      yield* (yield* Client).callTool("trigger-long-running-operation", { duration: 0.03, steps: 3 }, { onProgress })
      expect(reports).toEqual([1, 2, 3].map((progress) => ({ progress, total: 3 })))
    })
  )

  it.effect("samples our model", () =>
    Effect.gen(function* () {
      const text = yield* textOf("trigger-sampling-request", { prompt: "tides", maxTokens: 7 })
      expect(text).toMatch(/7 tokens on: .*tides/)
    })
  )

  it.effect("gets our answer to its form, with its defaults filled in", () =>
    Effect.gen(function* () {
      const text = yield* textOf("trigger-elicitation-request")
      expect(text).toContain("Name: Ada")
      expect(text).toContain('"legacyTitledEnum": "pet-1"')
    })
  )

  it.effect("completes an argument in the light of another", () =>
    Effect.gen(function* () {
      const [client, prompt] = [yield* Client, { type: "ref/prompt", name: "completable-prompt" } as const]
      expect((yield* client.complete(prompt, { name: "department", value: "S" })).values).toEqual(["Sales", "Support"])
      expect((yield* client.complete(prompt, { name: "name", value: "E" }, { department: "Sales" })).values).toEqual([
        "Eve"
      ])
    })
  )

  it.effect("sends the updates of a resource that we subscribe to", () =>
    Effect.gen(function* () {
      const client = yield* Client
      const { uri } = (yield* client.list("resources"))[0]!
      const changes = yield* client.subscribe({ resources: [uri] })
      const toggle = client.callTool("toggle-subscriber-updates")
      yield* Effect.acquireRelease(toggle, () => Effect.orDie(toggle))
      expect(yield* Stream.runCollect(Stream.take(changes, 1))).toEqual([{ _tag: "ResourceUpdated", uri }])
    })
  )
})
