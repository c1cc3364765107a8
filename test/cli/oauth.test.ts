import { once } from "node:events"
import { readFileSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { join } from "node:path"
import { expect, it } from "vitest"
import { folder, listening, on, proxy, run } from "./support.ts"

it("--oauth signs in once, and remembers it; a registered client signs in as itself", async () => {
  const signIns: Array<Record<string, string>> = []
  const tokenRequests: Array<string | undefined> = []
  const url: string = await proxy(await listening("http", on("demo")), (incoming, response) => {
    const { origin, pathname, searchParams } = new URL(incoming.url!, url)
    const json = (body: object, status = 200) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))
    switch (pathname) {
      case "/.well-known/oauth-protected-resource/mcp":
        return json({ resource: url, authorization_servers: [origin] })
      case "/.well-known/oauth-authorization-server":
        return json({
          issuer: origin,
          authorization_endpoint: `${origin}/authorize`,
          token_endpoint: `${origin}/token`,
          registration_endpoint: `${origin}/register`,
          response_types_supported: ["code"],
          code_challenge_methods_supported: ["S256"]
        })
      case "/register":
        return json({ client_id: "cli" }, 201)
      case "/authorize": {
        signIns.push(Object.fromEntries(searchParams))
        const location = `${searchParams.get("redirect_uri")}?code=c&state=${searchParams.get("state")}`
        return response.writeHead(302, { location }).end()
      }
      case "/token":
        tokenRequests.push(incoming.headers.authorization)
        return json({ access_token: "the-token", token_type: "Bearer", expires_in: 3600 })
      default:
        return (
          incoming.headers.authorization !== "Bearer the-token" &&
          response.writeHead(401, { "www-authenticate": "Bearer" }).end()
        )
    }
  })

  // Without a PATH no real browser starts, and the test plays its part.
  const env = { PATH: folder(), XDG_CONFIG_HOME: folder() }
  const onStderr = (text: string) => {
    const page = /To sign in, open (\S+)/.exec(text)?.[1]
    if (page) fetch(page).catch(() => {})
  }
  const call = ["call", "add", "a=1", "b=2", "--url", url]
  expect(await run(call, { env })).toMatchObject({ code: 4, stderr: expect.stringContaining("--oauth") })
  expect(await run([...call, "--oauth"], { env, onStderr })).toMatchObject({ code: 0, stdout: "3\n" })
  expect(await run([...call, "--oauth"], { env, onStderr })).toEqual({ code: 0, stdout: "3\n", stderr: "" })
  expect(signIns).toMatchObject([{ client_id: "cli", resource: url }])

  const registered = ["--client-id", "mine", "--issuer", new URL(url).origin, "--scope", "a b", "--omit-resource"]
  const fresh = { ...env, XDG_CONFIG_HOME: folder() }
  expect(await run([...call, ...registered], { env: fresh, onStderr })).toMatchObject({ code: 0, stdout: "3\n" })
  expect([signIns[1]!.client_id, signIns[1]!.scope, signIns[1]!.resource]).toEqual(["mine", "a b", undefined])

  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const redirectUri = `http://127.0.0.1:${(probe.address() as AddressInfo).port}/signed/in`
  await once(probe.close(), "close")
  const confidential = [...call, ...registered, "--client-secret-env", "MINE", "--redirect-uri", redirectUri, "--trace"]
  const withSecret = { ...env, XDG_CONFIG_HOME: folder(), MINE: "s3cret-of-mine\n" }
  const signedIn = await run(confidential, { env: withSecret, onStderr })
  expect(signedIn).toMatchObject({ code: 0, stdout: "3\n", stderr: expect.not.stringContaining("s3cret") })
  expect(signIns[2]).toMatchObject({ client_id: "mine", redirect_uri: redirectUri })
  expect(tokenRequests).toEqual([undefined, undefined, `Basic ${btoa("mine:s3cret-of-mine")}`])
  expect(readFileSync(join(withSecret.XDG_CONFIG_HOME, "mcp-effect", "tokens.json"), "utf8")).not.toContain("s3cret")
})

it.each([
  ["--client-id a --issuer http://127.0.0.1 --client-secret-env s3cret", "--client-secret-env names is not set"],
  ["--client-secret-env PATH", "needs both --client-id and --issuer"],
  ["--trust auth.example.com", "--trust takes an origin"],
  ["--redirect-uri localhost:8000", "an http:// URL on loopback"],
  ["--redirect-uri https://127.0.0.1/callback", "an http:// URL on loopback"]
])("%s is refused before anything is sent", async (flags, cause) => {
  let requests = 0
  const url = await proxy("", (_, response) => (requests++, response.writeHead(500).end()))
  const { code, stderr } = await run(["list", "--url", url, ...flags.split(" ")], {
    env: { XDG_CONFIG_HOME: folder() }
  })
  expect({ code, stderr, requests }).toEqual({ code: 2, stderr: expect.stringContaining(cause), requests: 0 })
  expect(stderr).not.toContain("s3cret")
})
