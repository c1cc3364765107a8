/**
 * Starts the notes server on a temporary folder and takes one note through its life. You confirm the deletion.
 */
import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Console, Effect, FileSystem, Layer, Path, Stream, Terminal } from "effect"
import { Client, Process, type Wire } from "mcp-effect"
import { AppendToNote, CreateNote, DeleteNote, NoteId, NoteText, SearchNotes } from "./definitions.ts"

const program = Effect.gen(function* () {
  const client = yield* Client
  const id = NoteId.make("shopping")

  const note = yield* client.call(CreateNote, { id, text: "Oat milk" })
  yield* Console.log(`Created ${note.id}`)

  // A declared failure arrives as the same class that the server failed with.
  yield* client
    .call(CreateNote, { id, text: "Something else" })
    .pipe(Effect.catchTag("NoteExists", (error) => Console.log(`Refused: ${error.message}`)))

  // The Stream holds every change from here on, so none is missed before we read it.
  const changes = yield* client.subscribe({ resources: [NoteText.uri({ id })] })
  yield* client.call(AppendToNote, { id, text: "Rye bread" })
  yield* Stream.runHead(changes)
  yield* Console.log(`Changed to ${JSON.stringify(yield* client.read(NoteText, { id }))}`)

  const { ids } = yield* client.call(SearchNotes, { query: "bread" })
  yield* Console.log(`Found in ${ids.join(", ")}`)

  // The server asks during this call, and `elicit` below answers.
  const { deleted } = yield* client.call(DeleteNote, { id })
  yield* Console.log(deleted ? "Deleted" : "Kept")
})

/** This server has only one form. A general host would draw whatever `requestedSchema` describes. */
const elicit = Effect.fnUntraced(
  function* ({ message }: Wire.FormRequest) {
    const terminal = yield* Terminal.Terminal
    yield* terminal.display(`${message} [y/N] `)
    const line = yield* terminal.readLine
    return { action: "accept", content: { confirmed: /^y(es)?$/i.test(line.trim()) } } as const
  },
  Effect.orElseSucceed(() => ({ action: "cancel" }) as const)
)

const NotesProcess = Layer.unwrap(
  Effect.gen(function* () {
    const fs = yield* FileSystem.FileSystem
    const path = yield* Path.Path
    return Process.layer({
      command: process.execPath,
      args: ["--import", "tsx", yield* path.fromFileUrl(new URL("server.ts", import.meta.url))],
      env: { NOTES_DIR: yield* fs.makeTempDirectoryScoped() }
    })
  })
)

const Connected = Client.layer({ elicit }).pipe(Layer.provide(NotesProcess), Layer.provide(NodeServices.layer))

program.pipe(Effect.scoped, Effect.provide(Connected), NodeRuntime.runMain)
