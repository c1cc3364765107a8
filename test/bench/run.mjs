// npm run bench [-- SUITE...]   Runs the named files of suites/, or all of them.
import { readdirSync } from "node:fs"
import { cpus } from "node:os"
import { path } from "./measure.mjs"

const all = readdirSync(path("suites")).map((file) => file.replace(".mjs", ""))
const chosen = process.argv.length > 2 ? process.argv.slice(2) : all
const unknown = chosen.filter((name) => !all.includes(name))
if (unknown.length > 0) throw new Error(`No suite ${unknown.join(", ")}. The suites are: ${all.join(", ")}`)

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}`)
for (const name of chosen) await (await import(`./suites/${name}.mjs`)).default()
