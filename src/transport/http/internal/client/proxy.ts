/**
 * The proxy that the environment names for a URL, by curl's rules, and the library's agent that goes through it.
 */
import * as Effect from "effect/Effect"
import * as IpNetwork from "effect/net/IpNetwork"
import * as NetAddress from "effect/net/NetAddress"
import type { Agent } from "node:http"
import { isLoopback } from "../../../../internal/loopback.ts"
import { TransportError } from "../../../../protocol/Errors.ts"

type Environment = Readonly<Record<string, string | undefined>>

const withoutBrackets = (host: string): string => host.replace(/^\[|\]$/g, "")

/** An entry of `no_proxy` is a domain with all that lies under it, an address or a network. A port narrows it. */
const isExempt = ({ hostname, port, protocol }: URL, entry: string): boolean => {
  const [, name = entry, onlyPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? []
  if (onlyPort !== undefined && onlyPort !== (port || (/^(https|wss)/.test(protocol) ? "443" : "80"))) return false
  const address = NetAddress.ipFromString(withoutBrackets(hostname))
  if (address._tag === "Failure") {
    return `.${hostname.replace(/\.$/, "")}`.endsWith(`.${name.replace(/^\*?\.|\.$/g, "")}`)
  }
  const [base = "", bits = base.includes(":") ? "128" : "32"] = name.split("/")
  const member = NetAddress.ipFromString(withoutBrackets(base))
  const network = member._tag === "Success" ? IpNetwork.fromAddress(member.success, Number(bits)) : member
  return network._tag === "Success" && IpNetwork.contains(network.success, address.success)
}

/** Gives nothing if the URL is reached directly. */
export const find = (
  url: URL,
  env: Environment = globalThis.process?.env ?? {}
): Effect.Effect<URL | undefined, TransportError> => {
  const own = /^(https|wss)/.test(url.protocol) ? "https_proxy" : "http_proxy"
  // Under CGI, a caller's `Proxy` header becomes HTTP_PROXY.
  const isUsable = (name: string): boolean =>
    Boolean(env[name]?.trim()) && !(name === "HTTP_PROXY" && env.REQUEST_METHOD)
  const variable = [own, own.toUpperCase(), "all_proxy", "ALL_PROXY"].find(isUsable)
  const exempt = (env.no_proxy || env.NO_PROXY)?.toLowerCase().match(/[^\s,]+/g) ?? []
  if (variable === undefined || exempt.some((entry) => entry === "*" || isExempt(url, entry))) return Effect.undefined

  const text = env[variable]!.trim()
  const proxy = URL.parse(text.includes("://") ? text : `http://${text}`)
  if (!proxy?.host || !/^(https?|socks(4a?|5h?)?):$/.test(proxy.protocol)) {
    // The value is not repeated, as it may hold a password.
    return Effect.fail(TransportError.of("Unreachable", `${variable} is not the URL of an HTTP or SOCKS proxy`))
  }
  // Plain HTTP is trusted with credentials because it stays on this machine, and another's loopback is not ours.
  if (isLoopback(url.host) && !isLoopback(proxy.host)) return Effect.undefined
  if (proxy.protocol === "http:" && proxy.port === "" && !/:80\/?$/.test(text)) proxy.port = "1080"
  // The agents decode credentials, and would fail on a percent sign that stands for itself.
  for (const part of ["username", "password"] as const) proxy[part] = proxy[part].replace(/%(?![\da-f]{2})/gi, "%25")
  return Effect.succeed(proxy)
}

/** A proxy's URL without its credentials. */
export const nameOf = ({ host, protocol }: URL): string => `${protocol}//${host}`

/** An HTTP proxy forwards plain HTTP itself. All else goes through a tunnel. */
export const agent = (proxy: URL, url: URL): Effect.Effect<Agent & { options: { timeout?: number | undefined } }> =>
  Effect.promise(async () => {
    const options = { keepAlive: true }
    if (proxy.protocol.startsWith("socks"))
      return new (await import("socks-proxy-agent")).SocksProxyAgent(proxy, options)
    return url.protocol === "http:"
      ? new (await import("http-proxy-agent")).HttpProxyAgent(proxy, options)
      : new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, options)
  })
