import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { execFileSync } from "node:child_process"
import { closeSync, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it, onTestFinished } from "vitest"
import { bin, fileOf, folder, on, run, scripts } from "./support.ts"

describe("against the demo", () => {
  it("lists tools with their arguments, resources and prompts", async () => {
    const { code, stdout } = await run(["list", ...on("demo")])
    expect(code).toBe(0)
    expect(stdout).toMatch(/Tools.*\nr add a b .*\n[^]*demo:\/\/forecast\/\{city\}[^]*what_to_wear/)
  })

  it("takes arguments as pairs, as JSON and on stdin", async () => {
    const expected = { code: 0, stdout: "42\n", stderr: "" }
    expect(await run(["call", "add", "a=40", "b=2", ...on("demo")])).toEqual(expected)
    expect(await run(["call", "add", '{"a": 40, "b": 0}', "b=2", ...on("demo")])).toEqual(expected)
    expect(await run(["call", "add", ...on("demo")], { input: '\uFEFF{"a": 40, "b": 2}\r\n' })).toEqual(expected)
  })

  it("reads a resource and gets a prompt", async () => {
    expect(JSON.parse((await run(["read", "demo://forecast/Oslo", ...on("demo")])).stdout).city).toBe("Oslo")
    expect((await run(["prompt", "what_to_wear", "city=12", ...on("demo")])).stdout).toMatch(/^user: .* for 12,/)
  })

  it("prints JSON, under the revision that is pinned", async () => {
    const { stdout } = await run(["list", "--json", "--protocol", "2025-03-26", ...on("demo")])
    expect(JSON.parse(stdout)).toMatchObject({
      server: { revision: "2025-03-26" },
      prompts: [{ name: "what_to_wear" }]
    })
  })

  it("runs the tour", async () => {
    expect(await run(["demo"])).toMatchObject({ code: 0, stdout: expect.stringContaining("add(40, 2) = 42") })
  })
})

describe("against the official servers", () => {
  it("shows progress on stderr and the result on stdout", async () => {
    const call = ["call", "trigger-long-running-operation", "duration=0.02", "steps=2"]
    const { code, stderr, stdout } = await run([...call, ...on("everything")])
    expect({ code, stderr }).toEqual({ code: 0, stderr: "[50%]\n[100%]\n" })
    expect(stdout).toContain("completed")
  })

  it("saves an image, and overwrites nothing", async () => {
    const directory = folder()
    writeFileSync(join(directory, "image.png"), "mine")
    await run(["call", "get-tiny-image", "--save", directory, ...on("everything")])
    expect(readFileSync(join(directory, "image.png"), "utf8")).toBe("mine")
    expect(readFileSync(join(directory, "image-2.png"), "latin1").slice(1, 4)).toBe("PNG")
  })

  it("writes a file and reads it back, with text that looks like a number and a list of one", async () => {
    const [directory, file] = ((made) => [made, join(made, "a b.txt")])(folder())
    await run(["call", "write_file", `path=${file}`, "content=007", ...on("filesystem", directory)])
    expect(readFileSync(file, "utf8")).toBe("007")
    const { stdout } = await run(["call", "read_multiple_files", `paths=${file}`, ...on("filesystem", directory)])
    expect(stdout).toContain("007")
  })
})

describe("a failure is one line and an exit code", () => {
  it.each([
    [1, /Known cities/, ["call", "get_weather", "city=Atlantis", ...on("demo")]],
    [2, /a: expected integer, got "forty"/, ["call", "add", "a=forty", "b=2", ...on("demo")]],
    [2, /Name one server/, ["list"]],
    [2, /--colour/, ["list", "--colour"]],
    [2, /starts with http/, ["list", "--url", "example.com"]],
    [3, /The tool did not run. Unknown tool: nope .*-32602/, ["call", "nope", ...on("demo")]],
    [3, /The tool may or may not have run. Charged .*-32603/, ["call", "charge", ...on("untidy")]],
    [2, /Nothing is named nope/, ["list", "nope", ...on("untidy")]],
    [2, /needs both --client-id and --issuer/, ["list", "--url", "http://unused.invalid/mcp", "--client-id", "a"]],
    [3, /2026-07-28/, ["list", "--protocol", "2025-06-18", ...on("modern")]],
    [4, /Cannot start no-such-program/, ["list", "--", "no-such-program"]],
    [4, /exited with code 7/, ["call", "exit", ...on("modern")]]
  ])("%i: %s", async (expected, message, args) => {
    const { code, stderr, stdout } = await run(args)
    expect({ code, stdout }).toEqual({ code: expected, stdout: "" })
    expect(stderr).toMatch(message)
    expect(stderr).toMatch(/^.*\n(See: .*\n)?$/)
  })
})

it("a handler's crash shows its cause, without a secret", async () => {
  const { code, stderr } = await run(["call", "throw", ...on("modern")], { env: { MY_API_KEY: "hunter22" } })
  expect(stderr).toMatch(/reference (\w+)[^]*The server's stderr:\n.*\1[^]*SyntaxError.*\[hidden\][^]*modern.mjs/)
  expect([code, stderr.includes("hunter22")]).toEqual([1, false])
})

it("a number that JavaScript cannot hold goes through call and bridge digit for digit", async () => {
  const bridged = ["--", process.execPath, bin, "bridge", ...on("untidy")]
  const { stdout } = await run(["call", "same", '{"big": 1e999}', "id=1234567890123456789", "--json", ...bridged])
  expect(stdout).toMatch(/"big": 1e999,\s+"id": 1234567890123456789\n/)
})

describe("stdin", () => {
  it("is read for a tool whose schema names no keys but takes any", () => {
    const stdin = openSync(fileOf({ team: "blue" }), "r")
    const stdout = execFileSync(process.execPath, [bin, "call", "labels", ...on("modern")], { stdio: [stdin] })
    closeSync(stdin)
    expect(JSON.parse(String(stdout))).toEqual({ team: "blue" })
  })
})

describe("what a server sends", () => {
  it.each([["list"], ["call hostile"], ["call hostile fail=true --trace"], ["call hostile --json"]])(
    "has its control characters spelled out by %s",
    async (words) => {
      const { stderr, stdout } = await run([...words.split(" "), ...on("modern")])
      expect(stdout + stderr).toContain("\\u009b2J")
      expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u)
    }
  )

  it("cannot choose where a file is saved", async () => {
    const directory = join(folder(), "new")
    await run(["call", "file", "--save", directory, ...on("modern")])
    expect(readdirSync(directory)).toEqual(["up.bin"])
    expect([...readFileSync(join(directory, "up.bin"))]).toEqual([0, 255])
  })
})

describe("--trace", () => {
  it("prints each frame with its time and direction, and hides secrets", async () => {
    const args = ["call", "env", "name=MY_API_KEY", "--trace", ...on("modern")]
    const { stderr, stdout } = await run(args, { env: { MY_API_KEY: "hunter22" } })
    expect(stdout).toBe("hunter22\n")
    expect(stderr).toMatch(/^ *\d+\.\d{3}s --> \{.*"server\/discover".*\n *\d+\.\d{3}s <-- \{/)
    expect(stderr).toContain('"text":"[hidden]"')
    expect(stderr).toMatch(/"progressToken":\d/)
  })

  it("hides a secret in the error that quotes a server's stderr, also where another secret is part of it", async () => {
    const dying = ["--", process.execPath, "-e", "console.error('refused', process.env.B_TOKEN); process.exit(1)"]
    const { stderr } = await run(["list", "--trace", ...dying], { env: { A_TOKEN: "hunter", B_TOKEN: "hunter-two" } })
    expect(stderr).toMatch(/^mcp-effect: .*refused \[hidden\]$/m)
    expect(stderr).not.toMatch(/hunter|-two/)
  })

  it("hides whatever it was given under any name, unless that is known to be harmless", async () => {
    const script = "console.error(process.env.DSN, process.env.NODE_ENV, process.env.NOTES, process.argv.join(' '))"
    const entry = {
      command: process.execPath,
      args: ["-e", script, "--", "--api-key", "hunter-flag", "${ODD}", "--verbose"],
      env: { DSN: "hunter-env", NODE_ENV: "production", NOTES: "/home/me/notes" }
    }
    const config = fileOf({ mcpServers: { one: entry } })
    const [dead, unlocked] = await Promise.all([
      run(["list", "--config", config], { env: { ODD: "hunter-variable" } }),
      run(["call", "unlock", "phrase=hunter-argument", "--trace", ...on("modern")])
    ])
    expect(dead.stderr).toMatch(/\[hidden\] production \/home\/me\/notes .* --api-key \[hidden\] \[hidden\] --verbose/)
    expect(unlocked.stderr).toContain('"phrase":"[hidden]"')
    expect(dead.stderr + unlocked.stderr).not.toContain("hunter")
  })

  it("leaves the shell's ordinary variables in an error, and hides its secrets", async () => {
    const plain = { SERVICE: "server", REGION: "us-east-1", VENV: "/data/projects/weather-2027/.venv" }
    const secret = { MY_TOKEN: "hunter-named", ODD: "hunter2Xq8Lr0Tz5Vb7Nc", DB: "pg://me:hunter-url@db/x" }
    const env = { ...plain, ...secret }
    const script = `console.error(${Object.keys(env).map((name) => `process.env.${name}`)})`
    const { stderr } = await run(["list", "--", process.execPath, "-e", script], { env })
    expect(stderr).toContain(`${Object.values(plain).join(" ")} [hidden] [hidden] [hidden]`)
  })

  it("hides a header and a URL's query that a server repeats", async () => {
    const server = createServer(({ headers, url }, response) => {
      const error = { code: -32600, message: `Refused ${headers["x-shop"]} at ${url}` }
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id: 1, error }))
    })
    onTestFinished(() => server.close().closeAllConnections())
    await once(server.listen(0, "127.0.0.1"), "listening")
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp?k=hunter-query`
    const flags = ["--url", url, "--header", "X-Shop: hunter-header", "--protocol", "2025-11-25", "--trace"]
    const { stderr } = await run(["list", ...flags])
    expect(stderr).toContain("Refused [hidden] at /mcp?k=[hidden]")
    expect(stderr).not.toContain("hunter")
  })

  it("hides a field that is named like a secret, also in JSON within text", async () => {
    const args = JSON.stringify({ text: JSON.stringify({ access_token: 'al"pha', kept: 1 }), password: 'be"ta' })
    const { stderr } = await run(["call", "echo", args, "--trace", ...on("demo")])
    const sent = stderr.split("\n").find((line) => line.includes("tools/call"))!
    const { text, password } = JSON.parse(sent.slice(sent.indexOf("{"))).params.arguments
    expect([JSON.parse(text), password]).toEqual([{ access_token: "[hidden]", kept: 1 }, "[hidden]"])
  })
})

describe("--config", () => {
  it("starts the server that is named, with its environment and no other", async () => {
    const entry = { command: process.execPath, args: [scripts.modern], env: { GIVEN: "${env:OUTER}" } }
    const config = fileOf({ servers: { other: { command: 5 }, modern: entry } })
    const env = (name: string) =>
      run(["call", "env", `name=${name}`, "--config", config, "--server", "modern"], { env: { OUTER: "x" } })
    expect([(await env("GIVEN")).stdout, (await env("OUTER")).stdout]).toEqual(["x\n", "undefined\n"])
  })
})

describe("check", () => {
  it("passes the demo", async () => {
    const { code, stdout } = await run(["check", "--read-only", "--runs", "5", "--json", ...on("demo")])
    expect({ code, ok: JSON.parse(stdout).ok }).toEqual({ code: 0, ok: true })
  })

  it("exits 1 on a broken server, and names the law", async () => {
    const { code, stdout } = await run(["check", "--runs", "3", "--timeout", "0.5", ...on("broken")])
    expect(code).toBe(1)
    expect(stdout).toMatch(/^FAIL {2}an unknown method is refused/m)
  })
})
