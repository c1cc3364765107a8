/**
 * The contract: what a note is, how a call can fail, and what the server offers. Server and client both import it.
 */
import { Schema } from "effect"
import { Resource, Tool } from "mcp-effect"

/** An id becomes a file's name, so it has no dots or slashes. The brand keeps unchecked strings away from the files. */
export const NoteId: Schema.brand<Schema.String, "NoteId"> = Schema.String.annotate({
  description: "Lower-case letters, digits and hyphens, such as shopping-list."
})
  .check(Schema.isPattern(/^[a-z0-9][a-z0-9-]{0,63}$/))
  .pipe(Schema.brand("NoteId"))
export type NoteId = typeof NoteId.Type

export class Note extends Schema.Class<Note>("Note")({ id: NoteId, text: Schema.String }) {}

// A typed client catches these by their tags. A model reads their messages, so each says what to do next.

export class NoteNotFound extends Schema.TaggedError<NoteNotFound>()("NoteNotFound", { id: NoteId }) {
  override get message(): string {
    return `There is no note ${this.id}. Use search_notes to find its id.`
  }
}

export class NoteExists extends Schema.TaggedError<NoteExists>()("NoteExists", { id: NoteId }) {
  override get message(): string {
    return `The id ${this.id} is taken. Choose another, or use append_to_note.`
  }
}

type ById = { readonly id: NoteId }
type WithText = ById & { readonly text: string }

const text = Schema.String.annotate({ description: "Markdown." }).check(Schema.isMaxLength(100_000))
const reads = { readOnlyHint: true, openWorldHint: false }
const adds = { destructiveHint: false, openWorldHint: false }

export const CreateNote: Tool.Of<WithText, Note, NoteExists> = Tool.make("create_note", {
  description: "Creates a note. It never replaces one.",
  input: { id: NoteId, text },
  success: Note,
  failure: NoteExists,
  annotations: adds
})

export const AppendToNote: Tool.Of<WithText, Note, NoteNotFound> = Tool.make("append_to_note", {
  description: "Adds a line or more to the end of a note.",
  input: { id: NoteId, text },
  success: Note,
  failure: NoteNotFound,
  annotations: adds
})

export const ReadNote: Tool.Of<ById, Note, NoteNotFound> = Tool.make("read_note", {
  description: "Gives a note's text.",
  input: { id: NoteId },
  success: Note,
  failure: NoteNotFound,
  annotations: reads
})

export const SearchNotes: Tool.Of<{ readonly query: string }, { readonly ids: ReadonlyArray<NoteId> }> = Tool.make(
  "search_notes",
  {
    description: "Finds the notes whose id or text contains the query, ignoring case. An empty query finds all.",
    input: { query: Schema.String },
    success: Schema.Struct({ ids: Schema.Array(NoteId) }),
    annotations: reads
  }
)

export const DeleteNote: Tool.Of<ById, { readonly deleted: boolean }, NoteNotFound> = Tool.make("delete_note", {
  description: "Deletes a note for good, if the user confirms.",
  input: { id: NoteId },
  success: Schema.Struct({ deleted: Schema.Boolean }),
  failure: NoteNotFound,
  annotations: { destructiveHint: true, openWorldHint: false }
})

export const NoteIndex: Resource.Of<{}, ReadonlyArray<NoteId>> = Resource.make("notes://index", {
  name: "index",
  description: "The ids of all notes.",
  success: Schema.Array(NoteId),
  mimeType: "application/json"
})

export const NoteText: Resource.Of<ById, string> = Resource.template("notes://note/{id}", {
  name: "note",
  description: "A note's text.",
  params: { id: NoteId },
  success: Schema.String,
  mimeType: "text/markdown"
})
