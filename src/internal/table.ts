/**
 * A Map for what comes and goes with every request. Under such turnover V8 keeps a Map's old tables, and all that they
 * held, alive until a full collection, which cost a fifth of a busy client's time. So a value sits in a cell that is
 * emptied when it leaves. The Map is made on first use, as most HTTP requests get a connection and never need one.
 */
export class Table<K, V> {
  private cells: Map<K, { value: V | undefined }> | undefined

  get size(): number {
    return this.cells?.size ?? 0
  }

  has(key: K): boolean {
    return this.cells?.has(key) === true
  }

  get(key: K): V | undefined {
    return this.cells?.get(key)?.value
  }

  set(key: K, value: V): void {
    this.cells ??= new Map()
    this.cells.set(key, { value })
  }

  delete(key: K): void {
    const cell = this.cells?.get(key)
    if (cell) cell.value = undefined
    this.cells?.delete(key)
  }

  /** A copy, so that the table can change while it is gone through. */
  values(): ReadonlyArray<V> {
    return this.cells ? Array.from(this.cells.values(), ({ value }) => value!) : []
  }
}
