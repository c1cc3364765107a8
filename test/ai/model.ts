// A provider that follows a script, under the real LanguageModel.
import { Effect, Layer, Stream } from "effect"
import { LanguageModel, type Response } from "effect/ai"

export type Turn = string | ReadonlyArray<{ readonly name: string; readonly params: unknown }>

/** Each turn is some text or some tool calls. `seen` gets what the provider was sent. */
export const scripted = (...turns: ReadonlyArray<Turn>) => {
  const seen: Array<LanguageModel.ProviderOptions> = []
  const next = (options: LanguageModel.ProviderOptions): Array<Response.PartEncoded> => {
    const turn = turns[seen.push(options) - 1]!
    if (typeof turn === "string") return [{ type: "text", text: turn }]
    return turn.map((call, index) => ({ type: "tool-call", id: `call-${seen.length}-${index}`, ...call }) as never)
  }
  const model = LanguageModel.make({
    generateText: (options) => Effect.sync(() => next(options)),
    streamText: (options) =>
      Stream.suspend(() => Stream.fromIterable(next(options) as Array<Response.StreamPartEncoded>))
  })
  return { seen, layer: Layer.effect(LanguageModel.LanguageModel, model) }
}
