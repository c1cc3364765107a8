import { Effect, Layer, Schema } from "effect"
import { Call, Registry, Server, Tool } from "mcp-effect"

/** The bytes that this process holds on to. */
export const retained = () => {
  gc()
  gc()
  const { arrayBuffers, heapUsed } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

export const Echo = Tool.make("echo", { input: { text: Schema.String }, success: Schema.String })
export const Hang = Tool.make("hang")
export const Announce = Tool.make("announce")
export const Memory = Tool.make("memory", { success: Schema.Int })
export const Status = Tool.make("status", { success: Schema.Struct({ pid: Schema.Int, running: Schema.Int }) })

let running = 0
const counted = (effect) =>
  Effect.acquireUseRelease(
    Effect.sync(() => running++),
    () => effect,
    () => Effect.sync(() => running--)
  )

const flood = Effect.gen(function* () {
  const message = "x".repeat(16_384)
  for (let progress = 1; ; progress++) yield* Call.progress(progress, { message })
})

export const serverWith = (...more) =>
  Server.layer({
    name: "soak",
    version: "1",
    features: Layer.mergeAll(
      Echo.toLayer(({ text }) => Effect.succeed(text)),
      // Its report makes an HTTP response a stream, which a client with a session tries to resume.
      Hang.toLayer(() => counted(Effect.andThen(Call.progress(1), Effect.never))),
      Tool.make("flood").toLayer(() => counted(flood)),
      Announce.toLayer(() => Registry.use(({ announce }) => announce({ _tag: "ListChanged", list: "tools" }))),
      Memory.toLayer(() => Effect.sync(retained)),
      Status.toLayer(() => Effect.sync(() => ({ pid: process.pid, running }))),
      ...more
    )
  })
