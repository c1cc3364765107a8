/**
 * Opts in to sending a handler's Effect logs to its caller. Without this Layer the app's logs never leave the process.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Inspectable from "effect/Inspectable"
import type * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import type * as LogLevel from "effect/LogLevel"
import { Call } from "../core/Call.ts"
import type * as Wire from "../protocol/Wire.ts"

const levels: { readonly [Level in LogLevel.LogLevel]?: Wire.LogLevel } = {
  Info: "info",
  Warn: "warning",
  Error: "error",
  Fatal: "critical"
}

/** Provide it to the features whose logs the client may see. Only the message is sent, never a cause or annotations. */
export const layer: Layer.Layer<never> = Logger.layer(
  [
    Logger.make(({ fiber, logLevel, message }) => {
      const data = [message]
        .flat()
        .map((part) => Inspectable.toStringUnknown(part, 0))
        .join(" ")
      const call = Context.getOrUndefined(fiber.context, Call)
      if (call) Effect.runFork(call.log({ level: levels[logLevel] ?? "debug", data }))
    })
  ],
  { mergeWithExisting: true }
)
