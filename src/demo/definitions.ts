/**
 * What the demo server offers. The server and the tour share these definitions.
 */
import * as Schema from "effect/Schema"
import { Prompt, Resource, Tool } from "../index.ts"

type Text = { readonly text: string }
type City = { readonly city: string }

export class UnknownCity extends Schema.TaggedError<UnknownCity>()("UnknownCity", {
  city: Schema.String,
  known: Schema.Array(Schema.String)
}) {
  override get message(): string {
    return `No forecast for ${JSON.stringify(this.city)}. Known cities: ${this.known.join(", ")}.`
  }
}

export class Forecast extends Schema.Class<Forecast>("Forecast")({
  city: Schema.String,
  temperatureC: Schema.Number,
  conditions: Schema.String,
  source: Schema.Literal("mock")
}) {}

const city = Schema.String.annotate({ description: "A city's name, such as Beijing." })
const annotations = { readOnlyHint: true, openWorldHint: false }

export const Echo: Tool.Of<Text, string> = Tool.make("echo", {
  description: "Returns the text unchanged.",
  input: { text: Schema.String },
  success: Schema.String,
  annotations
})

// The sum of two safe integers may not be one. A BigInt is exact, and travels as its digits.
export const Add: Tool.Of<{ readonly a: number; readonly b: number }, bigint> = Tool.make("add", {
  description: "Adds two integers.",
  input: { a: Schema.Int, b: Schema.Int },
  success: Schema.BigInt,
  annotations
})

export const GetWeather: Tool.Of<City, Forecast, UnknownCity> = Tool.make("get_weather", {
  title: "Weather (mock)",
  description: "A fixed, mock forecast for a city. It is not real weather.",
  input: { city },
  success: Forecast,
  failure: UnknownCity,
  annotations
})

export const Cities: Resource.Of<{}, ReadonlyArray<string>> = Resource.make("demo://cities", {
  name: "cities",
  description: "The cities that have a mock forecast.",
  success: Schema.Array(Schema.String),
  mimeType: "application/json"
})

export const CityForecast: Resource.Of<City, Forecast> = Resource.template("demo://forecast/{city}", {
  name: "forecast",
  description: "A city's mock forecast.",
  params: { city },
  success: Forecast,
  mimeType: "application/json"
})

export const WhatToWear: Prompt.Prompt<Prompt.Types<City, never>> = Prompt.make("what_to_wear", {
  description: "Asks what to wear in a city today.",
  input: { city }
})
