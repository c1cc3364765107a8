/**
 * What a run of laws found, as plain JSON that can be printed or asserted on.
 */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Transcript from "./Transcript.ts"

/** How one law fared. */
export interface Outcome {
  readonly law: string
  /** `warned` is for what the specification advises or leaves open, and `skipped` for what could not be tried. */
  readonly status: "passed" | "failed" | "warned" | "skipped"
  /** How many cases were tried. */
  readonly runs: number
  /** What went wrong, or why the law was skipped. */
  readonly message?: string | undefined
  /** The frames of the smallest case that broke it. */
  readonly transcript: ReadonlyArray<Transcript.Entry>
}

/** The outcome of every law. */
export interface Report {
  /** What was checked, such as a server's name and revision. */
  readonly subject: string
  /** Pass it as the `seed` option to try the same cases again. */
  readonly seed: string
  /** Whether no law failed. Warnings do not count. */
  readonly ok: boolean
  readonly outcomes: ReadonlyArray<Outcome>
}

const labels = { passed: "pass", failed: "FAIL", warned: "warn", skipped: "skip" } as const

const describe = ({ law, message, status, transcript }: Outcome): string => {
  const frames = transcript.length > 0 ? Transcript.format(transcript, 400).split("\n") : []
  const details = [...(message === undefined ? [] : [Transcript.printable(message)]), ...frames]
  return [`${labels[status]}  ${Transcript.printable(law)}`, ...details].join("\n      ")
}

/** A line for each law, the transcript of each that broke, and the seed. It is safe to print to a terminal. */
export const format = ({ outcomes, seed, subject }: Report): string => {
  const counts = Object.keys(labels).map((status) => `${outcomes.filter((o) => o.status === status).length} ${status}`)
  return [Transcript.printable(subject), ...outcomes.map(describe), `${counts.join(", ")} (seed ${seed})`].join("\n")
}

/** A law failed. The message is the printed report. */
export class LawsBroken extends Data.TaggedError("LawsBroken")<{ readonly report: Report }> {
  override get message(): string {
    return format(this.report)
  }
}

/** Fails if a law did, which fails the test in any runner. */
export const assert = (report: Report): Effect.Effect<Report, LawsBroken> =>
  report.ok ? Effect.succeed(report) : Effect.fail(new LawsBroken({ report }))
