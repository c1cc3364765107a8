import { Context, type Effect, Schema } from "effect"
import { type Client, Tool } from "mcp-effect"

export class UnknownCity extends Schema.TaggedError<UnknownCity>()("UnknownCity", { city: Schema.String }) {}
export const Forecast = Schema.Struct({ degrees: Schema.Number, day: Schema.Date })
export type Forecast = typeof Forecast.Type
export class Weather extends Context.Service<
  Weather,
  { forecast(city: string): Effect.Effect<Forecast, UnknownCity> }
>()("Weather") {}
export class User extends Context.Service<User, { name: string }>()("User") {}

export const GetWeather = Tool.make("get_weather", {
  input: { city: Schema.String },
  success: Forecast,
  failure: UnknownCity
})
export declare const client: Client["Service"]
