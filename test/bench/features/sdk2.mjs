import { McpServer, ResourceTemplate } from "@modelcontextprotocol/server"
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio"
import { withFeatures } from "./official.mjs"
import { maxBytes } from "./shared.mjs"

const make = () =>
  withFeatures(
    new McpServer({ name: "sdk2", version: "1.0.0" }, { capabilities: { resources: { subscribe: true } } }),
    {
      ResourceTemplate,
      metaOf: (context) => context.mcpReq._meta,
      notifyOf: (context) => context.mcpReq.notify
    }
  )
serveStdio(make, { transport: new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: maxBytes }) })
