import { Cause, Logger } from "effect"

/** A logger that keeps its lines, with their causes. */
export const captureLogs = () => {
  const lines: Array<string> = []
  const logger = Logger.make(({ cause, message }) =>
    lines.push(`${[message].flat().join(" ")} ${Cause.pretty(cause)}`.trim())
  )
  return { lines, layer: Logger.layer([logger]) }
}
