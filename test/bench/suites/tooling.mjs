import { execFileSync } from "node:child_process"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { manyTools, twoHundred } from "../../types/many-tools.mjs"
import { compare, ours, path, seconds } from "../measure.mjs"
import { start } from "../stdio-driver.mjs"
import { demoCall, handshake, stateless } from "../workload.mjs"

const [cli, demo] = [path("../../dist/cli/main.js"), path("../../dist/demo/main.js")]

const timed = (args, check, options) => () => ({
  measure: () => {
    const began = performance.now()
    const output = execFileSync(process.execPath, args, { encoding: "utf8", ...options })
    if (!check(output)) throw new Error(`Wrong output: ${output}`)
    return performance.now() - began
  }
})

const loaded = (args, revision) => async () => {
  const driver = await start(args, revision)
  return { measure: () => driver.load(demoCall, 64, seconds), stop: driver.stop }
}

const programs = {
  [ours]: manyTools,
  "official SDK 2.x": `import { McpServer } from "@modelcontextprotocol/server"
    import { z } from "zod"
    const server = new McpServer({ name: "s", version: "1" })
    ${twoHundred(
      (
        n
      ) => `server.registerTool("t${n}", { inputSchema: z.object({ a${n}: z.string(), b: z.int(), c: z.boolean().optional() }), outputSchema: z.object({ r${n}: z.string() }) },
        ({ a${n} }) => ({ content: [], structuredContent: { r${n}: a${n} } }))`
    )}`
}

async function typeChecking() {
  const folder = path("programs.tmp")
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    skipLibCheck: true,
    noEmit: true,
    types: ["node"]
  }
  const contestants = Object.entries(programs).map(([name, source], index) => {
    const cwd = `${folder}/${index}`
    mkdirSync(cwd, { recursive: true })
    writeFileSync(`${cwd}/tools.ts`, source)
    writeFileSync(`${cwd}/tsconfig.json`, JSON.stringify({ compilerOptions }))
    return [name, timed([path("../../node_modules/typescript/bin/tsc")], (output) => output === "", { cwd })]
  })
  await compare("type-checking 200 tools", Object.fromEntries(contestants), {
    unit: "ms",
    lowerIsBetter: true
  }).finally(() => rmSync(folder, { recursive: true }))
}

export default async function () {
  for (const revision of [handshake, stateless]) {
    await compare(`a gateway hop on stdio, 64 calls in flight, ${revision}`, {
      [`${ours} direct`]: loaded([demo], revision),
      [`${ours} through bridge`]: loaded([cli, "bridge", "--", process.execPath, demo], revision)
    })
  }
  const call = timed([cli, "call", "add", "a=40", "b=2", "--", process.execPath, demo], (output) => output === "42\n")
  await compare(
    "`mcp-effect call`, starting the demo server too",
    { [ours]: call },
    { unit: "ms", lowerIsBetter: true }
  )
  await typeChecking()
}
