/**
 * The subcommands, their flags and their help. Each loads its code only when it runs, so that the others start fast.
 */
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { NameClash } from "../../gateway/Gateway.ts"
import type { RequestError } from "../../protocol/Errors.ts"
import * as Revision from "../../protocol/Revision.ts"
import type { Unsuccessful, UsageError } from "./cliErrors.ts"

const optional = <A>(flag: Flag.Flag<A>, value: string, description: string): Flag.Flag<A | undefined> =>
  flag.pipe(Flag.withMetavar(value), Flag.withDescription(description), Flag.optional, Flag.map(Option.getOrUndefined))

const text = (name: string, value: string, description: string): Flag.Flag<string | undefined> =>
  optional(Flag.String(name), value, description)

const texts = (name: string, value: string, description: string): Flag.Flag<ReadonlyArray<string>> =>
  Flag.String(name).pipe(Flag.withMetavar(value), Flag.withDescription(`${description} Repeatable.`), Flag.atLeast(0))

const toggle = (name: string, description: string): Flag.Flag<boolean> =>
  Flag.Boolean(name).pipe(Flag.withDescription(description), Flag.withoutNegation, Flag.withDefault(false))

const positive = (flag: Flag.Flag<number>): Flag.Flag<number> =>
  Flag.filter(
    flag,
    (value) => value > 0,
    () => "a number above 0"
  )

const seconds = (description: string): Flag.Flag<number | undefined> =>
  optional(
    Flag.map(positive(Flag.Finite("timeout")), (value) => value * 1000),
    "SECONDS",
    description
  )

const word = (name: string, description: string): Argument.Argument<string> =>
  Argument.String(name).pipe(Argument.withDescription(description))

const values = word("key=value", "An argument, a JSON object of arguments, or - to read that from stdin.").pipe(
  Argument.variadic()
)

const versions = Revision.all.map(({ version }) => version)

const target = {
  url: text("url", "URL", "The server's http, https, ws or wss address."),
  header: texts("header", "'NAME: VALUE'", "A header to send to the URL."),
  tokenEnv: text("token-env", "NAME", "The environment variable that holds a bearer token."),
  oauth: toggle("oauth", "Sign in with a browser if the server asks, and remember the sign-in."),
  signIn: {
    clientId: text("client-id", "ID", "Sign in as this registered client. It needs --issuer."),
    issuer: text("issuer", "URL", "The authorization server at which --client-id is registered."),
    clientSecretEnv: text("client-secret-env", "NAME", "The environment variable that holds the client's secret."),
    scopes: texts("scope", "SCOPE", "Ask for this scope when signing in."),
    redirectUri: text("redirect-uri", "URL", "The loopback address that is registered for the client."),
    omitResource: toggle("omit-resource", "Send no resource parameter, for an issuer that refuses it."),
    trust: texts("trust", "ORIGIN", "Let a sign-in use this origin, although it is private or plain HTTP.")
  },
  config: text("config", "FILE", "A host's configuration, such as mcp.json or config.toml."),
  server: text("server", "NAME", "Which server of the configuration."),
  protocol: optional(Flag.Literals("protocol", versions), "REVISION", "Speak only this revision to the server."),
  trace: toggle("trace", "Print each frame, and the server's stderr.")
}

const json = toggle("json", "Print JSON, for scripts.")
const asking = { target, json, timeout: seconds("How long to wait for an answer or for progress. The default is 60.") }
const save = text("save", "DIRECTORY", "Save images, sounds and resources there.")

const answers = texts("answer", "KEY=VALUE", "Answer a question: a field, a JSON object, accept, decline or cancel.")
const requesting = { ...asking, save, answers }

const lazily =
  <Module, Input, E, R>(
    load: () => Promise<Module>,
    pick: (module: Module) => (input: Input) => Effect.Effect<void, E, R>
  ) =>
  (input: Input): Effect.Effect<void, E, R> =>
    Effect.flatMap(Effect.promise(load), (module) => pick(module)(input))

const requests = () => import("./requestCommands.ts")

const targets = "Name the server with -- COMMAND..., with --url URL, or with --config FILE --server NAME."

const described =
  (summary: string, ...examples: ReadonlyArray<string>) =>
  <Name extends string, Input, Shared, E, R>(command: Command.Command<Name, Input, Shared, E, R>) =>
    command.pipe(
      Command.withShortDescription(summary),
      Command.withDescription(`${summary}\n  ${targets}`),
      Command.withExamples(examples.map((example) => ({ command: `mcp-effect ${command.name} ${example}` })))
    )

const list = Command.make(
  "list",
  {
    names: word("name", "Show this tool, prompt or resource in full, or with * all that match.").pipe(
      Argument.variadic()
    ),
    ...asking
  },
  lazily(
    () => import("./listCommand.ts"),
    (module) => module.list
  )
).pipe(
  described(
    "Show a server's tools, resources and prompts, or those of all a configuration's servers.",
    "-- node server.js",
    "edit_file --config mcp.json --server files",
    "'*issue*' --config mcp.json"
  )
)

const call = Command.make(
  "call",
  { name: word("tool", "The tool's name."), values, ...requesting },
  lazily(requests, (module) => module.call)
).pipe(
  described(
    "Call a tool. Its schema decides the type of each value.",
    "add a=40 b=2 -- node server.js",
    `add '{"a": 40, "b": 2}' --url http://127.0.0.1:8080/mcp`
  )
)

const read = Command.make(
  "read",
  { uri: word("uri", "The resource's URI."), ...requesting },
  lazily(requests, (module) => module.read)
).pipe(described("Read a resource.", "demo://cities -- mcp-effect-demo"))

const prompt = Command.make(
  "prompt",
  { name: word("name", "The prompt's name."), values, ...requesting },
  lazily(requests, (module) => module.prompt)
).pipe(described("Get a prompt's messages.", "what_to_wear city=Oslo -- mcp-effect-demo"))

const check = Command.make(
  "check",
  {
    target,
    json,
    timeout: seconds("How long to wait for each answer. The default is 5."),
    tools: texts("tool", "NAME", "Call this tool, many times, with generated arguments."),
    readOnly: toggle("read-only", "Call every tool that is marked read-only in that way."),
    exclude: texts("exclude", "NAME", "Do not call this tool under --read-only."),
    runs: optional(positive(Flag.Int("runs")), "COUNT", "How many cases each law tries. The default is 25."),
    seed: text("seed", "SEED", "Try the same cases as the run that printed this seed.")
  },
  lazily(
    () => import("./check.ts"),
    (module) => module.check
  )
).pipe(
  described(
    "Test a server against the protocol's laws and hosts' limits. No tool is called unless it is named.",
    "-- python server.py"
  )
)

const contracts = () => import("./contractCommands.ts")
const listing = { target, timeout: seconds("How long to wait for each answer. The default is 60.") }

const generate = Command.make(
  "generate",
  listing,
  lazily(contracts, (module) => module.generate)
).pipe(
  described(
    "Print a TypeScript module with typed definitions of all that a server offers.",
    "-- node server.js > server.ts"
  )
)

const diff = Command.make(
  "diff",
  { saved: word("saved", "A file with what list --json printed."), ...listing, json },
  lazily(contracts, (module) => module.diff)
).pipe(
  described("Compare a server with a saved list, and fail if a change breaks callers.", "saved.json -- node server.js")
)

const bridge = Command.make(
  "bridge",
  {
    target,
    listen: text("listen", "URL", "Serve at this http or ws address rather than on stdio."),
    listenTokenEnv: text("listen-token-env", "NAME", "The environment variable with the token that callers must send."),
    open: toggle("open", "Let anyone who can reach --listen use the server, also beyond loopback."),
    timeout: seconds("How long a call may take. The default is 3600."),
    openapi: text("openapi", "FILE_OR_URL", "Serve the operations of this OpenAPI 3.0 or 3.1 document as tools."),
    baseUrl: text("base-url", "URL", "Where the API of --openapi is."),
    only: texts("only", "NAMES", "Serve only these tools. Commas part names, and * stands for any text."),
    except: texts("except", "NAMES", "Do not serve these tools."),
    search: toggle("search", "List a tool to search and a tool to call, in place of the others."),
    pin: texts("pin", "NAMES", "With --search, keep these tools in the list."),
    maxResultChars: optional(
      positive(Flag.Int("max-result-chars")),
      "COUNT",
      "Cut longer results, and add a tool that reads the rest in pages."
    )
  },
  lazily(
    () => import("./bridge.ts"),
    (module) => module.bridge
  )
).pipe(
  described(
    "Serve a server on another transport, or all of a configuration's servers as one.",
    "--url https://example.com/mcp --token-env TOKEN",
    "--listen http://127.0.0.1:8080/mcp -- node server.js",
    "--config mcp.json",
    "--openapi pets.yaml --base-url https://example.com/v1 --only 'get*'"
  )
)

const dev = Command.make(
  "dev",
  {
    watch: texts("watch", "PATH", "Also restart for this file, or for any file in this directory."),
    cwd: text("cwd", "DIRECTORY", "Run the command there.")
  },
  lazily(
    () => import("./dev.ts"),
    (module) => module.dev
  )
).pipe(
  Command.withDescription("Serve a command on stdio, and restart it when its files change. The host stays connected."),
  Command.withExamples([{ command: "mcp-effect dev -- node --import tsx server.ts" }])
)

const build = Command.make(
  "build",
  {
    entry: word("entry", "The server's main file."),
    out: Flag.String("out").pipe(Flag.withMetavar("FILE"), Flag.withDescription("The file to write.")),
    external: texts("external", "PACKAGE", "Leave this package out, to be imported when the server runs."),
    quiet: toggle("quiet", "Print only errors.")
  },
  lazily(
    () => import("./build.ts"),
    (module) => module.build
  )
).pipe(
  Command.withDescription("Bundle a server into one file that starts quickly and needs no node_modules."),
  Command.withExamples([{ command: "mcp-effect build server.ts --out dist/server.cjs" }])
)

const demo = Command.make("demo", {}, () =>
  Effect.flatMap(
    Effect.promise(() => import("../../demo/tour.ts")),
    ({ tour }) => Effect.catchTag(tour, ["ToolError", "UnknownCity"], Effect.die)
  )
).pipe(Command.withDescription("Start the demo server and show a typed client's visit to it."))

export const program: Command.Command<
  "mcp-effect",
  {},
  {},
  NameClash | RequestError | Unsuccessful | UsageError,
  Command.Environment
> = Command.make("mcp-effect").pipe(
  Command.withDescription(
    [
      "Call, check and bridge MCP servers.",
      targets,
      "Exit codes: 0 success, 1 isError or a failed check, 2 usage, 3 protocol error, 4 transport error."
    ].join("\n  ")
  ),
  Command.withSubcommands([list, call, read, prompt, check, generate, diff, bridge, dev, build, demo])
)
