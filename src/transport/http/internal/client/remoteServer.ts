/**
 * The server as both transports reach it: with credentials, through redirects, and within a timeout.
 * Credentials, cookies and extra headers go to the origin that the user named, and to no other.
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { TransportError } from "../../../../protocol/Errors.ts"
import type { Attempt, Authorizer, Credentials } from "../../Authorizer.ts"
import { notRunHeader } from "../notRun.ts"
import * as CookieJar from "./cookieJar.ts"
import { type Fetcher, type Headers, nameOf, quote, type Request, type Response, secretsIn, text } from "./fetcher.ts"

export interface Settings {
  readonly url: URL
  readonly headers: Headers
  readonly authorizer: Authorizer["Service"] | undefined
  readonly timeout: Duration.Duration
  readonly maxFrameBytes: number
  readonly sessionHeader: string
}

export interface Visit extends Request {
  /** The server runs a call before it responds, so the call's own timeout applies and not the transport's. */
  readonly isCall?: boolean | undefined
  /** Nobody is waiting for it, so it must not disturb the user. */
  readonly isBackground?: boolean | undefined
}

export interface RemoteServer extends Settings {
  readonly send: <A>(
    visit: Visit,
    use: (response: Response) => Effect.Effect<A, TransportError>
  ) => Effect.Effect<A, TransportError>
}

const maxRedirects = 5
const maxErrorBytes = 1024 * 1024

/** A 302 or 303 may come after a POST has run, and so is followed only by a GET. */
const isRedirect = (method: string, status: number): boolean =>
  status === 301 || status === 307 || status === 308 || (method === "GET" && (status === 302 || status === 303))

const didNotRun = ({ header, status }: Response): boolean =>
  (status === 503 || status === 307) && header(notRunHeader) === "true"

/** The milliseconds before each repeat of a request that a server has refused because it is shutting down. */
const drainDelays = [0, 0, 0, 10, 20, 40, 80, 160, 320]

/** What came with an error status. A body that cannot be read says nothing. */
export const explanationIn = (response: Response): Effect.Effect<string> =>
  Effect.orElseSucceed(text(response, maxErrorBytes), () => "")

/** The error for a status that turned a request away. */
export const refusal = (response: Response, body: string): TransportError => {
  const { header, proxy, status } = response
  const { headers, url } = response.request
  if (status === 0) {
    return TransportError.of(
      "Rejected",
      `${nameOf(url)} redirects, and a browser does not say where. Use the final URL`
    )
  }
  const challenge = header("www-authenticate")
  const isDenied = status === 401 || (status === 403 && challenge !== undefined)
  const location = URL.parse(header("location") ?? "about:", url)
  const said = (header("content-type")?.includes("html") ? "" : body.trim()) || challenge
  let message = `HTTP ${status} from ${nameOf(url)}${proxy ? ` through the proxy ${proxy}` : ""}`
  if (location?.host && !didNotRun(response)) message += `, pointing to ${nameOf(location)}`
  else if (said) message += `: ${quote(said, secretsIn(headers))}`
  if (status === 401) {
    message += /(^|,)\s*(bearer|dpop)(\s|,|$)/i.test(challenge ?? "")
      ? ". Give a valid token, or sign in with OAuth"
      : ". Send the credentials that this server expects"
  }
  if (status === 407) message += ". Put a user and password in the proxy's URL"
  return TransportError.of(isDenied ? "Unauthorized" : "Rejected", message, { status, unsent: didNotRun(response) })
}

/** Reads an error response and fails with it. */
export const refuse = (response: Response): Effect.Effect<never, TransportError> =>
  Effect.flatMap(explanationIn(response), (body) => Effect.fail(refusal(response, body)))

export const timedOut = ({ timeout, url }: Settings): TransportError =>
  TransportError.of("Timeout", `No response from ${nameOf(url)} within ${Duration.format(timeout)}`)

const withheld = (server: URL, other: URL): TransportError =>
  TransportError.of(
    "Unauthorized",
    `${nameOf(server)} redirects to ${nameOf(other)}, to which credentials are not sent on. Use that URL if you trust it`,
    { status: 401 }
  )

export const make = (settings: Settings, fetcher: Fetcher, awaitUser: Attempt["awaitUser"]): RemoteServer => {
  const { authorizer, url: server } = settings
  const jar = CookieJar.make()

  /** Limits the wait for a response's head. Its body may be a stream that lasts. */
  const promptly: Fetcher = (request, use) =>
    Effect.suspend(() => {
      let hasResponded = false
      const late = Effect.suspend(() => (hasResponded ? Effect.never : Effect.fail(timedOut(settings))))
      const fetching = fetcher(request, (response) => {
        hasResponded = true
        return use(response)
      })
      return Effect.raceFirst(fetching, Effect.delay(late, settings.timeout))
    })

  const send: RemoteServer["send"] = <A>(
    visit: Visit,
    use: (response: Response) => Effect.Effect<A, TransportError>
  ) => {
    type Next = Effect.Effect<A, TransportError>
    const { body, isRepeatable, method } = visit
    let repeats = 0

    const follow = ({ header, request, status }: Response, redirects: number): Next => {
      const to = URL.parse(header("location")!, request.url)
      const stop = (why: string): Next =>
        Effect.fail(TransportError.of("Rejected", `${nameOf(server)} redirects ${why}`, { status }))
      if (redirects === maxRedirects) return stop(`more than ${maxRedirects} times`)
      if (to?.protocol !== "https:" && to?.protocol !== request.url.protocol) {
        return stop("to an address that is not HTTPS")
      }
      return sendTo(to, redirects + 1)
    }

    const sendTo = (url: URL, redirects: number): Next => {
      const isOwn = url === server || url.origin === server.origin
      // What comes next is returned, not run, so that this response is let go of first.
      const onResponse = (response: Response, credentials?: Credentials): Effect.Effect<Next, TransportError> => {
        if (isOwn && response.cookies) jar.keep(response.cookies)
        const renewed = credentials?.review?.(response)
        if (renewed) return Effect.succeed(Effect.flatMap(renewed, sendWith))
        if (didNotRun(response) && response.header("retry-after") === "0" && repeats < drainDelays.length) {
          const again = Effect.suspend(() => sendTo(url, redirects))
          return Effect.succeed(Effect.delay(again, drainDelays[repeats++]!))
        }
        if (isRedirect(method, response.status) && response.header("location") !== undefined && !didNotRun(response)) {
          return Effect.succeed(follow(response, redirects))
        }
        if (!isOwn && response.status === 401) return Effect.fail(withheld(server, url))
        return Effect.map(use(response), Effect.succeed)
      }
      const sendWith = (credentials?: Credentials): Next => {
        const headers = isOwn
          ? jar.addTo({ ...settings.headers, ...credentials?.headers, ...visit.headers })
          : visit.headers
        const request = { method, url, headers, body, isRepeatable }
        return Effect.flatten((visit.isCall ? fetcher : promptly)(request, (head) => onResponse(head, credentials)))
      }
      if (!isOwn || authorizer === undefined) return sendWith()
      const attempt = { server, method, url, awaitUser: visit.isBackground ? undefined : awaitUser }
      return Effect.flatMap(authorizer.authorize(attempt), sendWith)
    }

    return sendTo(visit.url, 0)
  }

  return { ...settings, send }
}
