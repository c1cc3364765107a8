// What every contestant's feature server has in common. Its one argument picks the feature set.
import { randomBytes } from "node:crypto"

export const mode = process.argv[2]
export const thousand = Array.from({ length: 1000 }, (_, index) => index)
export const maxBytes = 64 * 1024 * 1024

const blobs = new Map()
export const blobOf = (megabytes) =>
  blobs.get(megabytes) ?? blobs.set(megabytes, randomBytes(megabytes * 1e6)).get(megabytes)

export const price = ({ customer, lines }) => ({
  customer: customer.name,
  total: lines.reduce((sum, { cents, quantity }) => sum + cents * quantity, 0),
  lines: lines.map(({ cents, quantity, sku }) => ({ sku, cents: cents * quantity }))
})
