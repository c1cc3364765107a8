/**
 * Serves the operations of an OpenAPI 3.0 or 3.1 document as tools. Each call is one request through the `HttpClient`
 * that is provided, to the base URL and nowhere else, with the server's credentials and never the caller's.
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import type { HttpClientError } from "effect/http/HttpClientError"
import type { HttpClientRequest } from "effect/http/HttpClientRequest"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import type { Registry } from "../core/Registry.ts"
import { cutText } from "../internal/cut.ts"
import { methodHints } from "../internal/methodHints.ts"
import * as Secrets from "../internal/secrets.ts"
import { withoutRedirects } from "../internal/withoutRedirects.ts"
import type * as Content from "../protocol/Content.ts"
import { ToolError } from "../protocol/Errors.ts"
import * as Tool from "../server/Tool.ts"
import * as Tools from "../extension/Tools.ts"
import * as ApiResponse from "./internal/apiResponse.ts"
import * as Document from "./internal/document.ts"
import * as OperationInput from "./internal/operationInput.ts"
import * as Operations from "./internal/operations.ts"
import * as SchemaConverter from "./internal/schemaConverter.ts"
import { OpenApiError } from "./OpenApiError.ts"

/** Which API is served, and which part of it. */
export interface Options {
  /** The document, as JSON or YAML text, or already parsed. */
  readonly document: string | object
  /** Where the API is. The document's own `servers` are never called. A query here goes with every request. */
  readonly baseUrl: string | URL
  /** The tools to serve, as for `Tools.pick`. `["*"]` is all of them. */
  readonly only: ReadonlyArray<Tools.Matcher>
  /** Sent with every request, such as credentials. A parameter with one of these names is not an argument. */
  readonly headers?: { readonly [name: string]: string | Redacted.Redacted | undefined } | undefined
  /** How long a request and its response may take. The default is a minute. */
  readonly timeout?: Duration.Input | undefined
  /** The most bytes in a response. The default is 8 MiB. */
  readonly maxResponseSize?: number | undefined
}

type Send = (request: HttpClientRequest) => Effect.Effect<Content.Blocks, ToolError>

const baseUrlOf = ({ baseUrl }: Options): URL => {
  const url = URL.parse(String(baseUrl))
  if ((url?.protocol === "http:" || url?.protocol === "https:") && url.username + url.password === "") return url
  throw new OpenApiError({ message: "The base URL must start with http:// or https://, and hold no user or password" })
}

const headersOf = ({ headers = {} }: Options): Record<string, string> =>
  Object.fromEntries(
    Object.entries(Secrets.revealed(headers)).flatMap(([name, given]) => {
      if (given === undefined) return []
      const value = given.trim()
      if (/^[\t -~]*$/.test(value)) return [[name.toLowerCase(), value]]
      throw new OpenApiError({ message: `The header ${name} can hold only printable ASCII` })
    })
  )

const secretsOf = ({ headers = {} }: Options, baseUrl: URL): ReadonlyArray<string> => [
  ...Secrets.secretsIn(Secrets.guarded(headers)),
  // APIs call a key in the query all sorts of things.
  ...[...baseUrl.searchParams.values()].filter((value) => value.length >= 12)
]

const sender = Effect.fnUntraced(function* (options: Options, api: OperationInput.Api) {
  const client = HttpClient.withScope(yield* withoutRedirects(yield* HttpClient.HttpClient))
  const { maxResponseSize = 8 * 1024 * 1024, timeout = "1 minute" } = options
  const settings = { maxResponseSize, hide: Secrets.hiding(secretsOf(options, api.baseUrl)) }
  const unanswered = (why: string): ToolError =>
    new ToolError({ message: `${why}. The API may or may not have carried out the request.` })
  // The cause names an address that the caller has no need to learn.
  const onFailure = (error: HttpClientError) =>
    Effect.andThen(
      Effect.logWarning(`No response from ${api.baseUrl.origin}: ${ApiResponse.causeOf(error)}`),
      Effect.fail(unanswered("The connection to the API failed"))
    )
  const late = `The API did not answer within ${Duration.format(Duration.fromInputUnsafe(timeout))}`
  const send: Send = (request) =>
    client.execute(request).pipe(
      // A client that is set to fail on error statuses still has the response.
      Effect.catch((error) => (error.response ? Effect.succeed(error.response) : Effect.fail(error))),
      Effect.flatMap((response) => ApiResponse.toResult(response, settings)),
      Effect.scoped,
      Effect.catchTag("HttpClientError", onFailure),
      Effect.timeoutOrElse({ duration: timeout, orElse: () => Effect.fail(unanswered(late)) })
    )
  return send
})

/** Some providers refuse a tool with a longer description. */
const maxDescriptionLength = 1024

const shortened = (text: string): string => {
  if (text.length <= maxDescriptionLength) return text
  const start = cutText(text, maxDescriptionLength - 1)
  const lastBreak = start.lastIndexOf("\n")
  return `${lastBreak > maxDescriptionLength / 2 ? start.slice(0, lastBreak + 1) : start}…`
}

const describe = ({ method, name, node, path }: Operations.Operation) => {
  const { deprecated, description, summary } = Document.object(node).value
  const texts = new Set([deprecated === true ? "Deprecated." : undefined, summary, description].map(Document.prose))
  return {
    name,
    title: Document.prose(summary),
    description: shortened([...texts].filter(Boolean).join("\n\n")) || `${method} ${path.text}`,
    annotations: methodHints(method)
  }
}

const toolOf = (api: OperationInput.Api, operation: Operations.Operation, send: Send) => {
  const { name, ...described } = describe(operation)
  const { schema, toRequest } = OperationInput.make(api, operation)
  return Tool.make(name, { ...described, input: schema }).toLayer((given) =>
    Result.match(
      Result.try(() => toRequest(given)),
      { onSuccess: send, onFailure: (error) => (error instanceof ToolError ? Effect.fail(error) : Effect.die(error)) }
    )
  )
}

const attempt = <A>(read: () => A): Effect.Effect<A, OpenApiError> =>
  Effect.catchDefect(Effect.sync(read), (error) =>
    error instanceof OpenApiError ? Effect.fail(error) : Effect.die(error)
  )

/**
 * Parses a document, and checks that it is OpenAPI 3.0 or 3.1. `layer` takes the result, which may first be changed.
 *
 * @example
 * ```ts
 * import { OpenApiTools } from "mcp-effect/openapi"
 *
 * const document = OpenApiTools.parse("openapi: 3.1.0\ninfo: { title: Pets, version: '1' }")
 * ```
 */
export const parse = (text: string): Effect.Effect<{ readonly [key: string]: unknown }, OpenApiError> =>
  attempt(() => Document.read(text).value)

/**
 * Serves the chosen operations for as long as the Layer lives. One that cannot be converted is logged and skipped.
 *
 * @example
 * ```ts
 * import { readFileSync } from "node:fs"
 * import * as FetchHttpClient from "effect/http/FetchHttpClient"
 * import * as Layer from "effect/Layer"
 * import { OpenApiTools } from "mcp-effect/openapi"
 *
 * const features = OpenApiTools.layer({
 *   document: readFileSync("pets.yaml", "utf8"),
 *   baseUrl: "https://pets.example.com/v1",
 *   only: ["listPets", "getPet*"]
 * }).pipe(Layer.provide(FetchHttpClient.layer))
 * ```
 */
export const layer = (options: Options): Layer.Layer<never, OpenApiError, Registry | HttpClient.HttpClient> => {
  const tools = Effect.gen(function* () {
    const document = yield* attempt(() => Document.read(options.document))
    const { operations, problems } = yield* attempt(() => Operations.find(document))
    const baseUrl = yield* attempt(() => baseUrlOf(options))
    const headers = yield* attempt(() => headersOf(options))
    const api = { document, operations, baseUrl, headers, converter: SchemaConverter.make(document) }
    const send = yield* sender(options, api)

    const skip = (what: string, error: unknown): Effect.Effect<void> =>
      Effect.logWarning(`Skipped ${what}: ${error instanceof Error ? error.message : error}`)
    for (const problem of problems) yield* skip("a path", problem)
    if (operations.length === 0) yield* Effect.logWarning("The OpenAPI document has no operations")

    const isWanted = Tools.matches(...options.only)
    const layers: Array<Layer.Layer<never, never, Registry>> = []
    for (const operation of operations) {
      const { method, name } = operation
      const tool = Result.try(() => toolOf(api, operation, send))
      if (Result.isSuccess(tool)) layers.push(tool.success)
      else if (isWanted({ name, inputSchema: { type: "object" }, annotations: methodHints(method) })) {
        yield* skip(name, tool.failure)
      }
    }
    return Layer.mergeAll(Layer.empty, ...layers)
  })
  return Layer.unwrap(tools).pipe(Tools.pick(...options.only))
}
