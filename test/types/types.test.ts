import { spawnSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { fromRoot } from "../support/paths.ts"

// The programs are compiled against the built declarations, as a user's would be.
const { stdout } = spawnSync(process.execPath, [fromRoot("node_modules/typescript/bin/tsc"), "--pretty", "false"], {
  cwd: fromRoot("test/types"),
  encoding: "utf8"
})
const errors = stdout.split(/\n(?=\S)/).filter((error) => error.trim() !== "")
const marked = readFileSync(fromRoot("test/types/programs/refuses.ts"), "utf8")
  .split("\n")
  .flatMap((line, index) => {
    const [code, words] = line.split(" // error: ")
    return words ? [{ code, words, place: `programs/refuses.ts(${index + 1},` }] : []
  })

it("infers the types that the programs expect", () => {
  expect(errors.filter((error) => !marked.some(({ place }) => error.startsWith(place)))).toEqual([])
})

it.each(marked)("refuses $code", ({ place, words }) => {
  expect(errors.filter((error) => error.startsWith(place)).join("\n")).toContain(words)
})
