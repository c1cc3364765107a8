// The demo's three tools, for either generation of the official SDK.
import { z } from "zod"

const text = (value) => ({ content: [{ type: "text", text: value }] })

export const tools = [
  ["echo", { inputSchema: z.object({ text: z.string() }) }, (args) => text(args.text)],
  ["add", { inputSchema: z.object({ a: z.int(), b: z.int() }) }, ({ a, b }) => text(String(a + b))],
  [
    "get_weather",
    {
      inputSchema: z.object({ city: z.string() }),
      outputSchema: z.object({
        city: z.string(),
        temperatureC: z.number(),
        conditions: z.string(),
        source: z.literal("mock")
      })
    },
    ({ city }) => {
      if (city !== "Beijing") return { ...text("Unknown city"), isError: true }
      const forecast = { city, temperatureC: 22, conditions: "clear", source: "mock" }
      return { ...text(JSON.stringify(forecast)), structuredContent: forecast }
    }
  ]
]

export const withTools = (server) => {
  for (const tool of tools) server.registerTool(...tool)
  return server
}
