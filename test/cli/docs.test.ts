import { exec } from "node:child_process"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { bin, path, scripts } from "./support.ts"

const blocks = readFileSync(path("docs/cli.md"), "utf8").match(/(?<=^```console\n)[^`]*/gm)!
const examples = blocks.flatMap((block) => block.split(/^\$ /m).slice(1)).map((text) => text.trimEnd().split("\n"))

it.each(examples)("docs/cli.md: %s", async (command, ...lines) => {
  const node = `"${process.execPath}"`
  const line = command
    .replace("mcp-effect ", `${node} "${bin}" `)
    .replace("mcp-effect-demo", `${node} "${scripts.demo}"`)
  const output = await new Promise<string>((resolve) => exec(`(${line}) 2>&1`, (_error, stdout) => resolve(stdout)))
  for (const shown of lines) {
    if (shown.includes("...")) expect(output).toContain(shown.replaceAll("...", ""))
    else expect(output.split("\n")).toContain(shown)
  }
})
