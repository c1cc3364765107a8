// A program with 200 tools, each defined, served and called.
export const twoHundred = (line) => Array.from({ length: 200 }, (_, n) => line(n)).join("\n")

const tool = (n) => `
  const T${n} = Tool.make("t${n}", {
    input: { a${n}: Schema.String, b: Schema.Int, c: Schema.optional(Schema.Boolean) },
    success: Schema.Struct({ r${n}: Schema.String })
  })
  const L${n} = T${n}.toLayer(({ a${n} }) => Effect.succeed({ r${n}: a${n} }))
  client.call(T${n}, { a${n}: "", b: 1 })`

export const manyTools = `
  import { Effect, Layer, Schema } from "effect"
  import { type Client, Server, Tool } from "mcp-effect"
  declare const client: Client["Service"]
  ${twoHundred(tool)}
  Server.layer({ name: "s", version: "1", features: Layer.mergeAll(${twoHundred((n) => `L${n},`)}) })`
