// The floor: parse, look up, stringify. It validates nothing and is not a usable server.
const text = (value) => ({ content: [{ type: "text", text: value }] })

const tools = {
  echo: (args) => text(args.text),
  add: ({ a, b }) => text(String(a + b)),
  get_weather: ({ city }) => {
    const forecast = { city, temperatureC: 22, conditions: "clear", source: "mock" }
    return { ...text(JSON.stringify(forecast)), structuredContent: forecast }
  }
}

const serverInfo = { name: "bare", version: "1.0.0" }
const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo }),
  "server/discover": () => ({
    supportedVersions: ["2026-07-28"],
    capabilities: { tools: {} },
    ttlMs: 0,
    cacheScope: "private"
  }),
  "tools/call": (params) => tools[params.name](params.arguments)
}

export const answer = (frame) => {
  const { id, method, params } = JSON.parse(frame)
  if (id === undefined) return ""
  const result = methods[method](params)
  if (params._meta?.["io.modelcontextprotocol/protocolVersion"]) result.resultType = "complete"
  return `${JSON.stringify({ jsonrpc: "2.0", id, result })}\n`
}
