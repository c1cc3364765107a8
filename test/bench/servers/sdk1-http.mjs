import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import { listen, withBody, withSessions } from "./listen.mjs"
import { withTools } from "./zod-tools.mjs"

listen(
  withBody(
    withSessions(StreamableHTTPServerTransport, () => withTools(new McpServer({ name: "sdk1", version: "1.0.0" })))
  )
)
