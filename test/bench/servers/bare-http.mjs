import { answer } from "./bare-answer.mjs"
import { listen, withBody } from "./listen.mjs"

listen(
  withBody((_request, response, body) => {
    const text = answer(body)
    response
      .writeHead(text ? 200 : 202, { "content-type": "application/json", "content-length": Buffer.byteLength(text) })
      .end(text)
  })
)
