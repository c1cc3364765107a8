/**
 * The options of the network transports' servers.
 */
import * as Duration from "effect/Duration"
import type * as Layer from "effect/Layer"
import type { Verifier } from "../../Verifier.ts"
import { isBun } from "../runtime.ts"
import { withoutSlash } from "./paths.ts"

/** Who may call. */
export interface AuthOptions<E = never, R = never> {
  /**
   * The Verifier that every request must pass, or `"none"` to serve anonymous callers whatever else is provided.
   * The default is the Verifier that is provided to the transport or to its server, if there is one.
   */
  readonly auth?: Layer.Layer<Verifier, E, R> | "none" | undefined
}

/** What HTTP and WebSocket servers have in common. */
export interface CommonOptions {
  /** Where MCP is served. The default is `/mcp`. A segment such as `:tenant` is a parameter. */
  readonly path?: `/${string}` | undefined
  /**
   * The web origins that may call, such as `https://app.example`, or `*` for all. They get CORS headers.
   * Programs that send no Origin may always call, and a page on a loopback address may call a loopback address.
   */
  readonly allowedOrigins?: ReadonlyArray<string> | undefined
  /**
   * The names that the Host header may hold, each with or without a port, or `*` for all. Loopback names are always
   * allowed. The default is no others on a loopback bind, and all elsewhere.
   */
  readonly allowedHosts?: ReadonlyArray<string> | undefined
  /** The largest body or message that is read. The default is 32 MiB. */
  readonly maxFrameBytes?: number | undefined
  /**
   * How often a stream gets a comment, or a socket a ping. A peer that reads nothing for three times as long is cut
   * off. The default is 15 seconds. On Bun, comments then go out every 3.
   */
  readonly keepAlive?: Duration.Input | undefined
  /** How long running calls may take once shutdown begins. The default is 5 seconds. */
  readonly grace?: Duration.Input | undefined
  /** The part of the limits on sessions, requests and sockets that one verified caller may use. The default is 0.25. */
  readonly callerShare?: number | undefined
}

/** Where a server listens. */
export interface ListenOptions {
  /** 0 picks a free port, which `Address` then holds. */
  readonly port: number
  /** The default is 127.0.0.1. */
  readonly host?: string | undefined
  /** Further connections are closed at once. The default is 10,000. */
  readonly maxConnections?: number | undefined
}

/** Where an HTTP server listens, and how it keeps its connections. */
export interface PortOptions extends ListenOptions {
  /**
   * How long a connection is kept open between requests. It must be longer than the time for which a load balancer in
   * front reuses one. The default is 65 seconds.
   */
  readonly keepAliveTimeout?: Duration.Input | undefined
}

/** How handshake-era sessions are kept. */
export interface SessionOptions {
  /** The header that carries the id. The default is `Mcp-Session-Id`. */
  readonly header?: string | undefined
  /** How long a session lives with no request and no open stream. The default is 1 hour. */
  readonly idleTimeout?: Duration.Input | undefined
  /** How many one process holds. Beyond it, an idle one of the caller who has the most goes. The default is 10,000. */
  readonly max?: number | undefined
  /** How long a client should wait before it resumes a stream. The default is 1 second. */
  readonly retry?: Duration.Input | undefined
}

/** How the HTTP endpoints behave. */
export interface EndpointOptions extends CommonOptions {
  /** Where the legacy HTTP+SSE transport is served, or `false` for nowhere. The default is `sse` beside `path`. */
  readonly ssePath?: `/${string}` | false | undefined
  /** With `false`, handshake-era clients are served with no session, and nothing is kept between requests. */
  readonly sessions?: SessionOptions | false | undefined
  /** How many requests without a session may run at once. Further ones are refused. The default is 10,000. */
  readonly maxInFlight?: number | undefined
}

/** The paths that these options name. */
export const pathsOf = ({
  path = "/mcp",
  sessions,
  ssePath
}: EndpointOptions): { readonly path: string; readonly ssePath: string | undefined } => {
  const beside = sessions === false ? false : `${withoutSlash(path).replace(/\/[^/]*$/, "")}/sse`
  const legacy = ssePath ?? beside
  return { path, ssePath: legacy === false || legacy === path ? undefined : legacy }
}

export const sessionHeaderOf = ({ sessions }: EndpointOptions): string =>
  ((sessions && sessions.header) || "mcp-session-id").toLowerCase()

/** The most milliseconds that a timer can wait. */
export const longestTimer: number = 2 ** 31 - 1

/** In milliseconds. `patience` is how long a peer may leave what was sent to it unread. */
export const timesOf = (options: CommonOptions): Readonly<Record<"keepAlive" | "patience" | "grace", number>> => {
  const usual = Duration.toMillis(options.keepAlive ?? "15 seconds")
  return {
    // Bun cuts a connection after ten idle seconds, and a silent call sends its first bytes after two intervals.
    keepAlive: options.keepAlive === undefined && isBun ? 3000 : usual,
    patience: Math.min(3 * usual, longestTimer),
    grace: Duration.toMillis(options.grace ?? "5 seconds")
  }
}
