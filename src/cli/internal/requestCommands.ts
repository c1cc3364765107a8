/**
 * `call`, `read` and `prompt`: connect, make one request, and print what comes back.
 */
import type { Environment } from "effect/cli/Prompt"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Semaphore from "effect/Semaphore"
import type { Options, Service } from "../../client/Client.ts"
import type { CallOptions } from "../../client/internal/requests.ts"
import type { RequestError } from "../../protocol/Errors.ts"
import type * as Wire from "../../protocol/Wire.ts"
import { hiding } from "../../internal/secrets.ts"
import { withoutSecrets } from "../../schema/internal/secretValues.ts"
import * as Json from "../../schema/Json.ts"
import * as Blocks from "./blocks.ts"
import { Unsuccessful, usage, type UsageError } from "./cliErrors.ts"
import { connected as connect, type Flags as ConnectionFlags } from "./connected.ts"
import * as GivenAnswers from "./givenAnswers.ts"
import * as Output from "./output.ts"
import * as Target from "./target.ts"
import * as Values from "./values.ts"

interface Flags extends ConnectionFlags {
  readonly json: boolean
  readonly save: string | undefined
  readonly answers: ReadonlyArray<string>
}

interface Named extends Flags {
  readonly name: string
  readonly values: ReadonlyArray<string>
}

type Failure = RequestError | Unsuccessful | UsageError
type Run<Input> = (input: Input) => Effect.Effect<void, Failure, Environment>

/** Questions are asked one at a time, and only where a person can answer. */
const questions = (): Options<Environment> => {
  if (!process.stdin.isTTY) return {}
  const load = Effect.promise(() => import("./questions.ts"))
  const turn = Semaphore.makeUnsafe(1)
  return {
    elicit: (request) => turn.withPermit(Effect.flatMap(load, ({ form }) => form(request))),
    visit: (request) => turn.withPermit(Effect.flatMap(load, ({ visit }) => visit(request)))
  }
}

const following: CallOptions = {
  maxTimeout: Infinity,
  onProgress: ({ message = "", progress, total }) =>
    Effect.sync(() => Output.status(`[${total ? `${Math.round((100 * progress) / total)}%` : progress}] ${message}`))
}

const connected = <Input extends Flags>(
  use: (client: Service, input: Input, target: Target.Target) => Effect.Effect<void, Failure>
): Run<Input> =>
  Effect.fnUntraced(function* (input) {
    const target = yield* Target.one(input.target)
    const answers = yield* GivenAnswers.make(input.answers)
    yield* Blocks.prepare(input.save)
    yield* connect(target, input, { ...questions(), ...answers.handlers }, (client) =>
      Effect.raceFirst(use(client, input, target), answers.failure)
    )
    yield* answers.noteUnused
  })

/** Prints the result, or its blocks, each after its label. */
const show = Effect.fnUntraced(function* (
  { json, save }: Flags,
  result: object,
  blocks: ReadonlyArray<readonly [label: string, block: Wire.Content]>,
  print: typeof Output.print = Output.print
) {
  Output.status()
  if (json) yield* Output.printJson(result)
  for (const [label, block] of blocks) {
    const text = yield* Blocks.show(block, save)
    if (!json) yield* print(label + text)
  }
})

const textsIn = (value: unknown): ReadonlyArray<string> =>
  typeof value === "object" ? Object.values(value ?? {}).flatMap(textsIn) : [String(value)]

export const call: Run<Named> = connected(
  Effect.fnUntraced(function* (client, input, { allows }) {
    if (!allows(input.name)) return yield* usage(`The configuration excludes the tool ${JSON.stringify(input.name)}`)
    const tool = (yield* client.list("tools")).find(({ name }) => name === input.name)
    const args = yield* Values.read(input.values, tool?.inputSchema ?? {})
    if (tool) withoutSecrets(tool.inputSchema, args, (secret) => Output.conceal(hiding(textsIn(secret))))
    const result = yield* Effect.tapError(client.callTool(input.name, args, following), ({ notRun }) =>
      Effect.sync(() => Output.remark(notRun ? "The tool did not run." : "The tool may or may not have run."))
    )
    const { content, isError, structuredContent } = result
    const isOnlyStructured = structuredContent !== undefined && !content.some(({ type }) => type === "text")
    const blocks: ReadonlyArray<Wire.Content> = isOnlyStructured
      ? [{ type: "text", text: Json.stringify(structuredContent, 2) }, ...content]
      : content
    const print = isError ? (text: string) => Effect.sync(() => Output.note(text)) : Output.print
    yield* show(
      input,
      result,
      blocks.map((block) => ["", block]),
      print
    )
    if (!isError) return
    if (blocks.length === 0) Output.complain(`${input.name} failed, and gave no reason`)
    return yield* new Unsuccessful()
  })
)

export const read: Run<Flags & { readonly uri: string }> = connected((client, input) =>
  Effect.flatMap(client.readResource(input.uri, following), (result) =>
    show(
      input,
      result,
      result.contents.map((resource) => ["", { type: "resource", resource }])
    )
  )
)

export const prompt: Run<Named> = connected(
  Effect.fnUntraced(function* (client, input) {
    const listed = (yield* client.list("prompts")).find(({ name }) => name === input.name)?.arguments ?? []
    const text = { type: "string" }
    const properties = Object.fromEntries(listed.map(({ name }) => [name, text]))
    const given = yield* Values.read(input.values, { properties, additionalProperties: listed.length === 0 && text })
    const args = Record.map(given, (value) => (typeof value === "string" ? value : Json.stringify(value)))
    const result = yield* client.getPrompt(input.name, args, following)
    yield* show(
      input,
      result,
      result.messages.map(({ content, role }) => [`${role}: `, content])
    )
  })
)
