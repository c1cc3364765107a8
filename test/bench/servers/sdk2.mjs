import { McpServer } from "@modelcontextprotocol/server"
import { serveStdio } from "@modelcontextprotocol/server/stdio"
import { withTools } from "./zod-tools.mjs"

serveStdio(() => withTools(new McpServer({ name: "sdk2", version: "1.0.0" })))
