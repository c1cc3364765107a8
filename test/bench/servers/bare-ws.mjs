import { WebSocketServer } from "ws"
import { answer } from "./bare-answer.mjs"
import { listen } from "./listen.mjs"

new WebSocketServer({ server: listen(undefined, "ws") }).on("connection", (socket) =>
  socket.on("message", (data) => {
    const text = answer(data.toString())
    if (text) socket.send(text)
  })
)
