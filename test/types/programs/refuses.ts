// Each line that ends in "error:" must draw one that mentions the words after it, and no other line may draw any.
import { Effect, Layer, Schema, Sink, Stream } from "effect"
import { Client, Input, Process, Prompt, ProtocolError, Resource, Server, Stdio, Tool } from "mcp-effect"
import { Verifier } from "mcp-effect/http"
import { client, GetWeather, UnknownCity, User } from "./shared.ts"

const refusal = ProtocolError.of("InternalError", "")
const upstream = client.call(GetWeather, { city: "Oslo" })
const roots = Effect.asVoid(Input.roots("roots"))
const Plain = Tool.make("plain")

// A body cannot fail with anything but its declared failure or ToolError.
GetWeather.toLayer(() => Effect.fail(refusal)) // error: ProtocolError
GetWeather.toLayer(() => upstream) // error: ProtocolError
GetWeather.toLayer(() => Effect.fail(new Error("oops"))) // error: UnknownCity

// Input and success are checked on both sides.
GetWeather.toLayer(() => Effect.succeed({ degrees: 1 })) // error: day
GetWeather.toLayer(({ town }) => Effect.die(town)) // error: town
client.call(GetWeather, { city: 5 }) // error: not assignable to type 'string'
client.call(GetWeather, { city: "Oslo", unit: "C" }) // error: unit
client.call(GetWeather) // error: Expected 2-3 arguments
Effect.catchTag(upstream, "UnknownTown", () => Effect.void) // error: UnknownTown
const Hint = Prompt.make("hint", { input: { city: Schema.String } })
client.complete(Hint, { name: "town", value: "" }) // error: town

// Only `ask` can ask.
Plain.toLayer(() => roots) // error: Input can only be used in ask
Plain.toLayer({ ask: () => roots, run: () => roots }) // error: Input can only be used in ask

// A missing service, or the other role's transport, keeps the program from running.
const server = Server.layer({ name: "s", version: "1", features: Plain.toLayer(() => Effect.asVoid(User)) })
Effect.runFork(Layer.launch(Layer.provide(server, Stdio.layer))) // error: User
Effect.runFork(Layer.launch(Layer.provide(Client.layer(), Stdio.layer))) // error: ClientTransport
const empty = Server.layer({ name: "s", version: "1" })
Effect.runFork(Layer.launch(Layer.provide(empty, Process.layer("x")))) // error: ServerTransport

// So does an error that is neither declared nor mapped.
const lost = Plain.toLayer(() => Effect.fail(new UnknownCity({ city: "" })))
const unmapped = Layer.provide(Server.layer({ name: "s", version: "1", features: lost }), Stdio.layer)
Effect.runFork(Layer.launch(unmapped)) // error: Undeclared<UnknownCity>

// Rich results, elements, folds and listed items are checked.
GetWeather.toLayer(() => Effect.succeed(Tool.result({ degrees: 1 }, {}))) // error: day
Tool.stream("s", { element: Schema.Int }).toLayer(() => Stream.make("1")) // error: number
Tool.stream("s", { element: Schema.Int, success: Schema.String, fold: Sink.count }) // error: string
const Note = Resource.template("note://{id}", { name: "note", params: { id: Schema.Int } })
const items = [{ params: { id: "1" }, name: "" }]
Note.toLayer(() => Resource.notFound, { list: () => Effect.succeed({ items }) }) // error: number

// Nothing would notice if a Verifier that was made by hand were merged beside a server.
declare const verify: Verifier["Service"]["verify"]
export const byHand = Layer.succeed(Verifier, { verify }) // error: made by Verifier.fromEffect
