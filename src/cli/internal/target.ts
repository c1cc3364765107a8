/**
 * From the flags to the servers that they name, and from a server to its transport. A transport's code is loaded only
 * when it is needed.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { ClientTransport } from "../../core/Transport.ts"
import type { Address, Entry, HostFileError, Remote } from "../../host/HostFile.ts"
import * as Secrets from "../../internal/secrets.ts"
import type { Version } from "../../protocol/Revision.ts"
import type { Command, Options as ProcessOptions } from "../../transport/Process.ts"
import { usage, type UsageError } from "./cliErrors.ts"
import * as Output from "./output.ts"
import type { Flags as SignInFlags } from "./signInFlags.ts"
import * as Trace from "./trace.ts"

/** The words after `--`. */
export const ServerCommand: Context.Reference<ReadonlyArray<string>> = Context.Reference(
  "mcp-effect/cli/ServerCommand",
  {
    defaultValue: (): ReadonlyArray<string> => []
  }
)

export interface Flags {
  readonly url: string | undefined
  readonly header: ReadonlyArray<string>
  readonly tokenEnv: string | undefined
  readonly oauth: boolean
  readonly signIn: SignInFlags
  readonly config: string | undefined
  readonly server: string | undefined
  readonly protocol: Version | undefined
  readonly trace: boolean
}

type Texts = { readonly [name: string]: string | undefined }

/** A server. Its address is read when it is needed, so that a mistake in one stops no other. */
export interface Target extends Omit<Entry, "address"> {
  readonly address: Effect.Effect<Address, UsageError>
}

const fromFile = Effect.fnUntraced(function* (path: string, server: string | undefined) {
  const HostFile = yield* Effect.promise(() => import("../../host/HostFile.ts"))
  const asUsage = Effect.mapError(({ message }: HostFileError) => usage(message))
  const entries = yield* asUsage(HostFile.read(path, { servers: server === undefined ? undefined : [server] }))
  return entries.map((entry): Target => ({ ...entry, address: asUsage(entry.address) }))
})

/** The servers that the flags name. Only a configuration without `--server` names several. */
export const all: (flags: Flags) => Effect.Effect<ReadonlyArray<Target>, UsageError> = Effect.fnUntraced(function* ({
  config,
  server,
  url
}) {
  const [command, ...args] = yield* ServerCommand
  if ([command, url, config].filter((given) => given !== undefined).length !== 1) {
    return yield* usage("Name one server: with -- COMMAND..., with --url URL, or with --config FILE --server NAME")
  }
  if (config !== undefined) return yield* fromFile(config, server)
  if (server !== undefined) return yield* usage("--server names a server in a file, and so needs --config FILE")
  // A command that is typed in a shell gets that shell's environment.
  const address =
    url === undefined ? { command: command!, args, env: Secrets.guardedShell(process.env) } : { url, headers: {} }
  return [{ name: "server", address: Effect.succeed(address), allows: () => true }]
})

/** The one server that the flags name. */
export const one = (flags: Flags): Effect.Effect<Target, UsageError> =>
  Effect.flatMap(all(flags), (targets) =>
    targets.length === 1
      ? Effect.succeed(targets[0]!)
      : Effect.fail(usage(`Choose a server with --server: ${targets.map(({ name }) => name).join(", ")}`))
  )

/** Whether the flags hold credentials, which are for one server alone. */
const hasCredentials = ({ header, tokenEnv }: Flags): boolean => header.length > 0 || tokenEnv !== undefined

/** For a subcommand that uses several servers. */
export const refuseSharedCredentials = (flags: Flags): Effect.Effect<void, UsageError> =>
  hasCredentials(flags)
    ? Effect.fail(usage("--header and --token-env need --server, or every server would get the same credentials"))
    : Effect.void

/** The given headers, and over them those of `--header` and `--token-env`. */
export const headersOf: (given: Texts, flags: Flags) => Effect.Effect<Record<string, string>, UsageError> =
  Effect.fnUntraced(function* (given, { header, tokenEnv }) {
    const headers = new Map<string, string>()
    for (const [name, value] of Object.entries(given)) if (value !== undefined) headers.set(name.toLowerCase(), value)
    for (const line of header) {
      const [, name, value] = /^\s*([^:\s]+)\s*:(.*)$/s.exec(line) ?? []
      if (name === undefined) return yield* usage("--header takes a name, a colon and a value, as in 'X-Team: blue'")
      headers.set(name.toLowerCase(), value!.trim())
    }
    if (tokenEnv !== undefined) {
      const token = process.env[tokenEnv]?.trim()
      // The name is not repeated, as it may be the token itself, given by mistake.
      if (!token) return yield* usage("The environment variable that --token-env names is not set")
      headers.set("authorization", token.replace(/^(bearer\s+)?/i, "Bearer "))
    }
    return Object.fromEntries(headers)
  })

const wantsSignIn = ({ oauth, signIn }: Flags): boolean =>
  oauth || Object.values(signIn).some((value) => (Array.isArray(value) ? value.length > 0 : value))

const authorizerOf = (flags: SignInFlags) =>
  Effect.flatMap(
    Effect.promise(() => import("./signInFlags.ts")),
    ({ authorizer }) => authorizer(flags)
  )

const remote = Effect.fnUntraced(function* ({ headers: given, url }: Remote, flags: Flags) {
  const headers = yield* headersOf(Secrets.revealed(given), flags)
  const { clientSecretEnv = "" } = flags.signIn
  const secrets = [given, Secrets.guarded(headers), Secrets.guarded({ secret: process.env[clientSecretEnv] })]
    .flatMap(Secrets.secretsIn)
    .concat(Secrets.inUrl(url))
  const scheme = URL.parse(url)?.protocol
  if (scheme === "ws:" || scheme === "wss:") {
    const WebSocket = yield* Effect.promise(() => import("../../transport/websocket/WebSocket.ts"))
    return { layer: WebSocket.client(url, { headers, reconnect: false }), secrets }
  }
  if (scheme !== "http:" && scheme !== "https:") {
    return yield* usage("A server's URL starts with http://, https://, ws:// or wss://")
  }
  const Http = yield* Effect.promise(() => import("../../transport/http/internal/client/clientTransport.ts"))
  const signsIn = wantsSignIn(flags) && headers.authorization === undefined
  return {
    layer: Layer.provide(Http.client(url, { headers }), signsIn ? yield* authorizerOf(flags.signIn) : Layer.empty),
    secrets
  }
})

/** A host may kill the bridge a second after asking it to stop, and a child that is still alive then would stay. */
const bridgedGrace = "500 millis"

const local = Effect.fnUntraced(function* (address: Command, flags: Flags, options: ProcessOptions) {
  if (hasCredentials(flags)) {
    return yield* usage("--header and --token-env are for a URL. A command gets credentials from its environment.")
  }
  const Process = yield* Effect.promise(() => import("../../transport/Process.ts"))
  const secrets = Secrets.secretsIn(address.env ?? {}).concat(Secrets.inArguments(address.args ?? []))
  return { layer: Process.layer({ ...address, ...options }), secrets }
})

export interface Options {
  readonly isBridged?: boolean | undefined
  readonly label?: string | undefined
  /** Gets a child's stderr, with secrets hidden, unless it is shown anyway. */
  readonly onStderr?: ((text: string) => void) | undefined
}

/** The transport that reaches the server. A child's stderr is shown under `--trace`, or if it is bridged. */
export const transport: (
  target: Target,
  flags: Flags,
  options?: Options
) => Effect.Effect<Layer.Layer<ClientTransport>, UsageError> = Effect.fnUntraced(function* (target, flags, options) {
  const address = yield* target.address
  const label = options?.label ? `${options.label} ` : ""
  const hide = Output.concealed
  const onStderr = (text: string): void => {
    if (flags.trace || options?.isBridged) Output.note(hide(text.trimEnd()).replace(/^/gm, () => label))
    else options?.onStderr?.(hide(text))
  }
  const grace = options?.isBridged ? bridgedGrace : undefined
  const { layer, secrets } = yield* "url" in address
    ? remote(address, flags)
    : local(address, flags, { grace, onStderr })
  Output.conceal(Trace.hiding([...secrets, ...(address.secrets ?? []).map(Redacted.value)]))
  return flags.trace ? Layer.provide(Trace.layer(label, hide), layer) : layer
})
