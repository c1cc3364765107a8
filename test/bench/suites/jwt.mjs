// A call with an RS256 access token. Each connection has a token of its own, so no two share a check.
import { exportJWK, generateKeyPair, SignJWT } from "jose"
import { once } from "node:events"
import { createServer } from "node:http"
import { compare, ours, path } from "../measure.mjs"
import { contestant, overHttp } from "../network-driver.mjs"
import { handshake, stateless } from "../workload.mjs"

const resource = "https://bench.example/mcp"
const cacheTimes = { "remembered for 30 s": 30_000, "checked on every call": 0 }

export default async function () {
  const { privateKey, publicKey } = await generateKeyPair("RS256")
  const keys = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid: "bench" }] })
  const keyServer = createServer((_request, response) => response.end(keys)).listen(0, "127.0.0.1")
  await once(keyServer, "listening")
  const issuer = `http://127.0.0.1:${keyServer.address().port}/`

  const withToken = async (url, revision) => {
    const token = await new SignJWT({ iss: issuer, aud: resource, sub: crypto.randomUUID(), scope: "mcp" })
      .setProtectedHeader({ alg: "RS256", kid: "bench", typ: "at+jwt" })
      .setExpirationTime("1 hour")
      .sign(privateKey)
    return overHttp(url, revision, `authorization: Bearer ${token}\r\n`)
  }

  try {
    for (const revision of [handshake, stateless]) {
      for (const [how, cacheFor] of Object.entries(cacheTimes)) {
        const settings = JSON.stringify({ issuer, resource, cacheFor })
        const run = (file) => contestant([path(`servers/${file}-jwt.mjs`), settings], withToken, revision, 32)
        await compare(`HTTP with a JWT ${how}, ${revision}, 32 keep-alive connections`, {
          [ours]: run("ours"),
          "official SDK 2.x with jose": run("sdk2")
        })
      }
    }
  } finally {
    keyServer.close().closeAllConnections()
  }
}
