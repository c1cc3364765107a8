/**
 * The default fetcher: `node:http` with connections kept alive. It takes a fraction of the time of `fetch` for each
 * request, and unlike `fetch` it lets a stream stay silent for as long as the server likes.
 * Node's modules are asked for at run time, so that a bundle for a worker needs none.
 */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Agent, ClientRequest, IncomingMessage } from "node:http"
import type { LookupFunction } from "node:net"
import { TransportError } from "../../../../protocol/Errors.ts"
import { type Fetcher, nameOf, networkError, type Request, type Response } from "./fetcher.ts"
import * as NodeResponse from "./nodeResponse.ts"
import * as Proxy from "./proxy.ts"

/** Many servers close an idle connection after five seconds, and a request that crosses the close is lost. */
const idleMillis = 4000

/** How long the unread end of a body may take to arrive, so that its connection can be used again. */
const lingerMillis = 250

/** The cookies and policies that a CDN adds can be more than Node's 16 KiB. */
const maxHeaderSize = 256 * 1024

/** The way to one origin. */
interface Route {
  readonly agent: Agent
  readonly proxy?: string | undefined
}

const release = (request: ClientRequest, message: IncomingMessage): void => {
  message.resume()
  if (message.complete) return
  const timer = setTimeout(() => request.destroy(), lingerMillis).unref()
  message.once("close", () => clearTimeout(timer))
}

const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "")
const notAllowed = "its address is not allowed"

/** The check is made on the very addresses that are connected to, so a name cannot change its answer in between. */
const vetted =
  (allows: (address: string) => boolean): LookupFunction =>
  (host, options, done) =>
    process.getBuiltinModule("node:dns").lookup(host, options, (error, found, family) => {
      const addresses = error ? [] : typeof found === "string" ? [found] : found.map(({ address }) => address)
      done(addresses.every(allows) ? error : new Error(notAllowed), found, family)
    })

/** A proxy resolves names itself, so they are looked up here first. */
const vetAhead = (url: URL, allows: (address: string | undefined) => boolean): Effect.Effect<void, TransportError> =>
  Effect.callback((resume) =>
    vetted(allows)(hostOf(url), { all: true }, (error) =>
      resume(
        error && (error.message === notAllowed || !allows(undefined))
          ? Effect.fail(networkError(url, error))
          : Effect.void
      )
    )
  )

const moduleFor = ({ protocol }: URL): Pick<typeof import("node:http"), "Agent" | "request"> =>
  process.getBuiltinModule(protocol === "https:" ? "node:https" : "node:http")

const routeTo = Effect.fnUntraced(function* (url: URL): Effect.fn.Return<Route, TransportError> {
  const proxy = yield* Proxy.find(url)
  if (proxy === undefined) return { agent: new (moduleFor(url).Agent)({ keepAlive: true, timeout: idleMillis }) }
  const agent = yield* Proxy.agent(proxy, url)
  // Given to the constructor, it would also cut off a slow tunnel or a silent stream.
  agent.options.timeout = idleMillis
  return { agent, proxy: Proxy.nameOf(proxy) }
})

const respond = (
  wanted: Request,
  { agent, proxy }: Route,
  sent: { request?: ClientRequest; message?: IncomingMessage }
): Effect.Effect<Response, TransportError> =>
  Effect.callback((resume) => {
    const { allows, body, headers, method, url } = wanted
    const request = (sent.request = moduleFor(url).request({
      agent,
      method,
      maxHeaderSize,
      protocol: url.protocol,
      host: hostOf(url),
      port: Number(url.port || (url.protocol === "https:" ? 443 : 80)),
      path: url.pathname + url.search,
      // Some firewalls turn away a request that names no agent.
      headers: { "user-agent": "mcp-effect", "accept-encoding": NodeResponse.acceptEncoding, ...headers },
      lookup: allows && vetted(allows)
    }))
    const blameProxy = (why: string): void => {
      const message = `Cannot reach ${nameOf(url)} through the proxy ${proxy}: ${why}. Check the proxy variables, or add ${url.hostname} to NO_PROXY`
      resume(Effect.fail(TransportError.of("Unreachable", message)))
    }
    // The agent would pass a refused tunnel off as the server's response.
    if (proxy)
      request.on("proxyConnect", ({ statusCode = 200 }) => statusCode === 200 || blameProxy(`HTTP ${statusCode}`))
    request.on("response", (message) =>
      resume(Effect.succeed(NodeResponse.make(wanted, (sent.message = message), proxy)))
    )
    request.on("error", (error: NodeJS.ErrnoException) => {
      if (proxy && !request.socket) return blameProxy(error.message || String(error.code))
      // A kept connection that something on the way has dropped fails like this, and the next one may be sound.
      const isStale = request.reusedSocket && !sent.message && (error.code === "ECONNRESET" || error.code === "EPIPE")
      const isRepeated = isStale && (wanted.isRepeatable?.() ?? method !== "POST")
      resume(isRepeated ? respond(wanted, { agent, proxy }, sent) : Effect.fail(networkError(url, error)))
    })
    request.end(body)
  })

export const make: Effect.Effect<Fetcher, never, Scope.Scope> = Effect.gen(function* () {
  const routes = new Map<string, Route>()
  yield* Effect.addFinalizer(() => Effect.sync(() => routes.forEach(({ agent }) => agent.destroy())))

  const fetcher: Fetcher = (wanted, use) => {
    const { allows, url } = wanted
    const route = routes.get(url.origin)
    if (route === undefined) {
      return Effect.flatMap(routeTo(url), (made) => {
        if (!routes.has(url.origin)) routes.set(url.origin, made)
        return fetcher(wanted, use)
      })
    }
    const sent: Parameters<typeof respond>[2] = {}
    const responding = respond(wanted, route, sent)
    const checked = route.proxy && allows ? Effect.andThen(vetAhead(url, allows), responding) : responding
    return Effect.onExit(Effect.flatMap(checked, use), (exit) => {
      const { message, request } = sent
      if (message && (message.complete || exit._tag === "Success")) release(request!, message)
      else request?.destroy()
      return Effect.void
    })
  }
  return fetcher
})
