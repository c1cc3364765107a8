import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { withFeatures } from "./official.mjs"
import { maxBytes } from "./shared.mjs"

const server = withFeatures(new McpServer({ name: "sdk1", version: "1.0.0" }), {
  ResourceTemplate,
  metaOf: (extra) => extra._meta,
  notifyOf: (extra) => extra.sendNotification
})
await server.connect(new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: maxBytes }))
