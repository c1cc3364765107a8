/**
 * The client's requests for metadata and tokens. Each goes to an address that has passed, and is bounded in time and
 * in size. The library builds requests and this module sends them, so they take the same road as the app's others.
 */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as oauth from "oauth4webapi"
import type { JsonObject } from "../../../protocol/Wire.ts"
import { type Fetcher, type Headers, nameOf, quote, text } from "../../../transport/http/internal/client/fetcher.ts"
import { type Address, isPrivate, unsafe, type Vet } from "./addresses.ts"
import { failure, type OAuthError, type Reason } from "../../OAuthError.ts"

export interface Message {
  readonly method: string
  readonly headers: Headers
  readonly body?: string | undefined
}

export interface Reply {
  readonly from: Address
  readonly status: number
  readonly header: (name: string) => string | undefined
  /** The body's fields, without those that are null. It is empty if the body is not a JSON object. */
  readonly json: JsonObject
}

export interface OAuthHttp {
  readonly vet: Vet
  readonly send: (to: Address, message: Message) => Effect.Effect<Reply, OAuthError>
  /** Follows redirects, and checks each. A message that is sent follows only those within its origin. */
  readonly get: (from: Address) => Effect.Effect<Reply, OAuthError>
}

const patience = "15 seconds"
const maxBytes = 1024 * 1024
const maxRedirects = 3

const parse = Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Record(Schema.String, Schema.Unknown)))

export const withoutNulls = (fields: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null))

export const make = (fetcher: Fetcher, vet: Vet): OAuthHttp => {
  const sendOnce: OAuthHttp["send"] = Effect.fnUntraced(function* (to, message) {
    const unavailable = (why: string): OAuthError => failure("Unavailable", `${why}. Try again later`)
    let objection: OAuthError | undefined
    const isPublic = (address: string | undefined): boolean => {
      if (address === undefined) objection = unsafe(to.url, "only the proxy can resolve, and so may be private")
      else if (isPrivate(address)) objection = unsafe(to.url)
      return objection === undefined
    }
    const allows = to.mustBePublic ? isPublic : undefined
    const headers = { ...message.headers, accept: "application/json" }
    const reply = yield* fetcher({ ...message, headers, url: to.url, allows }, (response) =>
      Effect.map(text(response, maxBytes), (body) => ({
        from: to,
        status: response.status,
        header: response.header,
        json: withoutNulls(Option.getOrElse(parse(body), () => ({})))
      }))
    ).pipe(
      Effect.mapError((error) => objection ?? unavailable(error.message)),
      Effect.timeoutOrElse({
        duration: patience,
        orElse: () => Effect.fail(unavailable(`No answer from ${nameOf(to.url)} within ${patience}`))
      })
    )
    if (reply.status >= 500 || [407, 408, 429].includes(reply.status)) {
      return yield* unavailable(`HTTP ${reply.status} from ${nameOf(to.url)}`)
    }
    return reply
  })

  const get = (from: Address, redirects: number): Effect.Effect<Reply, OAuthError> =>
    Effect.flatMap(sendOnce(from, { method: "GET", headers: {} }), (reply) => {
      const location = reply.status >= 300 && reply.status < 400 && redirects < maxRedirects && reply.header("location")
      return location ? Effect.flatMap(vet(location, from), (next) => get(next, redirects + 1)) : Effect.succeed(reply)
    })

  const send = (to: Address, message: Message, redirects: number): Effect.Effect<Reply, OAuthError> =>
    Effect.flatMap(sendOnce(to, message), (reply) => {
      const isMoved = (reply.status === 307 || reply.status === 308) && redirects < maxRedirects
      const url = isMoved ? URL.parse(reply.header("location") ?? "about:", to.url) : null
      return url?.origin === to.url.origin ? send({ ...to, url }, message, redirects + 1) : Effect.succeed(reply)
    })

  return { vet, send: (to, message) => send(to, message, 0), get: (from) => get(from, 0) }
}

type Building = Pick<
  oauth.HttpRequestOptions<string, unknown>,
  typeof oauth.customFetch | typeof oauth.allowInsecureRequests
>

/** The request that the library would send, with its client authentication and its proof. */
export const prepare = (build: (options: Building) => Promise<unknown>): Effect.Effect<Message, OAuthError> =>
  Effect.callback((resume) => {
    const capture: Building[typeof oauth.customFetch] = async (_url, { body, headers, method }) => {
      resume(Effect.succeed({ method, headers, body: body?.toString() }))
      return new Response()
    }
    build({ [oauth.customFetch]: capture, [oauth.allowInsecureRequests]: true }).catch(({ message }: Error) =>
      resume(Effect.fail(failure("Grant", `Check OAuth's options, as no request could be made from them: ${message}`)))
    )
  })

/** The error for a reply that lacks what was asked for. */
export const refusal = (
  reason: Reason,
  { from, json, status }: Reply,
  advice: string,
  secrets: ReadonlyArray<string> = []
): OAuthError => {
  const code = typeof json.error === "string" && /^[\w.:-]{1,64}$/.test(json.error) ? json.error : undefined
  const said = typeof json.error_description === "string" ? `: ${quote(json.error_description, secrets)}` : ""
  const what = code ?? (status < 300 ? "a body that cannot be read" : `HTTP ${status}`)
  return failure(reason, `${nameOf(from.url)} answered with ${what}${said}. ${advice}`, code)
}
