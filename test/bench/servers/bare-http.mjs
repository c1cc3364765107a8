import { answer } from "./bare-answer.mjs"
import { listen, withBody } from "./listen.mjs"

listen(
  withBody((request, response, body) => {
    if (request.method !== "POST") return void response.writeHead(405).end()
    const text = answer(body)
    response
      .writeHead(text ? 200 : 202, { "content-type": "application/json", "content-length": Buffer.byteLength(text) })
      .end(text)
  })
)
