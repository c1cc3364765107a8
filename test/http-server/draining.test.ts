// What a proxy that keeps its connections alive sees of a server that shuts down.
import { once } from "node:events"
import { Agent, createServer, request as forward, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import * as Official from "@modelcontextprotocol/client"
import { Effect, Layer } from "effect"
import { Client } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { expect, onTestFinished, test, vi } from "vitest"
import { WhoAmI } from "./features.ts"
import { alone, call, enveloped, mirrored, rpc, send } from "./raw.ts"
import { forms, serve } from "./serve.ts"

/** Sends every request on one connection, for as long as the server keeps it. */
const keptAlive = (url: string) => {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 })
  onTestFinished(() => agent.destroy())
  return (message: ReturnType<typeof rpc>) => send(url, "POST", mirrored(message), enveloped(message), undefined, agent)
}

const isRefused = (url: string) =>
  alone(url, call("whoami")).then(
    () => false,
    () => true
  )

const onNode = ["port", "router", "route of Express"] as const

test.each(onNode)(
  "as a %s, it serves a request that comes on an idle connection as it stops, and closes that",
  async (form) => {
    const { stop, url } = await serve({}, Layer.empty, forms[form])
    const post = keptAlive(url)
    await (await post(call("whoami"))).text()
    // The server's wait for such requests cannot run out, however slow this machine is.
    vi.useFakeTimers({ toFake: ["Date"] })
    onTestFinished(() => void vi.useRealTimers())
    const stopped = stop()
    while (!(await isRefused(url)));
    const reply = await post(call("whoami"))
    expect([reply.headers.connection, await reply.said()]).toEqual(["close", "nobody"])
    vi.useRealTimers()
    await stopped
  }
)

test.each(onNode)("as a %s, a call that was running closes its connection with its answer", async (form) => {
  const { proceed, stop, until, url } = await serve({ grace: "1 minute" }, Layer.empty, forms[form])
  const running = keptAlive(url)(call("wait"))
  await until("started")
  const stopped = stop()
  while (!(await isRefused(url)));
  proceed()
  expect([(await running).headers.connection, await (await running).said()]).toEqual(["close", "done"])
  await stopped
})

/** A server that is letting a call finish, and a connection to it that a long answer has freed since. */
const lateInShutdown = async (form: (typeof onNode)[number]) => {
  const { proceed, stop, url } = await serve({ grace: "1 minute" }, Layer.empty, forms[form])
  const agent = new Agent({ keepAlive: true, maxSockets: 1 })
  onTestFinished(() => agent.destroy())
  // This answer is too long to be sent before it is read, so its connection is not idle when the shutdown begins.
  const message = call("count", { to: 1000, size: 32_000 })
  const long = await send(url, "POST", mirrored(message), enveloped(message), undefined, agent)
  await keptAlive(url)(call("wait", { first: "progress" }))
  const subscription = await keptAlive(url)(rpc("subscriptions/listen", { notifications: { toolsListChanged: true } }))
  expect(subscription.headers.connection).toBe("close")
  const stopped = stop()
  onTestFinished(() => (proceed(), stopped))
  await subscription.messages()
  await long.text()
  return { agent, url }
}

/** A proxy that sends each request where `choose` says. */
const proxyTo = async (choose: (response: ServerResponse) => { url: string; agent?: Agent } | undefined) => {
  const front = createServer((request, response) => {
    const { headers, method } = request
    const onResponse = (answer: IncomingMessage) => {
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders()
      answer.pipe(response)
    }
    const upstream = choose(response)
    if (upstream) request.pipe(forward(upstream.url, { agent: upstream.agent, method, headers }, onResponse))
  }).listen(0, "127.0.0.1")
  onTestFinished(() => void front.close().closeAllConnections())
  await once(front, "listening")
  return `http://127.0.0.1:${(front.address() as AddressInfo).port}/front?key=1`
}

test("a page's request that comes too late is told that it did not run, and closes its connection", async () => {
  const { agent, url } = await lateInShutdown("port")
  const { headers, status } = await send(url, "POST", { origin: "http://localhost" }, call("whoami"), undefined, agent)
  expect([status, headers.connection, headers["mcp-not-run"]]).toEqual([503, "close", "true"])
})

test.for([
  ["port", "auto"],
  ["router", "legacy"],
  ["route of Express", "auto"]
] as const)("as a %s, it sends the official client's late call on to another replica (%s)", async ([form, mode]) => {
  const [other, upstreams, targets] = [await serve(), [] as Array<{ url: string; agent: Agent }>, new Set<unknown>()]
  const url = await proxyTo(({ req }) => (targets.add(req.url), (req.method === "POST" && upstreams.pop()) || other))
  const client = new Official.Client({ name: "official", version: "1" }, { versionNegotiation: { mode } })
  await client.connect(new Official.StreamableHTTPClientTransport(new URL(url)))
  onTestFinished(() => client.close())

  upstreams.push(await lateInShutdown(form))
  expect((await client.callTool({ name: "whoami" })).content).toEqual([{ type: "text", text: "nobody" }])
  expect([upstreams, [...targets]]).toEqual([[], ["/front?key=1"]])
})

test.each(["2026-07-28", "2025-11-25"] as const)(
  "in %s, our client repeats what a draining server has refused, and nothing that a proxy has",
  async (revision) => {
    const { url } = await serve()
    const proxy = { refusals: 0, headers: {} as Record<string, string> }
    const refuse = (response: ServerResponse) =>
      void response.writeHead(proxy.headers.location ? 307 : 503, proxy.headers).end()
    const transport = Http.client(await proxyTo((response) => (proxy.refusals-- > 0 ? refuse(response) : { url })))

    const draining = { "mcp-not-run": "true", "retry-after": "0", connection: "close" }
    const whoami = Effect.fnUntraced(function* (refusals: number, headers: {}) {
      Object.assign(proxy, { refusals, headers })
      return yield* Effect.catch((yield* Client).call(WhoAmI), (error: any) =>
        Effect.succeed(`notRun: ${error.notRun}`)
      )
    })
    const program = Effect.all([
      whoami(3, draining),
      whoami(6, { ...draining, location: "#" }),
      whoami(1, { "retry-after": "0" }),
      whoami(1, { "mcp-not-run": "true", "retry-after": "1" }),
      whoami(100, draining)
    ])
    // The handshake is refused at first too.
    Object.assign(proxy, { refusals: 2, headers: draining })
    const client = Layer.provide(Client.layer({ revision }), transport)
    expect(await Effect.runPromise(Effect.provide(program, client))).toEqual([
      "nobody",
      "nobody",
      "notRun: false",
      "notRun: true",
      "notRun: true"
    ])
  }
)

test.each([
  [undefined, "timeout=65"],
  ["11 minutes", "timeout=660"]
] as const)("with a keepAliveTimeout of %s, a connection is kept for %s", async (keepAliveTimeout, announced) => {
  const reply = await keptAlive((await serve({ keepAliveTimeout })).url)(call("whoami"))
  expect(reply.headers["keep-alive"]).toBe(announced)
})
