/**
 * A client's link to a server that it starts as a child process. The command runs without a shell, stderr is always
 * drained, and closing the scope ends the whole process tree.
 */
import type { ChildProcess, ChildProcessWithoutNullStreams } from "node:child_process"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Transport from "../core/Transport.ts"
import * as Secrets from "../internal/secrets.ts"
import { brief, TransportError, type TransportTag } from "../protocol/Errors.ts"
import * as CommandLine from "./internal/commandLine.ts"
import * as Pipe from "./internal/pipe.ts"
import * as StrayOutput from "./internal/strayOutput.ts"

/** How the server is started. */
export interface Options extends Pipe.FrameLimit {
  readonly cwd?: string | undefined
  /**
   * Added to the few variables that are inherited: PATH, HOME, those for proxies and certificates, and the like.
   * A `Redacted` value is hidden wherever the child prints it outside a message.
   */
  readonly env?: { readonly [name: string]: string | Redacted.Redacted | undefined } | undefined
  /** Other values to hide in the same way, such as a key among the arguments. */
  readonly secrets?: ReadonlyArray<Redacted.Redacted> | undefined
  /** How long it may take to send its first message. The default is 30 seconds. */
  readonly startupTimeout?: Duration.Input | undefined
  /** How long it may take to exit once its input is closed, before it is sent SIGTERM. The default is 2 seconds. */
  readonly grace?: Duration.Input | undefined
  /** Gets its stderr as it comes. */
  readonly onStderr?: ((text: string) => void) | undefined
}

/** A program and its arguments, as in a host's configuration. */
export interface Command extends Options {
  readonly command: string
  readonly args?: ReadonlyArray<string> | undefined
}

const basics = `PATH HOME USER LOGNAME SHELL TERM LANG TMPDIR APPDATA LOCALAPPDATA USERPROFILE USERNAME HOMEDRIVE
  HOMEPATH TEMP PATHEXT COMSPEC SYSTEMDRIVE SYSTEMROOT PROGRAMFILES PROCESSOR_ARCHITECTURE`
const proxies = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy NODE_USE_ENV_PROXY"
const certificates = `SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
  GIT_SSL_CAINFO AWS_CA_BUNDLE PIP_CERT UV_NATIVE_TLS UV_SYSTEM_CERTS DENO_CERT DENO_TLS_CA_STORE`

/** The child's environment. Even what it inherits may hold a password, as in a proxy's address. */
const environmentOf = (own: Secrets.Named = {}): Secrets.Named => {
  // Windows has one variable for both spellings of a name.
  const spelled = (name: string): string => (isWindows() ? name.toUpperCase() : name)
  const given = new Set(Object.keys(own).map(spelled))
  const names = `${basics} ${proxies} ${certificates}`.split(/\s+/).filter((name) => !given.has(spelled(name)))
  return { ...Secrets.guarded(Object.fromEntries(names.map((name) => [name, process.env[name]]))), ...own }
}

const stderrTail = 4096
const isWindows = (): boolean => process.platform === "win32"

/** These waits are for the operating system, so they run on real time even under a test clock. */
const until = async (isDone: () => boolean, millis: number): Promise<boolean> => {
  for (const end = performance.now() + millis; !isDone() && performance.now() < end;) {
    await new Promise((resolve) => setTimeout(resolve, 5))
  }
  return isDone()
}

const hasExited = (child: ChildProcess): boolean => child.exitCode !== null || child.signalCode !== null

/** Closes stdin, waits, terminates, and at last kills. A wrapper such as npx may exit and leave the real server. */
const stop = async (child: ChildProcessWithoutNullStreams, grace: Duration.Input = "2 seconds"): Promise<void> => {
  const signalGroup = (signal: NodeJS.Signals | 0): boolean => {
    try {
      return process.kill(-child.pid!, signal)
    } catch {
      return false
    }
  }
  child.stdin.end()
  await until(() => hasExited(child), Duration.toMillis(grace))
  if (isWindows()) {
    if (!hasExited(child)) (await import("cross-spawn")).default.sync("taskkill", ["/pid", `${child.pid}`, "/T", "/F"])
  } else if (signalGroup("SIGTERM") && !(await until(() => !signalGroup(0), 2000))) {
    signalGroup("SIGKILL")
    await until(() => hasExited(child), 2000)
  }
  for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy()
}

const spawn = (
  { args = [], command, cwd }: Command,
  env: NodeJS.ProcessEnv,
  hide: (text: string) => string
): Effect.Effect<ChildProcessWithoutNullStreams, TransportError> =>
  Effect.tryPromise({
    try: async () => {
      // cross-spawn finds and quotes Windows's .cmd shims. Being detached gives the child a process group of its own.
      const options = { cwd, env, detached: !isWindows(), windowsHide: true }
      const child = (await import("cross-spawn")).default(command, args, options)
      await new Promise((resolve, reject) => child.once("spawn", resolve).on("error", reject))
      return child as ChildProcessWithoutNullStreams
    },
    catch: (error) => {
      const { code, message } = error as NodeJS.ErrnoException
      // Node's own error holds the arguments, and quotes a value that it refuses.
      const cause = Object.assign(new Error(hide(message.replace(/ Received .*/s, ""))), { code })
      const why = code === "ENOENT" ? `no such command${cwd ? `, or no directory ${cwd}` : ""}` : cause.message
      return TransportError.of("Unreachable", `Cannot start ${hide(command)}: ${why}`, { cause })
    }
  })

const connect = Effect.fnUntraced(function* (command: Command, accept: Transport.Accept) {
  const env = environmentOf(command.env)
  const secrets = [
    ...Secrets.secretsIn(env),
    ...Secrets.inArguments(command.args ?? []),
    ...(command.secrets ?? []).map(Redacted.value)
  ]
  const hide = Secrets.hiding(secrets)
  const child = yield* Effect.acquireRelease(spawn(command, Secrets.revealed(env), hide), (started) =>
    Effect.promise(() => stop(started, command.grace))
  )
  let stderr = ""
  let isClosed = false
  let hasSpoken = false

  const fail = (tag: TransportTag, what: string): void => {
    const details = { exit: child.exitCode ?? child.signalCode ?? undefined, stderr }
    const tail = stderr.trim()
    const quoted = tail && `. Its stderr ends:${tail.includes("\n") ? "\n" : " "}${tail}`
    receiver.close(TransportError.of(tag, `${command.command} ${what}${quoted}`, details))
  }
  // The exit code and the last of the output arrive a moment after the first sign of the end.
  const onEnd = async (): Promise<void> => {
    await until(() => isClosed, 500)
    const how = child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`
    fail("Closed", hasExited(child) ? how : "closed its pipes")
  }

  const hidePiece = Secrets.hidingInPieces(secrets)
  const onStderr = (piece: string, isLast?: boolean): void => {
    const text = hidePiece(piece, isLast)
    stderr = (stderr + text).slice(-stderrTail)
    if (text !== "") command.onStderr?.(text)
  }
  child.stderr.setEncoding("utf8").on("data", onStderr)
  child.stderr.on("end", () => onStderr("", true))
  child.on("close", () => (isClosed = true)).on("exit", onEnd)

  // A handshake that is not the first frame follows a probe that the server did not know. Python's SDK prints pages
  // about that, which would bury the cause of a later crash, so they are dropped once the server has answered.
  let framesSent = 0
  let mayHoldNoise = false
  const dropNoise = Effect.promise(async () => {
    // Its stderr was written first, but may be read last.
    await new Promise(setImmediate)
    stderr = ""
  })
  const run = Effect.runForkWith(yield* Effect.context())
  const recovery = StrayOutput.recovery(hide, (text) =>
    run(Effect.logWarning(`Skipped ${JSON.stringify(brief(text))} before a message on the server's stdout`))
  )
  const watched = (link: Transport.ExchangeLink): Transport.ExchangeLink => ({
    ...link,
    send: (frame, outgoing) => {
      recovery.sent(frame)
      if (++framesSent === 2) mayHoldNoise = outgoing().handshake
      if (!mayHoldNoise || !hasSpoken) return link.send(frame, outgoing)
      mayHoldNoise = false
      return Effect.andThen(dropNoise, link.send(frame, outgoing))
    }
  })

  const { flush, receiver } = Pipe.attach((link) => accept(watched(link)), {
    input: child.stdout,
    output: child.stdin,
    maxFrameBytes: command.maxFrameBytes,
    onLine: (line) => void (hasSpoken ||= line.includes('"jsonrpc"')),
    frameIn: recovery.frameIn,
    onEnd
  })
  // A last notification, such as a cancellation, must reach stdin before that is closed.
  yield* Effect.addFinalizer(() => Effect.sync(flush))

  const patience = Duration.fromInputUnsafe(command.startupTimeout ?? "30 seconds")
  const checkStarted = Effect.sync(
    () => hasSpoken || fail("Timeout", `sent no message within ${Duration.format(patience)} of starting`)
  )
  yield* Effect.forkScoped(Effect.delay(checkStarted, patience))
})

const parse = (command: string | Command): Effect.Effect<Command, TransportError> =>
  typeof command === "string"
    ? Effect.mapError(CommandLine.split(command), (why) => TransportError.of("Unreachable", why))
    : Effect.succeed(command)

/**
 * Starts a server from a command line, such as `node server.js --flag`, or from a command and its arguments.
 *
 * @example
 * ```ts
 * import { Layer, Redacted } from "effect"
 * import { Client, Process } from "mcp-effect"
 *
 * const Tracker = Process.layer("node tracker.js", { env: { TRACKER_TOKEN: Redacted.make("...") } })
 * export const TrackerClient = Layer.provide(Client.layer(), Tracker)
 * ```
 */
export const layer = (command: string | Command, options?: Options): Layer.Layer<Transport.ClientTransport> =>
  Transport.client((accept) => Effect.flatMap(parse(command), (parsed) => connect({ ...options, ...parsed }, accept)))
