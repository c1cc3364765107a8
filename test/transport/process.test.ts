import { mkdtempSync, readFileSync, realpathSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, vi } from "@effect/vitest"
import { Effect, Layer, Redacted, Schema } from "effect"
import { Client, Process, Tool, type Transport } from "mcp-effect"
import { captureLogs } from "../support/logs.ts"
import { demo, fromRoot, node } from "../support/paths.ts"

const noisy = fromRoot("test/fixtures/noisy-server.mjs")
const connect = (transport: Layer.Layer<Transport.ClientTransport>) => Effect.provide(Client.make(), transport)
const failure = (transport: Layer.Layer<Transport.ClientTransport>) =>
  Effect.map(Effect.flip(connect(transport)), ({ reason }) => reason)
const Context = Tool.make("context", {
  success: Schema.Struct({
    argv: Schema.Array(Schema.String),
    cwd: Schema.String,
    env: Schema.Record(Schema.String, Schema.String)
  })
})

it.live("splits a command line without a shell, and passes on only a few variables beside the given ones", () =>
  Effect.gen(function* () {
    vi.stubEnv("PARENT_SECRET", "hunter2")
    const line = `"${process.execPath}" "${noisy}"  --flag="a b" '$HOME; x' ""`
    const { argv, cwd, env } = yield* (yield* connect(
      Process.layer(line, { cwd: tmpdir(), env: { TOKEN: Redacted.make("t") } })
    )).call(Context)
    expect(argv).toEqual(["--flag=a b", "$HOME; x", ""])
    expect(cwd).toBe(realpathSync(tmpdir()))
    expect([env.TOKEN, env.PATH, env.PARENT_SECRET]).toEqual(["t", process.env.PATH, undefined])
  })
)

it.live("names the cause when it cannot start", () =>
  Effect.gen(function* () {
    expect(yield* failure(Process.layer("no-such-program-here"))).toMatchObject({
      _tag: "Unreachable",
      message: "Cannot start no-such-program-here: no such command"
    })
    expect(yield* failure(Process.layer("node a.js | tee log"))).toMatchObject({
      _tag: "Unreachable",
      message: expect.stringContaining("|")
    })
    expect(yield* failure(Process.layer(" "))).toMatchObject({ _tag: "Unreachable" })
    expect(yield* failure(node(["-e", "console.error('bad config'); process.exit(78)"]))).toMatchObject({
      _tag: "Closed",
      exit: 78,
      stderr: "bad config\n"
    })
  })
)

it.live("drains stderr, and puts its tail and the exit code in the error", () =>
  Effect.gen(function* () {
    const client = yield* connect(node([noisy]))
    expect((yield* client.callTool("chatter")).content).toMatchObject([{ text: "done" }])
    const fresh = yield* connect(node([noisy]))
    const { message, reason } = yield* Effect.flip(fresh.callTool("crash"))
    expect(reason).toMatchObject({ _tag: "Closed", exit: 3, stderr: "out of cheese\n" })
    expect(message).toContain("exited with code 3. Its stderr ends: out of cheese")
  })
)

it.live("skips and logs junk on stdout", () => {
  const logs = captureLogs()
  return Effect.gen(function* () {
    const client = yield* connect(node(["-e", `console.log("\\x1b[1mBanner"); import(${JSON.stringify(demo)})`]))
    expect((yield* client.list("tools")).length).toBe(3)
    expect(logs.lines).toEqual([expect.stringContaining("\\u001b[1mBanner")])
    expect(logs.lines[0]).not.toContain("\x1b")
  }).pipe(Effect.provide(logs.layer))
})

it.live("fails a call whose answer is over the limit, and goes on", () =>
  Effect.gen(function* () {
    const client = yield* connect(node([demo], { maxFrameBytes: 10_000 }))
    expect((yield* Effect.flip(client.callTool("echo", { text: "x".repeat(200_000) }))).reason._tag).toBe("Unreadable")
    yield* client.ping
  })
)

const isRunning = (pid: number) => {
  try {
    process.kill(pid, 0)
    // An orphan that nobody has reaped still has an id.
    return process.platform !== "linux" || !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ")
  } catch {
    return false
  }
}

const wrapperOf = (then: string) => {
  const pidFile = join(mkdtempSync(join(tmpdir(), "mcp-tree-")), "pid")
  const stubborn = `process.on("SIGTERM", () => {}); setInterval(() => {}, 1000); console.log()`
  const script = `const child = require("child_process").spawn(process.execPath, ["-e", ${JSON.stringify(stubborn)}])
    require("fs").writeFileSync(${JSON.stringify(pidFile)}, String(child.pid)); child.stdout.once("data", () => { ${then} })`
  return { args: ["-e", script], grandchild: () => Number(readFileSync(pidFile, "utf8")) }
}

it("ends the whole process tree when the scope closes", async () => {
  const { args, grandchild } = wrapperOf(`import(${JSON.stringify(demo)})`)
  expect(await Effect.runPromise(Effect.scoped(Effect.map(connect(node(args)), () => isRunning(grandchild()))))).toBe(
    true
  )
  await expect.poll(() => isRunning(grandchild()), { timeout: 10_000 }).toBe(false)
})

it.each([
  [0, ""],
  ["1 minute", "saved\n"]
] as const)("with a grace of %s, a server's last work after the end of input gives %j", async (grace, expected) => {
  const script = `process.stdin.resume().on("end", () => setTimeout(() => console.error("saved"), 2500))`
  let stderr = ""
  const options = { grace, startupTimeout: 100, onStderr: (text: string) => void (stderr += text) }
  await Effect.runPromise(Effect.scoped(failure(node(["-e", script], options))))
  await expect.poll(() => stderr).toBe(expected)
})

it("gives up on a server that never speaks, and ends its tree too", async () => {
  const { args, grandchild } = wrapperOf("")
  expect(await Effect.runPromise(Effect.scoped(failure(node(args, { startupTimeout: "1 second" }))))).toMatchObject({
    _tag: "Timeout"
  })
  await expect.poll(() => isRunning(grandchild()), { timeout: 10_000 }).toBe(false)
})
