/**
 * The notes server, on stdio. NOTES_DIR names its folder.
 */
import { NodeRuntime, NodeServices } from "@effect/platform-node"
import { Config, Effect, Layer } from "effect"
import { Server, Stdio } from "mcp-effect"
import { features } from "./features.ts"
import { Notes } from "./Notes.ts"

// A host starts a server in any directory it likes, so the folder has no default.
const NotesOnDisk = Layer.unwrap(Effect.map(Config.String("NOTES_DIR"), Notes.layer))

Server.layer({
  name: "notes",
  version: "1.0.0",
  instructions: "The user's notes. Search before you create one, as there may be a note to append to.",
  features
}).pipe(
  Layer.provide(NotesOnDisk),
  Layer.provide(NodeServices.layer),
  Layer.provide(Stdio.layer),
  Layer.launch,
  NodeRuntime.runMain
)
