import { answer } from "./bare-answer.mjs"
import { listen, withBody } from "./listen.mjs"

// Each step waits for the others of its kind, as in mcp-effect, which would otherwise be faster than this.
const respond = (response, text) =>
  response
    .writeHead(text ? 200 : 202, { "content-type": "application/json", "content-length": Buffer.byteLength(text) })
    .end(text)

listen(
  withBody((request, response, body) => {
    if (request.method !== "POST") return void response.writeHead(405).end()
    setImmediate(() => setImmediate(respond, response, answer(body)))
  })
)
