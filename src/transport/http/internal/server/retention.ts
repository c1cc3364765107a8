/**
 * How much a SessionStore keeps, wherever it keeps it.
 */

/** Of one stream. */
export const maxEvents: number = 256

/** The characters of all streams together. Beyond it, the streams that have been quiet longest are forgotten. */
export const maxEventsSize: number = 64 * 1024 * 1024

export const sizeOfEvent = ({ frame = "" }: { readonly frame?: string | undefined }): number => frame.length + 128

export interface Expiring<A> {
  readonly get: (key: string) => A | undefined
  readonly set: (key: string, value: A, ttl: number) => void
  readonly remove: (key: string) => void
  readonly sweep: () => void
}

/** A map in which entries expire, and the least recently written go first when the total weight passes the limit. */
export const expiring = <A>(
  now: () => number,
  weigh: (value: A) => number,
  limit: number,
  onRemove?: (key: string, wasLive: boolean) => void
): Expiring<A> => {
  const entries = new Map<string, { readonly value: A; readonly weight: number; readonly until: number }>()
  let total = 0
  const remove = (key: string): void => {
    const wasLive = get(key) !== undefined
    total -= entries.get(key)?.weight ?? 0
    entries.delete(key)
    onRemove?.(key, wasLive)
  }
  const sweep = (): void => {
    for (const [oldest, { until }] of entries) {
      if (total <= limit && until > now()) break
      remove(oldest)
    }
  }
  const get = (key: string): A | undefined => {
    const entry = entries.get(key)
    return entry && entry.until > now() ? entry.value : undefined
  }
  const set = (key: string, value: A, ttl: number): void => {
    const weight = weigh(value)
    total += weight - (entries.get(key)?.weight ?? 0)
    entries.delete(key)
    sweep()
    entries.set(key, { value, weight, until: now() + ttl })
  }
  return { get, set, remove, sweep }
}
