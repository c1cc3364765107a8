import { mkdtempSync, realpathSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Client as V2 } from "@modelcontextprotocol/client"
import { StdioClientTransport as V2Stdio } from "@modelcontextprotocol/client/stdio"
import { Client as V1 } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport as V1Stdio } from "@modelcontextprotocol/sdk/client/stdio.js"
import { Effect, Schema } from "effect"
import { Client, Content, Revision, Tool } from "mcp-effect"
import { demo, fromRoot, node } from "../support/paths.ts"

const info = { name: "official", version: "1.0.0" }
const command = { command: process.execPath, args: [demo] }

describe.each<[string, () => [any, unknown]]>([
  ["v1", () => [new V1(info), new V1Stdio(command)]],
  ["v2, with a handshake", () => [new V2(info), new V2Stdio(command)]],
  ["v2, stateless", () => [new V2(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } }), new V2Stdio(command)]]
])("the official client %s", (_name, make) => {
  it("uses all of our demo server", async ({ onTestFinished }) => {
    const [client, transport] = make()
    onTestFinished(() => client.close())
    await client.connect(transport)
    expect(client.getInstructions()).toContain("demonstration")
    expect((await client.listTools()).tools.map(({ name }: any) => name)).toEqual(["add", "echo", "get_weather"])
    expect((await client.callTool({ name: "add", arguments: { a: 40, b: 2 } })).content).toEqual([
      { type: "text", text: "42" }
    ])
    expect((await client.callTool({ name: "get_weather", arguments: { city: "Beijing" } })).structuredContent).toEqual({
      city: "Beijing",
      temperatureC: 22,
      conditions: "clear",
      source: "mock"
    })
    expect(await client.callTool({ name: "get_weather", arguments: { city: "Atlantis" } })).toMatchObject({
      isError: true
    })
    expect((await client.listResources()).resources).toMatchObject([{ uri: "demo://cities" }])
    expect((await client.listResourceTemplates()).resourceTemplates).toMatchObject([
      { uriTemplate: "demo://forecast/{city}" }
    ])
    expect((await client.readResource({ uri: "demo://forecast/San%20Francisco" })).contents[0].text).toContain("fog")
    await expect(client.readResource({ uri: "demo://forecast/Atlantis" })).rejects.toThrow("not found")
    expect(
      (await client.getPrompt({ name: "what_to_wear", arguments: { city: "Oslo" } })).messages[0].content.text
    ).toContain("Oslo")
    expect(
      (
        await client.complete({
          ref: { type: "ref/prompt", name: "what_to_wear" },
          argument: { name: "city", value: "b" }
        })
      ).completion.values
    ).toEqual(["Beijing"])
  })
})

describe("our client", () => {
  const Weather = Tool.make("get_weather", {
    input: { city: Schema.String },
    success: Schema.Struct({ temperatureC: Schema.Number })
  })
  const peer = (name: string, ...args: Array<string>) =>
    Effect.provide(Client.make(), node([fromRoot(`node_modules/@modelcontextprotocol/${name}/dist/index.js`), ...args]))

  for (const revision of [undefined, ...Revision.all.map(({ version }) => version)]) {
    it.live(`uses the official v2 server, ${revision ? `pinned to ${revision}` : "finding its era"}`, () =>
      Effect.gen(function* () {
        const client = yield* Effect.provide(Client.make({ revision }), node([fromRoot("test/bench/servers/sdk2.mjs")]))
        expect(client.server.revision).toBe(revision ?? Revision.latest.version)
        expect((yield* client.list("tools")).length).toBe(3)
        expect(yield* client.call(Weather, { city: "Beijing" })).toEqual({ temperatureC: 22 })
        expect(yield* Effect.flip(client.call(Weather, { city: "Atlantis" }))).toMatchObject({
          _tag: "ToolError",
          message: "Unknown city"
        })
      })
    )
  }

  it.live("uses server-everything", () =>
    Effect.gen(function* () {
      const client = yield* peer("server-everything", "stdio")
      expect((yield* client.list("tools")).map(({ name }) => name)).toContain("echo")
      expect(Content.textOf((yield* client.callTool("echo", { message: "hello" })).content)).toContain("hello")
      expect((yield* client.callTool("get-tiny-image")).content.map(({ type }) => type)).toContain("image")
      expect(
        (yield* client.callTool("get-structured-content", { location: "Chicago" })).structuredContent
      ).toHaveProperty("temperature")
      const [resource] = yield* client.list("resources")
      expect((yield* client.readResource(resource!.uri)).contents[0]!.uri).toBe(resource!.uri)
      expect((yield* Effect.flip(client.readResource("demo://missing"))).reason._tag).toBe("ResourceNotFound")
      expect((yield* client.getPrompt("args-prompt", { city: "Oslo" })).messages[0]!.content).toMatchObject({
        text: expect.stringContaining("Oslo")
      })
    })
  )

  it.live("uses server-filesystem", () =>
    Effect.gen(function* () {
      const folder = realpathSync(mkdtempSync(join(tmpdir(), "mcp-files-")))
      const [path, content] = [join(folder, "note.txt"), "北京\n".repeat(50_000)]
      const client = yield* peer("server-filesystem", folder)
      const Read = Tool.make("read_text_file", {
        input: { path: Schema.String },
        success: Schema.Struct({ content: Schema.String })
      })
      yield* client.list("tools")
      yield* client.callTool("write_file", { path, content })
      expect(yield* client.call(Read, { path })).toEqual({ content })
      expect((yield* Effect.flip(client.call(Read, { path: join(folder, "none") })))._tag).toBe("ToolError")
    })
  )
})
