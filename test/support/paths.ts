import { fileURLToPath } from "node:url"
import { Process } from "mcp-effect"

export const fromRoot = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))

export const demo = fromRoot("dist/demo/main.js")

/** A client's transport to a Node program. */
export const node = (args: ReadonlyArray<string>, options?: Process.Options) =>
  Process.layer({ command: process.execPath, args, ...options })
