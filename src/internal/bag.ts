/**
 * An unordered collection for what comes and goes with every request.
 * A `Set` would do, but under such turnover V8 keeps its old tables, and all that they held, alive until a full
 * collection. That cost a fifth of a busy client's time.
 */

interface Slot<A> {
  readonly value: A
  index: number
}

export class Bag<A> {
  private readonly slots: Array<Slot<A>> = []

  get size(): number {
    return this.slots.length
  }

  /** Gives the function that takes the value out again. Calling that twice is harmless. */
  add(value: A): () => void {
    const slot = { value, index: this.slots.length }
    this.slots.push(slot)
    return () => {
      if (this.slots[slot.index] !== slot) return
      const last = this.slots.pop()!
      if (last === slot) return
      last.index = slot.index
      this.slots[slot.index] = last
    }
  }

  find(test: (value: A) => boolean): A | undefined {
    return this.slots.find(({ value }) => test(value))?.value
  }

  /** Skips a value that is taken out meanwhile, and one that is added. */
  forEach(action: (value: A) => void): void {
    for (const slot of this.slots.slice()) if (this.slots[slot.index] === slot) action(slot.value)
  }

  /** A copy, so that the bag can change while it is gone through. */
  values(): ReadonlyArray<A> {
    return this.slots.map(({ value }) => value)
  }
}
