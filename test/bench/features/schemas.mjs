import * as Schema from "effect/Schema"

const { Array, Int, Literals, optionalKey, String, Struct } = Schema

export const Order = Struct({
  customer: Struct({
    name: String,
    address: Struct({ street: String, city: String, country: Literals(["NO", "CN", "US"]) })
  }),
  lines: Array(Struct({ sku: String, quantity: Int, cents: Int, tags: Array(String), note: optionalKey(String) }))
})
export const Priced = Struct({ customer: String, total: Int, lines: Array(Struct({ sku: String, cents: Int })) })
export const query = () => Struct({ query: String, limit: optionalKey(Int) })
