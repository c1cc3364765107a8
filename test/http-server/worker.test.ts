// What a worker runtime asks of the web handler.
import { runInNewContext } from "node:vm"
import { build } from "esbuild"
import { Server } from "mcp-effect"
import { Http } from "mcp-effect/http"
import { expect, onTestFinished, test, vi } from "vitest"
import { fromRoot } from "../support/paths.ts"
import { call, enveloped, mirrored } from "./raw.ts"

test("a web handler bundles for a worker, and answers where there is no Node and no code generation", async () => {
  const contents = `
    import { Effect, Schema } from "effect"
    import { Server, Tool } from "mcp-effect"
    import { Http } from "mcp-effect/http"
    const Echo = Tool.make("echo", { input: { text: Schema.String }, success: Schema.String })
    const features = Echo.toLayer(({ text }) => Effect.succeed(text))
    export const { dispose, handler } = Http.toWebHandler(Server.layer({ name: "worker", version: "1", features }))`
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: fromRoot("") },
    // Without the paths of tsconfig.json, the package's own exports lead to dist.
    tsconfigRaw: {},
    bundle: true,
    platform: "browser",
    globalName: "worker",
    write: false
  })
  const timers = { setTimeout, clearTimeout, setInterval, clearInterval, queueMicrotask, performance }
  const web = { URL, URLSearchParams, Headers, Response, TextDecoder, TextEncoder, AbortController, crypto, console }
  const { dispose, handler } = runInNewContext(
    `${outputFiles[0].text}; worker`,
    { ...timers, ...web },
    {
      contextCodeGeneration: { strings: false }
    }
  )
  onTestFinished(dispose)

  const message = call("echo", { text: "北京" })
  const headers = { ...mirrored(message), "content-type": "application/json" }
  const body = JSON.stringify(enveloped(message))
  const response = await handler(new Request("https://worker.example/mcp", { method: "POST", headers, body }))
  expect(await response.json()).toMatchObject({ result: { content: [{ text: "北京" }] } })
})

test("a stream is kept alive although the timers of earlier requests were dropped", async () => {
  const { dispose, handler } = Http.toWebHandler(Server.layer({ name: "worker", version: "1" }))
  onTestFinished(dispose)
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] })
  onTestFinished(() => void vi.useRealTimers())
  await handler(new Request("https://worker.example/"))
  vi.clearAllTimers()

  const events = (await handler(new Request("https://worker.example/sse"))).body!.pipeThrough(new TextDecoderStream())
  vi.advanceTimersByTime(15_000)
  let text = ""
  for await (const chunk of events) if (/sessionId=.*\n\n:\n\n/.test((text += chunk))) return
  expect.unreachable("The stream ended")
})
