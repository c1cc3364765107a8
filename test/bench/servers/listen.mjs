import { createServer } from "node:http"

/** A server that says where it listens, as the demo does. */
export const announced = (handler, scheme = "http") => {
  const server = createServer(handler)
  return server.on("listening", () => console.error(`Listening on ${scheme}://127.0.0.1:${server.address().port}/mcp`))
}

export const listen = (handler, scheme) => announced(handler, scheme).listen(0, "127.0.0.1")

export const withBody = (handler) => (request, response) => {
  let body = ""
  request.setEncoding("utf8").on("data", (chunk) => (body += chunk))
  request.on("end", () => handler(request, response, body))
}

/**
 * The official SDK's documented arrangement for sessions: a server and a transport for each. It is given its two
 * fastest settings, a body that is already parsed and answers as JSON.
 */
export const withSessions = (Transport, makeServer) => {
  const transports = new Map()
  return async (request, response, body) => {
    let transport = transports.get(request.headers["mcp-session-id"])
    if (transport === undefined) {
      transport = new Transport({
        sessionIdGenerator: () => crypto.randomUUID(),
        onsessioninitialized: (id) => transports.set(id, transport),
        enableJsonResponse: true
      })
      await makeServer().connect(transport)
    }
    await transport.handleRequest(request, response, JSON.parse(body))
  }
}
