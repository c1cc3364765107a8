/**
 * The five revisions of MCP, as data. No other module knows a date: code asks a revision what it allows.
 */

/** The name of a revision. */
export type Version = "2024-11-05" | "2025-03-26" | "2025-06-18" | "2025-11-25" | "2026-07-28"

/** What one revision allows. */
export interface Revision {
  readonly version: Version
  /** Each request carries its version and capabilities in `_meta`. Otherwise `initialize` settles them once. */
  readonly stateless: boolean
  readonly batches: boolean
  /** An event stream opens with an empty event, and a client comes back to one that the server lets go of. */
  readonly polling: boolean
  /** An error about a frame whose id cannot be read has `"id": null`, rather than no id. */
  readonly nullId: boolean
  /** How a tool refuses arguments: as a JSON-RPC error, or as an `isError` result. */
  readonly badArguments: "error" | "result"
  readonly resourceNotFoundCode: number
  /** What `structuredContent` may hold. */
  readonly structured: "nothing" | "object" | "any"
  readonly lacksContent: ReadonlyArray<"audio" | "resource_link">
  /** Descriptive fields of listings that later revisions added. */
  readonly lacksFields: ReadonlyArray<string>
  readonly lacksQuestions: ReadonlyArray<"form" | "multiSelect" | "url" | "samplingTools">
}

const november2024: Revision = {
  version: "2024-11-05",
  stateless: false,
  batches: false,
  polling: false,
  nullId: true,
  badArguments: "error",
  resourceNotFoundCode: -32002,
  structured: "nothing",
  lacksContent: ["audio", "resource_link"],
  lacksFields: ["title", "icons"],
  lacksQuestions: ["form", "multiSelect", "url", "samplingTools"]
}

const march2025: Revision = { ...november2024, version: "2025-03-26", batches: true, lacksContent: ["resource_link"] }

const june2025: Revision = {
  ...march2025,
  version: "2025-06-18",
  batches: false,
  structured: "object",
  lacksContent: [],
  lacksFields: ["icons"],
  lacksQuestions: ["multiSelect", "url", "samplingTools"]
}

const november2025: Revision = {
  ...june2025,
  version: "2025-11-25",
  polling: true,
  nullId: false,
  badArguments: "result",
  lacksFields: [],
  lacksQuestions: []
}

const july2026: Revision = {
  ...november2025,
  version: "2026-07-28",
  stateless: true,
  polling: false,
  resourceNotFoundCode: -32602,
  structured: "any"
}

/** Every revision, newest first. */
export const all: ReadonlyArray<Revision> = [july2026, november2025, june2025, march2025, november2024]

/** The newest revision. */
export const latest: Revision = july2026

/** The newest revision that opens with `initialize`. */
export const latestHandshake: Revision = november2025

/** What an HTTP client speaks when it has negotiated nothing and names no version. */
export const unstated: Revision = march2025

/** The revision of that name, if `among` has it. */
export const find = (version: unknown, among: ReadonlyArray<Revision> = all): Revision | undefined =>
  among.find((revision) => revision.version === version)
