import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Content, Input, Prompt, Resource, Tool, type Wire } from "mcp-effect"
import { forEachPair } from "../support/pairs.ts"

const confirm = Input.elicit("confirm", { message: "Sure?", schema: { sure: Schema.Boolean } })
const accept = (content: Wire.JsonObject) => () => Effect.succeed({ action: "accept", content } as const)
const hello = { messages: [{ role: "user", content: Content.text("Hi") }], maxTokens: 10 } as const
const sample = () => Effect.succeed({ role: "assistant", model: "m", content: Content.text("Hello") } as const)
const Ask = Tool.make("ask", { success: Schema.Unknown })
const asking = <A>(question: Effect.Effect<A, never, Input>) =>
  Ask.toLayer({ ask: () => question, run: (_, answer) => Effect.succeed(answer) })

forEachPair(({ connect, revision }) => {
  it.live("asks the model and for the roots", () =>
    Effect.gen(function* () {
      const both = Effect.all([Input.sample("greeting", hello), Input.roots("roots")], { concurrency: "unbounded" })
      const client = yield* connect(asking(both), { sample, roots: Effect.succeed([{ uri: "file:///w" }]) })
      expect(yield* client.call(Ask)).toMatchObject([{ content: { text: "Hello" } }, [{ uri: "file:///w" }]])
    })
  )

  it.live("refuses, without running, a question that the client has not declared or the revision lacks", () =>
    Effect.gen(function* () {
      const outcome = (question: Effect.Effect<unknown, never, Input>, options: Parameters<typeof connect>[1]) =>
        Effect.flatMap(connect(asking(question), options), (client) =>
          Effect.match(client.call(Ask), {
            onSuccess: () => "answered",
            onFailure: (error) => "reason" in error && error.reason._tag
          })
        )
      const unless = (feature: (typeof revision.lacksQuestions)[number]) =>
        revision.lacksQuestions.includes(feature) ? "MissingCapability" : "answered"
      const visit = Input.visit("pay", { message: "Pay", url: "https://pay.example/1" })
      const withTools = Input.sample("s", { ...hello, tools: [{ name: "t", inputSchema: { type: "object" } }] })
      expect(yield* outcome(confirm, { sample })).toBe("MissingCapability")
      expect(yield* outcome(confirm, { elicit: accept({ sure: true }) })).toBe(unless("form"))
      expect(yield* outcome(visit, { elicit: accept({}) })).toBe("MissingCapability")
      expect(yield* outcome(visit, { visit: accept({}) })).toBe(unless("url"))
      expect(yield* outcome(withTools, { sample })).toBe("MissingCapability")
      expect(yield* outcome(withTools, { sample, samplesWithTools: true })).toBe(unless("samplingTools"))
    })
  )
})

forEachPair(
  ({ connect }) => {
    it.live("replays ask over several rounds, and runs the body once under one key", () =>
      Effect.gen(function* () {
        const [keys, shown] = [[] as Array<string>, [] as Array<string>]
        let runs = 0
        const form = (key: string) => Input.elicit(key, { message: key, schema: { at: Schema.Date } })
        const features = Ask.toLayer({
          ask: (_, { key }) => {
            keys.push(key)
            // Neither `retry` nor `ignore` may see that the first attempts were stopped.
            return Effect.andThen(
              Effect.ignoreCause(Effect.retry(form("first"), { times: 3 })),
              Effect.all([form("a"), form("b")], { concurrency: 2 })
            )
          },
          run: (_, [a], { key }) =>
            Effect.succeed([++runs, key, a.action === "accept" && a.content.at.getUTCFullYear()])
        })
        const client = yield* connect(features, {
          elicit: ({ message }) => (shown.push(message), accept({ at: "2027-01-02T00:00:00Z" })())
        })
        const result = yield* client.call(Ask)
        expect(result).toEqual([1, keys[0], 2027])
        expect(keys).toEqual([keys[0], keys[0], keys[0]])
        expect(shown.sort()).toEqual(["a", "b", "first"])
      })
    )

    it.live("gives decline and cancel to the handler as values", () =>
      Effect.gen(function* () {
        for (const action of ["decline", "cancel"] as const) {
          const client = yield* connect(asking(confirm), { elicit: () => Effect.succeed({ action }) })
          expect(yield* client.call(Ask)).toEqual({ action })
        }
      })
    )

    it.live("refuses an answer that breaks the form, and fills in its defaults", () =>
      Effect.gen(function* () {
        const wrong = yield* Effect.flip(
          (yield* connect(asking(confirm), { elicit: accept({ sure: "yes" }) })).call(Ask)
        )
        expect(wrong).toMatchObject({
          _tag: "ProtocolError",
          message: expect.stringContaining('sure: Expected boolean, got "yes"')
        })
        const size = Input.elicit("size", {
          message: "",
          schema: { size: Schema.Int.annotate({ default: 3 }), name: Schema.optional(Schema.String) }
        })
        expect(yield* (yield* connect(asking(size), { elicit: accept({}) })).call(Ask)).toEqual({
          action: "accept",
          content: { size: 3 }
        })
      })
    )

    it.live("asks again when the question has changed since it was answered", () =>
      Effect.gen(function* () {
        let files = 3
        const shown: Array<string> = []
        const question = Effect.suspend(() => Input.elicit("confirm", { message: `Delete ${files}?`, schema: {} }))
        const client = yield* connect(asking(question), {
          elicit: ({ message }) => ((files = 300), shown.push(message), accept({})())
        })
        yield* client.call(Ask)
        expect(shown).toEqual(["Delete 3?", "Delete 300?"])
      })
    )

    it.live("stops a handler that never runs out of questions", () =>
      Effect.gen(function* () {
        let count = 0
        const client = yield* connect(
          asking(Effect.suspend(() => Input.elicit("q", { message: `${count++}`, schema: {} }))),
          { elicit: accept({}), maxRounds: 3 }
        )
        expect(yield* Effect.flip(client.call(Ask))).toMatchObject({
          _tag: "ProtocolError",
          message: expect.stringContaining("rounds")
        })
      })
    )

    it.live("asks from prompts and resources too", () =>
      Effect.gen(function* () {
        const [Hint, Secret] = [
          Prompt.make("hint"),
          Resource.make("a://secret", { name: "secret", success: Schema.String })
        ]
        const handler = {
          ask: () => confirm,
          run: (_: {}, answer: { action: string }) => Effect.succeed(answer.action)
        }
        const client = yield* connect(Layer.merge(Hint.toLayer(handler), Secret.toLayer(handler)), {
          elicit: accept({ sure: true })
        })
        expect(yield* client.prompt(Hint)).toMatchObject([{ content: { text: "accept" } }])
        expect(yield* client.read(Secret)).toBe("accept")
      })
    )
  },
  (revision) => !revision.lacksQuestions.includes("form")
)
