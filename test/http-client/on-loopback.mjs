// Preload for a server that names no host: it listens on a free loopback port, and tells its parent which.
import { Server } from "node:net"

const listen = Server.prototype.listen
Server.prototype.listen = function (_port, callback) {
  this.once("listening", () => process.send(this.address().port))
  return listen.call(this, 0, "127.0.0.1", callback)
}
process.on("disconnect", () => process.exit())
