// npm run build   Compiles src/ into dist/: a declaration for each module, the two programs as one file each, and the
// library in few files, since Node spends more time finding a small module than running it.
import { execFileSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { isAbsolute, join, relative, resolve } from "node:path"
import { rolldown } from "rolldown"

const node = (...args) => execFileSync(process.execPath, args, { stdio: "inherit" })
const nameOf = (file) => relative("dist", file).replaceAll("\\", "/").replace(/\.js$/, "")

rmSync("dist", { recursive: true, force: true })
node("node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json")

const manifest = JSON.parse(readFileSync("package.json", "utf8"))
// The command line goes last, as it is what builds them both.
const programs = ["demo/main", "cli/main"]
for (const name of programs) node("dist/cli/main.js", "build", `src/${name}.ts`, "--out", `dist/${name}.js`, "--quiet")

// The tests and benchmarks serve the demo's features in other ways too.
const entries = [...Object.values(manifest.exports), "dist/demo/demoServer.js"].filter(
  (file) => `${file}`.endsWith(".js") && existsSync(file)
)
const library = await rolldown({
  input: Object.fromEntries(entries.map((file) => [nameOf(file), file])),
  external: (id) => !id.startsWith(".") && !isAbsolute(id) && !entries.includes(id),
  platform: "neutral",
  preserveEntrySignatures: "strict",
  treeshake: { moduleSideEffects: false },
  tsconfig: false
})

/** What the root entry always loads from these folders goes in one file. The rest is split by the entries that share it. */
const group = (name, folders) => {
  const eager = new Set([resolve("dist/index.js")])
  const nameFor = (file, graph) => {
    if (eager.size === 1)
      for (const id of eager) graph.getModuleInfo(id)?.importedIds.forEach((next) => eager.add(next))
    return eager.has(file) && folders.includes(nameOf(file).split("/")[0]) ? name : null
  }
  return { name: nameFor, debugName: name }
}

const { output } = await library.write({
  dir: "dist",
  chunkFileNames: "chunks/[name].js",
  comments: { jsdoc: false },
  codeSplitting: {
    groups: [
      group("engine", ["core", "definition", "internal", "protocol", "schema"]),
      group("server", ["extension", "server"])
    ]
  }
})

const kept = new Set([...programs, ...output.map(({ fileName }) => nameOf(join("dist", fileName)))])
for (const file of readdirSync("dist", { recursive: true }).map((name) => join("dist", name))) {
  if (file.endsWith(".js") && !kept.has(nameOf(file))) rmSync(file)
}
