/**
 * The histograms. Peers choose some of their attributes, and a series is never forgotten, so the series are counted.
 */
import type * as Context from "effect/Context"
import * as Metric from "effect/Metric"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Attributes, Kind } from "./conventions.ts"

/** Records a duration, in the registry that the context has. */
export type Recorder = (
  name: `mcp.${Kind}.${"operation" | "session"}.duration`,
  nanos: bigint,
  attributes: Attributes,
  context: Context.Context<never>
) => void

/** In seconds, as the conventions advise. */
const boundaries = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]

/** OpenTelemetry's default limit, and its name for the series that takes the rest. */
const maxSeries = 2000
const overflow = { "otel.metric.overflow": "true" }

/** A metric always has the same attributes, in the same order. */
const keyOf = (name: string, attributes: Attributes): string => name + Object.values(attributes).join("\0")

export const make = (): Recorder => {
  const series = new Map<string, Metric.Histogram<number>>()
  const seriesFor = (name: string, attributes: Attributes): Metric.Histogram<number> => {
    const key = keyOf(name, attributes)
    if (!series.has(key)) {
      // Effect's exporters take the unit from this attribute.
      const given = { ...Record.filter(attributes as Record<string, string>, Predicate.isString), unit: "s" }
      series.set(key, Metric.histogram(name, { boundaries, attributes: given }))
    }
    return series.get(key)!
  }
  return (name, nanos, wanted, context) => {
    const histogram = series.get(keyOf(name, wanted)) ?? seriesFor(name, series.size < maxSeries ? wanted : overflow)
    histogram.updateUnsafe(Number(nanos) / 1e9, context)
  }
}
