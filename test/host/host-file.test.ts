import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { inspect } from "node:util"
import { Effect, Redacted } from "effect"
import { HostFile } from "mcp-effect/host"
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest"

let home: string
beforeEach(() => {
  home = realpathSync(mkdtempSync(join(tmpdir(), "mcp-effect-")))
  for (const [name, value] of Object.entries({ HOME: home, TEAM: "blue", KEY: "hunter22" })) vi.stubEnv(name, value)
})
afterEach(() => {
  vi.unstubAllEnvs()
  rmSync(home, { recursive: true })
})

const save = (name: string, content: string | Uint8Array | object): string => {
  const path = join(home, name)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content))
  return path
}

const outcome = <A>(effect: Effect.Effect<A, HostFile.HostFileError>) =>
  Effect.runPromise(Effect.catch(effect, ({ message }) => Effect.succeed(message)))

const plain = (value: unknown) =>
  JSON.parse(
    JSON.stringify(value, function (key, json) {
      return Redacted.isRedacted(this[key]) ? `<${Redacted.value(this[key])}>` : json
    })
  )

/** The first server's address, with each Redacted value in angle brackets, or else the message. */
const address = async (source: HostFile.Source, options?: HostFile.Options) =>
  plain(await outcome(Effect.flatMap(HostFile.read(source, options), ([entry]) => entry!.address)))

const of = (a: unknown) => address({ mcpServers: { a } })
const names = (source: HostFile.Source, options?: HostFile.Options) =>
  outcome(Effect.map(HostFile.read(source, options), (entries) => entries.map(({ name }) => name)))

describe("every host's spelling of one server", () => {
  const local = { command: "npx", args: ["-y", "notes"], env: { API_KEY: "<hunter22>" } }
  const entry = (API_KEY: string) => ({ command: "npx", args: ["-y", "notes"], env: { API_KEY } })

  it.each<[string, string | object]>([
    ["Claude/claude_desktop_config.json", { mcpServers: { a: entry("hunter22") } }],
    [".claude.json", { numStartups: 3, mcpServers: { a: { type: "stdio", ...entry("${KEY}") } } }],
    [".cursor/mcp.json", { mcpServers: { a: { command: "npx -y notes", env: { API_KEY: "${env:KEY}" } } } }],
    ["User/mcp.json", { inputs: [{ id: "k", default: "hunter22" }], servers: { a: entry("${input:k}") } }],
    ["User/settings.json", { "editor.fontSize": 9, mcp: { servers: { a: entry("${env:KEY}") } } }],
    [".gemini/settings.json", { mcp: { allowed: ["a"] }, mcpServers: { a: entry("$KEY") } }],
    [".codeium/windsurf/mcp_config.json", { mcpServers: { a: entry("${file:~/key.txt}") } }],
    ["zed/settings.json", { context_servers: { a: { source: "custom", ...entry("hunter22") } } }],
    ["zed/old.json", { context_servers: { a: { command: { ...entry("hunter22"), path: "npx" }, settings: {} } } }],
    [
      ".config/opencode/opencode.jsonc",
      { mcp: { a: { type: "local", command: ["npx", "-y", "notes"], environment: { API_KEY: "{env:KEY}" } } } }
    ],
    [
      ".codex/config.toml",
      '\uFEFFmodel = "x"\r\n[mcp_servers.a]\r\ncommand = "npx"\r\nargs = ["-y", "notes"]\r\n[mcp_servers.a.env]\r\nAPI_KEY = "hunter22"'
    ],
    ["snippet.json", { a: entry("%KEY%") }],
    [
      "typed.json",
      '\uFEFF// mine\r\n{"mcpServers": {"//": "note", /* é */ "a": {"command": " npx ", "args": ["-y", "notes",], "cwd": null, "env": {"API_KEY": "${NONE:-${KEY}}"},},},}'
    ]
  ])("%s", async (name, content) => {
    save("key.txt", "hunter22\n")
    expect(await address(save(name, content))).toEqual(local)
  })

  const remote = { url: "https://x.test/blue", headers: { Authorization: "<Bearer hunter22>" } }
  it.each([
    { type: "http", url: "https://x.test/${TEAM}", headers: { Authorization: "Bearer ${env:KEY}" } },
    { httpUrl: " https://x.test/blue ", headers: { Authorization: "Bearer $KEY" } },
    { serverUrl: "https://x.test/blue", headers: { Authorization: "Bearer ${T}" }, env: { T: "${KEY}" } },
    { type: "remote", url: "https://x.test/{env:TEAM}", headers: { Authorization: "Bearer {env:KEY}" } },
    { url: "https://x.test/blue", bearer_token_env_var: "KEY", env_http_headers: { "X-None": "NONE" } },
    {
      type: "sse",
      command: "left over",
      url: "https://x.test/blue",
      http_headers: { Authorization: "Bearer hunter22" }
    }
  ])("%j", async (json) => expect(await of(json)).toEqual(remote))
})

describe("variables", () => {
  it("come from the entry's own env, its envFile and its neighbours too", async () => {
    const env = { AUTH: "Bearer ${SAVED}", URL: "${BASE}/v1", BASE: "http://x", TEAM: "${TEAM}+red", N: 1 }
    const json = {
      command: "x",
      args: ["H:${AUTH}", "${TEAM}", "${env:TEAM}", 80],
      env,
      envFile: save(".env", "SAVED=s")
    }
    expect(await of({ ...json, env_vars: ["KEY"] })).toMatchObject({
      args: ["H:Bearer s", "blue+red", "blue", "80"],
      env: { URL: "<http://x/v1>", SAVED: "s", N: "1", KEY: "<hunter22>" }
    })
  })

  it("leave alone what only looks like one, and what was filled in", async () => {
    vi.stubEnv("ODD", "${KEY}")
    const args = ["pa$KEY", "$UNSET", "echo ${1} ${X%.*} $TEAM", "a%20b%2F", "100%TEAM", "a~/b", "~x", '{"env":1}']
    expect(await of({ command: "x", args: [...args, "${ODD}"] })).toMatchObject({ args: [...args, "${KEY}"] })
  })

  it("stand for the home folder and the project", async () => {
    const args = ["~/s.js", "--dir=~", "$HOME/n", "${workspaceFolder}${/}a", "${workspaceFolderBasename}"]
    const content = { servers: { a: { command: "~/bin/x", args } } }
    expect(await address(save("app/.vscode/mcp.json", content))).toMatchObject({
      command: `${home}/bin/x`,
      args: [`${home}/s.js`, `--dir=${home}`, `${home}/n`, `${home}/app/a`, "app"],
      cwd: `${home}/app`
    })
    save(".cursor/mcp.json", content)
    expect((await address("~/.cursor/mcp.json", { cwd: "/some/where" })).args.at(-1)).toBe("where")
  })

  it("take one of VS Code's inputs from the environment, as a secret", async () => {
    const json = { command: "x", env: { K: "${input:api-key}" } }
    expect(await of(json)).toContain("${input:api-key} has no value. Set the environment variable MCP_INPUT_API_KEY.")
    vi.stubEnv("MCP_INPUT_API_KEY", "abc")
    expect((await of(json)).env).toEqual({ K: "<abc>" })
  })
})

it("a command with a space in its path stays whole", async () => {
  const path = save("My Tools/x", "")
  expect(await of({ command: path })).toMatchObject({ command: path, args: [] })
  expect(await of({ command: `"${path}" ~/a`, args: ["b"] })).toMatchObject({ command: path, args: [`${home}/a`, "b"] })
})

it("Claude Code's servers are those of the user and of the project that holds the folder", async () => {
  const project = { mcpServers: { a: { command: "own" }, b: { command: "b" } }, disabledMcpServers: ["c"] }
  const file = {
    mcpServers: { a: { command: "shared" }, c: { command: "c" } },
    projects: { "/w/app": project, "/w/other": { mcpServers: { d: { command: "d" } } } }
  }
  expect(await names(file, { cwd: "/w/app/src" })).toEqual(["a", "b"])
  expect(await address(file, { cwd: "/w/app/src" })).toMatchObject({ command: "own", cwd: "/w/app" })
  expect(await names(file, { cwd: "/w/app2" })).toEqual(["a", "c"])
  expect(await names(file, { cwd: "/w/app", servers: ["d"] })).toContain("running from: /w/other")
})

describe("what a file turns off", () => {
  const x = { command: "x" }
  it.each([
    { mcpServers: { a: x, b: { ...x, disabled: true } } },
    { mcp: { a: x, b: { ...x, enabled: false } } },
    { servers: { a: x, b: { ...x, enabled: "false" } } },
    { mcpServers: { a: x, b: x }, mcp: { excluded: ["b"] } },
    { mcpServers: { a: x, b: x }, mcp: { allowed: ["a"] } }
  ])("a server, unless it is named: %j", async (file) => {
    expect([await names(file), await names(file, { servers: ["b"] })]).toEqual([["a"], ["b"]])
  })

  it.each([
    [{ excludeTools: ["drop"] }, {}],
    [{ disabledTools: ["drop"] }, {}],
    [{ includeTools: ["read(path)", "drop"], excludeTools: ["dr*"] }, {}],
    [{ includeTools: ["read"] }, {}],
    [{ enabled_tools: ["read"] }, {}],
    [{ disabled_tools: ["drop"] }, {}],
    [{ tools: ["read"] }, {}],
    [{}, { tools: { "a_*": false, a_read: true } }],
    [{}, { permission: { a_drop: "deny" } }],
    [{}, { tools: { exclude: ["a__drop"] } }]
  ])("a tool: %j %j", async (own, beside) => {
    const [entry] = await Effect.runPromise(HostFile.read({ mcpServers: { a: { ...x, ...own } }, ...beside }))
    expect(["read", "drop"].filter(entry!.allows)).toEqual(["read"])
  })
})

it("a secret is in no message, and in no address that is printed", async () => {
  const message = await of({ command: "x", args: "--key hunter22" })
  expect(message).toContain("args: Expected array")
  const env = { DB: "postgres://me:hunter22@db", GITHUB_PAT: "${KEY}" }
  const [entry] = await Effect.runPromise(HostFile.read({ a: { command: "x", env } }))
  expect(message + inspect(await Effect.runPromise(entry!.address), { depth: 5 })).not.toContain("hunter22")
})

it.each<[string | Uint8Array | object, string]>([
  ['{"servers": {', "is not valid JSON"],
  [" \n", "is empty"],
  ["```json\n{}\n```", "Markdown"],
  [{ servers: { a: { command: "x", exclude_tools: ["drop"] } } }, '"exclude_tools" must be spelled "excludeTools"'],
  [{ servers: { a: { command: "x", url: "http://x" } } }, "it has both"],
  ['{"servers": {"a": {"command": "C:\\Users\\x"}}}', "write each backslash twice"],
  ["{“servers”: {}}", "curly quotes"],
  ['"servers": {}', "needs { and }"],
  ["[mcp_servers.a]\ncommand = npx", "is not valid TOML: Invalid value at line 2"],
  [Buffer.from("\uFEFF{}", "utf16le"), "utf-8"],
  [{ tools: {} }, 'lists nothing under "mcpServers" or "servers"'],
  [{ servers: { a: { command: "x", disabled: true } } }, "no server that is not disabled. It has: a"],
  [{ servers: { a: {} } }, 'server "a": it needs a "command" or a "url"'],
  [{ servers: { a: { url: "localhost:80/mcp" } } }, "must start with http://"],
  [{ servers: { a: { command: "x", excludeTools: "drop" } } }, "excludeTools"],
  [{ servers: { a: { command: "x", enabled: "no" } } }, "enabled"],
  [{ servers: { a: { command: "x", args: ["${NONE}"] } } }, "${NONE} has no value"],
  [{ servers: { a: { command: "${config:python.path}" } } }, "only in its own editor"],
  [{ servers: { a: { command: "x | y" } } }, "Cannot split"],
  [{ context_servers: { a: { source: "extension", settings: {} } } }, "editor's extension"]
])("is refused with its cause: %#", async (content, message) => {
  expect(await address(save("mcp.json", content))).toContain(message)
})
