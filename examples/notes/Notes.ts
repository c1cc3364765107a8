/**
 * The notes themselves, one Markdown file each. This service knows nothing of MCP.
 * What a caller can act on is a typed failure. A broken disk is a defect: it is logged, and the client learns no paths.
 */
import { Context, Effect, FileSystem, Layer, Path, type PlatformError, Schema, Semaphore } from "effect"
import { Note, NoteExists, NoteId, NoteNotFound } from "./definitions.ts"

export class Notes extends Context.Service<
  Notes,
  {
    readonly ids: Effect.Effect<ReadonlyArray<NoteId>>
    readonly search: (query: string) => Effect.Effect<ReadonlyArray<NoteId>>
    readonly read: (id: NoteId) => Effect.Effect<Note, NoteNotFound>
    readonly create: (id: NoteId, text: string) => Effect.Effect<Note, NoteExists>
    readonly append: (id: NoteId, text: string) => Effect.Effect<Note, NoteNotFound>
    readonly remove: (id: NoteId) => Effect.Effect<void, NoteNotFound>
  }
>()("notes/Notes") {
  /** Keeps the notes in this folder, which is made if need be. */
  static layer(folder: string): Layer.Layer<Notes, PlatformError.PlatformError, FileSystem.FileSystem | Path.Path> {
    return Layer.effect(Notes, inFolder(folder))
  }
}

/** Gives one kind of file error a typed failure, and makes every other a defect. */
const expecting =
  <E>(reason: PlatformError.SystemErrorTag, failure: E) =>
  <A>(work: Effect.Effect<A, PlatformError.PlatformError>): Effect.Effect<A, E> =>
    Effect.catch(work, (error) => (error.reason._tag === reason ? Effect.fail(failure) : Effect.die(error)))

const inFolder = Effect.fn("Notes.inFolder")(function* (folder: string) {
  const fs = yield* FileSystem.FileSystem
  const path = yield* Path.Path
  yield* fs.makeDirectory(folder, { recursive: true })

  // Calls run concurrently and can be cancelled. Changes take turns, and one that has begun is finished.
  const turns = yield* Semaphore.make(1)
  const inTurn = <A, E>(change: Effect.Effect<A, E>) => turns.withPermit(Effect.uninterruptible(change))

  const fileOf = (id: NoteId) => path.join(folder, `${id}.md`)
  const ifPresent = (id: NoteId) => expecting("NotFound", new NoteNotFound({ id }))

  const ids = Effect.map(Effect.orDie(fs.readDirectoryEntries(folder)), (entries) =>
    entries
      .filter(({ name, type }) => type === "File" && name.endsWith(".md"))
      .map(({ name }) => name.slice(0, -".md".length))
      .filter(Schema.is(NoteId))
      .sort()
  )

  const read = Effect.fn("Notes.read")(function* (id: NoteId) {
    // A symbolic link could lead out of the folder, so only a plain file is a note.
    const { type } = yield* fs.lstat(fileOf(id)).pipe(ifPresent(id))
    if (type !== "File") return yield* new NoteNotFound({ id })
    return new Note({ id, text: yield* fs.readFileString(fileOf(id)).pipe(ifPresent(id)) })
  })

  const search = Effect.fn("Notes.search")(function* (query: string) {
    const matches = (text: string) => text.toLowerCase().includes(query.toLowerCase())
    return yield* Effect.filter(yield* ids, (id) =>
      read(id).pipe(
        Effect.map(({ text }) => matches(id) || matches(text)),
        Effect.catchTag("NoteNotFound", () => Effect.succeed(false))
      )
    )
  })

  const create = Effect.fn("Notes.create")(function* (id: NoteId, text: string) {
    yield* fs.writeFileString(fileOf(id), text, { flag: "wx" }).pipe(expecting("AlreadyExists", new NoteExists({ id })))
    return new Note({ id, text })
  }, inTurn)

  const append = Effect.fn("Notes.append")(function* (id: NoteId, text: string) {
    const old = yield* read(id)
    const added = old.text === "" || old.text.endsWith("\n") ? text : `\n${text}`
    yield* Effect.orDie(fs.writeFileString(fileOf(id), added, { flag: "a" }))
    return new Note({ id, text: old.text + added })
  }, inTurn)

  const remove = Effect.fn("Notes.remove")(function* (id: NoteId) {
    yield* read(id)
    yield* fs.remove(fileOf(id)).pipe(ifPresent(id))
  }, inTurn)

  return Notes.of({ ids, search, read, create, append, remove })
})
