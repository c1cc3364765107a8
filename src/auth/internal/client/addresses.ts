/**
 * Where metadata may send the client. A remote document can name only public HTTPS addresses, so that it cannot have
 * the client knock on doors inside its own machine or network.
 */
import * as Effect from "effect/Effect"
import * as IpNetwork from "effect/net/IpNetwork"
import * as NetAddress from "effect/net/NetAddress"
import { isLoopback } from "../../../internal/loopback.ts"
import { brief } from "../../../protocol/Errors.ts"
import { nameOf } from "../../../transport/http/internal/client/fetcher.ts"
import { failure, type OAuthError } from "../../OAuthError.ts"

/** A URL that has passed. */
export interface Address {
  readonly url: URL
  /** Its name must not resolve to a private address either. */
  readonly mustBePublic: boolean
}

const privateNetworks = [
  ["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"],
  ["192.168.0.0/16", "224.0.0.0/3", "::/96", "64:ff9b:1::/48", "fc00::/7", "fe80::/9", "ff00::/8"]
]
  .flat()
  .map(IpNetwork.fromStringUnsafe)

/** Whether a host, as a name or an address, is known to lie inside a machine or a network. */
export const isPrivate = (host: string): boolean => {
  const parsed = NetAddress.ipFromString(host.replace(/^\[|\]$|%.*/g, ""))
  if (parsed._tag === "Failure") return /(^|\.)(localhost|local|internal|home\.arpa)\.?$|^[^.]+\.?$/.test(host)
  const address = NetAddress.toCanonical(parsed.success)
  return privateNetworks.some((network) => IpNetwork.contains(network, address))
}

export const unsafe = (url: URL, why = "is not a public HTTPS address"): OAuthError =>
  failure(
    "UnsafeUrl",
    `The server's metadata points to ${nameOf(url)}, which ${why}. If you trust it, add ${url.origin} to OAuth's \`trust\``
  )

/** Checks a URL that the document at `source` has named. A server that is to get a token is not on plain HTTP untrusted. */
export type Vet = (named: string, source: Address, role?: "server") => Effect.Effect<Address, OAuthError>

/** `trusted` are URLs that the user has given, whose origins may be anywhere. */
export const vetter = (trusted: ReadonlyArray<string>): Vet => {
  const origins = trusted.map((text) => URL.parse(text)?.origin)
  return (named, source, role) => {
    const url = URL.parse(named, source.url)
    if (url?.protocol !== "https:" && url?.protocol !== "http:") {
      const message = `The server's metadata points to ${JSON.stringify(brief(named))}, which is not an http(s) URL. Tell its operator`
      return Effect.fail(failure("UnsafeUrl", message))
    }
    const { host, origin, protocol } = url
    if (role === "server" && protocol === "http:" && !isLoopback(host) && !origins.includes(origin)) {
      const message = `${origin} is on plain HTTP, where its token would travel in clear. Use HTTPS, or add it to OAuth's \`trust\``
      return Effect.fail(failure("UnsafeUrl", message))
    }
    const isSecure = url.protocol === "https:"
    if (url.origin === source.url.origin) return Effect.succeed({ ...source, url })
    if (origins.includes(url.origin) || (isLoopback(source.url.host) && isLoopback(url.host))) {
      return Effect.succeed({ url, mustBePublic: false })
    }
    if (isSecure && isLoopback(source.url.host)) return Effect.succeed({ url, mustBePublic: false })
    return isSecure && !isPrivate(url.hostname) ? Effect.succeed({ url, mustBePublic: true }) : Effect.fail(unsafe(url))
  }
}
