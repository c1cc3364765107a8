import { Cause, Effect, Layer, Logger, Metric, Option, Schema, Tracer } from "effect"
import { Call, Input, Prompt, Resource, type Revision, Server, Tool, ToolError } from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import { Telemetry } from "mcp-effect/telemetry"
import { memory, serveOn, tcp } from "../support/pairs.ts"

export const secret = "hunter2"
const text = { text: Schema.String }
export const Echo = Tool.make("echo", { input: text, success: Schema.String })
export const Meta = Tool.make("meta", { success: Schema.Record(Schema.String, Schema.Unknown) })

const features = Layer.mergeAll(
  Echo.toLayer((input) => Effect.withSpan(Effect.succeed(input.text), "work")),
  Meta.toLayer(() => Call.meta),
  Tool.make("count", { input: { n: Schema.Number } }).toLayer(() => Effect.void),
  Tool.make("fail", { input: text }).toLayer((input) => Effect.fail(new ToolError({ message: input.text }))),
  Tool.make("crash").toLayer(() => Effect.die(new Error("a bug"))),
  Tool.make("stuck").toLayer(() => Effect.never),
  Tool.make("confirm").toLayer({
    ask: () => Input.elicit("sure", { message: "Sure?", schema: { yes: Schema.Boolean } }),
    run: () => Effect.withSpan(Effect.void, "work")
  }),
  Prompt.make("greet", { input: text }).toLayer((input) => Effect.succeed(input.text)),
  Resource.make("note://a", { name: "a" }).toLayer(() => Effect.succeed("A"))
)
const elicit = () => Effect.succeed({ action: "accept", content: { yes: true } } as const)

const lineage = (span: Tracer.AnySpan, all: ReadonlyArray<Tracer.Span>): Array<string> => {
  const own = all.find(({ spanId, traceId }) => spanId === span.spanId && traceId === span.traceId)!
  return [...(Option.isSome(own.parent) ? lineage(own.parent.value, all) : []), `${own.kind} ${own.name}`]
}

export const statusOf = ({ status }: Tracer.Span): string => {
  if (status._tag === "Started") return "open"
  if (status.exit._tag === "Success") return "ok"
  return Cause.hasInterruptsOnly(status.exit.cause) ? "interrupted" : Cause.prettyErrors(status.exit.cause)[0]!.message
}

const recorder = () => {
  const spans: Array<Tracer.Span> = []
  const named = (name: string, kind: Tracer.SpanKind) =>
    spans.filter((span) => span.name === name && span.kind === kind)
  return {
    spans,
    named,
    /** The attributes and status of the last span of that name. */
    last: (name: string, kind: Tracer.SpanKind) => {
      const span = named(name, kind).at(-1)!
      return { ...Object.fromEntries(span.attributes), status: statusOf(span) } as Record<string, unknown>
    },
    lineageOf: (name: string) =>
      lineage(
        spans.findLast((span) => span.name === name)!,
        spans
      ),
    tracer: Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1]! })
  }
}

export const traced =
  (
    test: (seen: ReturnType<typeof recorder>) => Effect.Effect<unknown, unknown, any>,
    layer: Layer.Layer<never> = Telemetry.layer()
  ) =>
  () => {
    const seen = recorder()
    return Effect.scoped(test(seen)).pipe(
      Effect.provide([layer, Logger.layer([])]),
      Effect.withTracer(seen.tracer),
      Effect.provideService(Metric.MetricRegistry, new Map())
    ) as Effect.Effect<unknown, unknown>
  }

export const connect = (revision?: Revision.Version, served: Layer.Layer<never, unknown, any> = features) =>
  Effect.flatMap(serveOn(memory, revision, served), (server) => server.connect({ elicit }))

export const series = (name: string) =>
  Effect.map(Metric.snapshot, (all) =>
    all
      .filter(({ id }) => id === name)
      .map(
        ({ attributes, state }) =>
          ({ ...attributes, count: (state as Metric.HistogramState).count }) as Record<string, unknown>
      )
  )

/** A gateway whose upstream is on a real socket, and speaks only that revision. */
export const gatewayTo = (revision: Revision.Version) =>
  Layer.provide(
    Gateway.layer({ name: "upstream", required: true }),
    Layer.provideMerge(Server.layer({ name: "upstream", version: "1", features, revisions: [revision] }), tcp.layer())
  )

export const eras = ["2026-07-28", "2025-11-25"] as const
