// The SDK leaves checking a token to its user. Here jose does it, behind a cache that lasts as long as ours.
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node"
import { createMcpHandler, McpServer, verifyBearerToken } from "@modelcontextprotocol/server"
import { createRemoteJWKSet, jwtVerify } from "jose"
import { stateless } from "../workload.mjs"
import { listen, withBody, withSessions } from "./listen.mjs"
import { withTools } from "./zod-tools.mjs"

const { cacheFor, issuer, resource } = JSON.parse(process.argv[2])
const [keys, known] = [createRemoteJWKSet(new URL(issuer)), new Map()]

const verifyAccessToken = async (token) => {
  if (known.get(token)?.until > Date.now()) return known.get(token).info
  const { payload } = await jwtVerify(token, keys, { issuer, audience: resource })
  const info = { token, clientId: payload.sub, scopes: payload.scope.split(" "), expiresAt: payload.exp }
  known.set(token, { info, until: Date.now() + cacheFor })
  return info
}

const makeServer = () => withTools(new McpServer({ name: "sdk2", version: "1.0.0" }))
const alone = toNodeHandler(createMcpHandler(makeServer))
const inSession = withSessions(NodeStreamableHTTPServerTransport, makeServer)

listen(
  withBody(async (request, response, body) => {
    request.auth = await verifyBearerToken(request.headers.authorization, {
      verifier: { verifyAccessToken },
      requiredScopes: ["mcp"]
    })
    if (request.headers["mcp-protocol-version"] === stateless) await alone(request, response, JSON.parse(body))
    else await inSession(request, response, body)
  })
)
