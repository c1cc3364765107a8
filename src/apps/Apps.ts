/**
 * MCP Apps on the server. A view is an HTML resource, and a tool names it in its `_meta`. A host without the
 * extension ignores that, and shows the tool's content as usual.
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Call, type ClientExtension, Extension, type Middleware, Resource, type Wire } from "../index.ts"
import { type Audience, mimeType, withUi } from "../extension/internal/uiMeta.ts"

export { type Audience, isVisibleTo, mimeType, viewOf } from "../extension/internal/uiMeta.ts"

/** The origins that a view may reach. By default it reaches none. */
export interface ContentPolicy {
  /** For `fetch` and WebSockets. */
  readonly connectDomains?: ReadonlyArray<string> | undefined
  /** For scripts, styles, images, fonts and media. */
  readonly resourceDomains?: ReadonlyArray<string> | undefined
  readonly frameDomains?: ReadonlyArray<string> | undefined
  readonly baseUriDomains?: ReadonlyArray<string> | undefined
}

/** What describes a view. */
export interface ViewOptions extends Wire.Described {
  /** A whole document, or the URL of an HTML file whose scripts, styles and images are to be bundled into it. */
  readonly html: string | URL
  /** The default is the last part of the URI. */
  readonly name?: string | undefined
  readonly csp?: ContentPolicy | undefined
  /** What it asks of the browser. A host may refuse. */
  readonly permissions?: ReadonlyArray<"camera" | "microphone" | "geolocation" | "clipboardWrite"> | undefined
  /** A fixed origin for it, in the form that the host documents. */
  readonly domain?: string | undefined
  /** Whether the host should draw a border and a background. */
  readonly prefersBorder?: boolean | undefined
  /** The OAuth scopes that a caller needs to read it. */
  readonly scopes?: ReadonlyArray<string> | undefined
}

/** A file is bundled at its first read. `mcp-effect build` does that ahead of time, and leaves a string here. */
const documentOf = (html: string | URL): Effect.Effect<string> => {
  let known = typeof html === "string" ? html : undefined
  const bundled = Effect.flatMap(
    Effect.promise(() => import("./internal/pageBundle.ts")),
    ({ bundlePage }) => Effect.orDie(bundlePage(html))
  )
  return Effect.suspend(() =>
    known === undefined ? Effect.map(bundled, (page) => (known = page)) : Effect.succeed(known)
  )
}

/**
 * Declares a view. It is middleware: it serves the page, and has hosts show it for each tool in the Layer.
 *
 * @example
 * ```ts
 * import * as Effect from "effect/Effect"
 * import { Tool } from "mcp-effect"
 * import { Apps } from "mcp-effect/apps"
 *
 * const Clock = Apps.view("ui://demo/clock", { html: new URL("clock.html", import.meta.url) })
 * const features = Tool.make("show_clock").toLayer(() => Effect.succeed("It is noon.")).pipe(Clock)
 * ```
 */
export const view = (uri: `ui://${string}`, options: ViewOptions): Middleware.Middleware => {
  if (!uri.startsWith("ui://")) throw new TypeError(`A view's URI starts with ui://, unlike ${uri}`)
  if (typeof options.html === "string" && !options.html.includes("<")) {
    throw new TypeError(`The html of ${uri} is no document. Name a file by its URL: new URL(…).`)
  }
  const { csp, domain, html, name = uri.split("/").at(-1)!, permissions: asked, prefersBorder, ...described } = options
  const permissions = asked && Object.fromEntries(asked.map((permission) => [permission, {}]))
  const _meta = { ui: { csp, permissions, domain, prefersBorder } }
  const document = documentOf(html)
  const resource = Resource.make(uri, { ...described, name, mimeType, _meta }).toLayer(() =>
    Effect.map(document, (text) => [{ uri, mimeType, text, _meta }])
  )
  const attach = Extension.mapTools({
    expects: [],
    entry: (tool) => Effect.succeed({ ...tool, listing: withUi(tool.listing, { resourceUri: uri }) })
  })
  return (features) => Layer.merge(resource, attach(features))
}

/**
 * Keeps the tools in the Layer for the model alone, or for views alone. A host without the extension would offer a
 * view's tool to its model, so for such a host the tool does not exist.
 *
 * @example
 * ```ts
 * import * as Effect from "effect/Effect"
 * import { Tool } from "mcp-effect"
 * import { Apps } from "mcp-effect/apps"
 *
 * const features = Tool.make("tick").toLayer(() => Effect.succeed("12:01")).pipe(Apps.onlyFor("app"))
 * ```
 */
export const onlyFor = (audience: Audience): Middleware.Middleware =>
  Extension.mapTools({
    expects: [],
    entry: (tool) =>
      Effect.succeed({
        ...tool,
        listing: withUi(tool.listing, { visibility: [audience] }),
        visible:
          audience === "model"
            ? tool.visible
            : (caller) => Extension.showsViews(caller.capabilities) && (tool.visible?.(caller) ?? true)
      })
  })

/** Whether the caller shows views. */
export const isSupported: Effect.Effect<boolean, never, Call> = Effect.map(Call.caller, ({ capabilities }) =>
  Extension.showsViews(capabilities)
)

/**
 * Declares that a client shows views. It is then given the tools that are only for views, and must keep them from its
 * model, as `mcp-effect/ai` does.
 *
 * @example
 * ```ts
 * import { Client } from "mcp-effect"
 * import { Apps } from "mcp-effect/apps"
 *
 * const HostClient = Client.layer({ extensions: [Apps.client] })
 * ```
 */
export const client: ClientExtension = Extension.appsClient
