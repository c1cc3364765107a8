/**
 * One connection to the upstream, which is opened again whenever it ends.
 */
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import type * as Scope from "effect/Scope"
import {
  Client,
  type ClientOptions,
  type Connection,
  Extension,
  Methods,
  ProtocolError,
  type RequestError,
  type ServerDescription,
  Transport,
  TransportError,
  Wire
} from "../../index.ts"
import { type ActiveCall, type Ask, askAmong, audience, nobodyToAsk, takesForms } from "./activeCall.ts"

/** How a connection stands. It is `Ready` once its lists have been read, and after `Failed` it is tried again. */
export type Status =
  | { readonly _tag: "Connecting" }
  | { readonly _tag: "Ready"; readonly server: ServerDescription }
  | { readonly _tag: "Failed"; readonly error: RequestError }

export interface Settings {
  readonly name: string
  readonly client: ClientOptions
  /** Runs on each new connection, before any call does. */
  readonly mirror: (upstream: Upstream, client: Client["Service"]) => Effect.Effect<void, never, Scope.Scope>
  readonly onStatus?: ((status: Status) => void) | undefined
}

/** Runs an effect for as long as the gateway lives. */
export type Fork = (effect: Effect.Effect<unknown, never, Transport.ClientTransport>) => Fiber.Fiber<unknown>

/** Asks with a real request, as the handshake era does. */
export const askThrough =
  (peer: Pick<Connection, "request">): Ask =>
  (method, params) =>
    Effect.catchTag(peer.request(method, params, { timeout: Extension.patience }), "TransportError", ({ message }) =>
      Effect.fail(ProtocolError.of("InternalError", `The client did not answer ${method.name}: ${message}`))
    )

const firstDelay = 100
const longestDelay = 30_000

/**
 * A connection opens with its first call already waiting, which would overtake the roots that a server asks for on
 * connecting. Nothing says when a server has applied them, so it is given a moment.
 */
const rootsTakeEffect = (answered: Latch.Latch): Effect.Effect<void> =>
  Effect.andThen(Effect.timeoutOption(answered.await, "10 seconds"), Effect.sleep("200 millis"))

export class Upstream {
  readonly calls: Set<ActiveCall> = new Set()
  /** The downstream session that has this connection to itself. It hears what comes between calls. */
  session: Connection | undefined
  /** Whether the server has asked for roots when there was nobody to ask, and was told that there are none. */
  lacksRoots = false
  /** Whether a subscriber is the caller that has this connection. Without it, the connection is everyone's. */
  isOwn: ((subscriber: Extension.Subscriber) => boolean) | undefined
  /** Whether a caller may have left state in its session. */
  hasState = false
  /** Whether the server has opened no session, in which state could be left. */
  isSessionless: (() => boolean) | undefined
  private readonly settings: Settings
  private readonly fork: Fork
  private ready = Deferred.makeUnsafe<Client["Service"], RequestError>()
  private rootsAnswered: Latch.Latch | undefined
  private supervisor: Fiber.Fiber<unknown> | undefined

  constructor(settings: Settings, fork: Fork) {
    this.settings = settings
    this.fork = fork
  }

  /** Waits for an attempt that is under way, and fails at once between attempts. */
  get client(): Effect.Effect<Client["Service"], RequestError> {
    return Effect.suspend(() => Deferred.await(this.ready))
  }

  /** Connects as a client with these capabilities, once any earlier connection has closed. */
  open(capabilities: Wire.ClientCapabilities): void {
    const earlier = this.supervisor ? Fiber.interrupt(this.supervisor) : Effect.yieldNow
    this.expect()
    this.supervisor = this.fork(Effect.andThen(earlier, this.supervise(capabilities, firstDelay)))
  }

  close(): void {
    this.supervisor?.interruptUnsafe()
    Deferred.doneUnsafe(this.ready, Effect.fail(ProtocolError.of("Unavailable", "The connection was closed")))
  }

  private expect(): void {
    if (Deferred.isDoneUnsafe(this.ready)) this.ready = Deferred.makeUnsafe()
  }

  private supervise(
    capabilities: Wire.ClientCapabilities,
    delay: number
  ): Effect.Effect<never, never, Transport.ClientTransport> {
    const { client: options, mirror, name, onStatus } = this.settings
    const handlers = this.handlers(capabilities)
    const rootsSettled = Effect.suspend(() => (this.rootsAnswered ? rootsTakeEffect(this.rootsAnswered) : Effect.void))
    const connected = Effect.gen({ self: this }, function* () {
      this.expect()
      onStatus?.({ _tag: "Connecting" })
      this.hasState = false
      // A client repeats a call in a new session when the old one has expired, which would hide a loss of state.
      const expired = Deferred.makeUnsafe<TransportError>()
      const guard = Effect.suspend(() => {
        if (!this.hasState) return Effect.void
        const error = TransportError.of("Closed", "The session has expired")
        this.expect()
        return Effect.andThen(Deferred.succeed(expired, error), Effect.fail(error))
      })
      const client = yield* Effect.updateService(
        Client.make({ ...options, ...handlers }),
        Transport.ClientTransport,
        ({ connect }) => ({
          connect: (accept) =>
            Effect.andThen(
              guard,
              connect((link) => {
                this.isSessionless = link.isSessionless
                return accept(link)
              })
            )
        })
      )
      yield* mirror(this, client)
      yield* rootsSettled
      onStatus?.({ _tag: "Ready", server: client.server })
      yield* Deferred.succeed(this.ready, client)
      const error = yield* Effect.raceFirst(client.ended, Deferred.await(expired))
      this.expect()
      return error
    })
    const once = Effect.catch(Effect.scoped(connected), (error) => Effect.as(Deferred.fail(this.ready, error), error))
    return Effect.flatMap(Effect.timed(once), ([lasted, error]) => {
      onStatus?.({ _tag: "Failed", error })
      // An upstream that dies as soon as it has started is tried ever less often, like one that does not start.
      const wait = Duration.toMillis(lasted) > longestDelay ? firstDelay : delay
      return Effect.sleep(wait).pipe(
        Effect.andThen(
          wait === firstDelay ? Effect.logWarning(`Connecting to ${name} again: ${error.message}`) : Effect.void
        ),
        Effect.andThen(this.supervise(capabilities, Math.min(wait * 2, longestDelay)))
      )
    })
  }

  private handlers(capabilities: Wire.ClientCapabilities): ClientOptions {
    const { elicitation, extensions = {}, roots, sampling } = capabilities
    // Servers ask for roots as soon as they are connected, when there may be nobody to ask.
    const listRoots = Effect.suspend(() => {
      const ask = this.askerFor((own) => own.roots)
      this.lacksRoots = ask === undefined
      if (ask === undefined) return Effect.succeed({ roots: [] })
      const answered = (this.rootsAnswered = Latch.makeUnsafe())
      return Effect.ensuring(ask(Methods.ListRoots, {}), answered.open)
    })
    const asking =
      <P extends object, R>(method: Methods.Request<P, R>, canAnswer: (own: Wire.ClientCapabilities) => unknown) =>
      (params: P): Effect.Effect<R, ProtocolError> =>
        Effect.suspend(() => this.askerFor(canAnswer)?.(method, params) ?? Effect.fail(nobodyToAsk()))
    return {
      elicit: takesForms(capabilities) ? asking(Methods.Elicit, takesForms) : undefined,
      visit: elicitation?.url && asking(Methods.Elicit, (own) => own.elicitation?.url),
      sample: sampling && asking(Methods.Sample, (own) => own.sampling),
      samplesWithTools: sampling?.tools !== undefined,
      roots: roots && Effect.map(listRoots, (result) => result.roots),
      extensions: Object.entries(extensions).map(([id, settings]) => ({ id, settings: settings as Wire.JsonObject })),
      logLevel: "debug",
      onLog: (message) => this.log(message)
    }
  }

  private askerFor(canAnswer: (capabilities: Wire.ClientCapabilities) => unknown): Ask | undefined {
    const suspects = audience(this.calls, ({ ask, capabilities }) => ask && canAnswer(capabilities))
    return suspects.length > 0 ? askAmong(this.calls, suspects) : this.session && askThrough(this.session)
  }

  private log(message: Wire.LogMessage): Effect.Effect<void> {
    const listening = audience(this.calls, ({ log }) => log)
    const call = listening.find(({ presence }) => presence.latch.isOpen())
    if (call) return call.log!(message)
    const isWanted = Wire.isWanted(message, this.session?.state?.logLevel)
    return isWanted ? Effect.ignore(this.session!.notify(Methods.Log, message)) : Effect.void
  }
}
