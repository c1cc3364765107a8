import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node"
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server"
import { stateless } from "../workload.mjs"
import { listen, withBody, withSessions } from "./listen.mjs"
import { withTools } from "./zod-tools.mjs"

const makeServer = () => withTools(new McpServer({ name: "sdk2", version: "1.0.0" }))
const alone = toNodeHandler(createMcpHandler(makeServer))
const inSession = withSessions(NodeStreamableHTTPServerTransport, makeServer)

listen(
  withBody((request, response, body) =>
    request.headers["mcp-protocol-version"] === stateless
      ? alone(request, response, JSON.parse(body))
      : inSession(request, response, body)
  )
)
