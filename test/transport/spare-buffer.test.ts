import { expect, it } from "vitest"

// A copy of the module, since other tests share its pool.
const { giveBack, take } = await import("../../src/transport/internal/spareBuffer.ts?own")

it("a spare buffer is lent to one writer at a time, and only for a text that is sure to fit", () => {
  const first = take("text")!
  giveBack(first)
  const lent = [take("text")!, take("text")!]
  lent.forEach(giveBack)
  expect([lent[0] === first, lent[1] === first]).toEqual([true, false])
  expect(take("北".repeat(Math.ceil(first.length / 3)))).toBeUndefined()
})
