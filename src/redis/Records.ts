/**
 * Texts that expire, are changed by compare-and-set, and are limited in number. A sorted set of their ids by expiry
 * keeps the count.
 */
import * as Effect from "effect/Effect"
import { ProtocolError } from "../protocol/Errors.ts"
import { type Commands, luaNow, millis, type Result } from "./Commands.ts"

export interface Records {
  /** With a `ttl`, it also renews the record. */
  readonly get: (id: string, ttl?: number) => Result<string | null>
  /** Writes `after` if the record is still `before`, and says whether it did. */
  readonly swap: (id: string, before: string | null, after: string, ttl: number) => Result<boolean>
  readonly remove: (id: string) => Result<void>
}

// The keys are the record and the index, and the first arguments the id and the ttl.
const index = `
redis.call('ZADD', KEYS[2], now + ARGV[2], ARGV[1])
if redis.call('PTTL', KEYS[2]) < tonumber(ARGV[2]) then redis.call('PEXPIRE', KEYS[2], ARGV[2]) end`

const renew = `${luaNow}
if redis.call('PEXPIRE', KEYS[1], ARGV[2]) == 0 then return false end ${index}
return redis.call('GET', KEYS[1])`

const swap = `${luaNow}
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[3] then return 'changed' end
if ARGV[3] == '' then
  redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, now)
  if redis.call('ZCARD', KEYS[2]) >= tonumber(ARGV[5]) then return 'full' end
end
redis.call('SET', KEYS[1], ARGV[4], 'PX', ARGV[2]) ${index}
return 'written'`

const remove = "redis.call('DEL', KEYS[1]) redis.call('ZREM', KEYS[2], ARGV[1])"

export const make = ({ key, run, send }: Commands, kind: "session" | "task", max: number): Records => {
  const keysOf = (id: string): [string, string] => [key(`${kind}:${id}`), key(`${kind}s`)]
  const full = (): ProtocolError => ProtocolError.of("Unavailable", `The replicas hold their limit of ${max} ${kind}s`)
  return {
    get: (id, ttl) => (ttl === undefined ? send("GET", keysOf(id)[0]) : run(renew, keysOf(id), id, millis(ttl))),
    swap: (id, before, after, ttl) =>
      Effect.flatMap(run<string>(swap, keysOf(id), id, millis(ttl), before ?? "", after, String(max)), (outcome) =>
        outcome === "full" ? full() : Effect.succeed(outcome === "written")
      ),
    remove: (id) => Effect.asVoid(run(remove, keysOf(id), id))
  }
}
