/**
 * The SessionStore and the TaskStore on Redis. Each record is its own JSON and nothing more.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Json from "../../schema/Json.ts"
import * as Tasks from "../../tasks/TaskStore.ts"
import { expiring, maxEvents, maxEventsSize, sizeOfEvent } from "../../transport/http/internal/server/retention.ts"
import * as Sessions from "../../transport/http/SessionStore.ts"
import { type Commands, millis, reader, type Result } from "./redisCommands.ts"
import * as Records from "./records.ts"

const append = `
if #ARGV > 2 then redis.call('RPUSH', KEYS[1], unpack(ARGV, 3)) end
redis.call('LTRIM', KEYS[1], -ARGV[2], -1)
redis.call('PEXPIRE', KEYS[1], ARGV[1])`

export const sessions = (commands: Commands, max: number, share: number): Sessions.Service => {
  const records = Records.make(commands, "session", { count: max, size: Infinity, share })
  const readSession = reader(Sessions.StoredSession)
  const readEvent = reader(Sessions.StoredEvent)
  const keyOf = (stream: string): string => commands.key(`stream:${stream}`)

  // Only the replica that runs a call writes its stream, so each keeps its own within the limit.
  const evicted: Array<string> = []
  const total = (sizes: ReadonlyArray<number>): number => sizes.reduce((sum, size) => sum + size, 0)
  const written = expiring(Date.now, total, maxEventsSize, (key, wasLive) => wasLive && evicted.push(key))
  const account = (key: string, events: ReadonlyArray<Sessions.StoredEvent>, ttl: number): Result<void> => {
    written.set(key, [...(written.get(key) ?? []), ...events.map(sizeOfEvent)].slice(-maxEvents), ttl)
    return Effect.forEach(evicted.splice(0), (old) => Effect.ignore(commands.send("UNLINK", old)), {
      concurrency: "unbounded",
      discard: true
    })
  }

  return {
    save: Effect.fnUntraced(function* (id, session, ttl) {
      const before = session.serial === 1 ? null : yield* records.get(id)
      const serial = before === null ? 0 : (yield* readSession(before)).serial
      return (
        session.serial === serial + 1 && (yield* records.swap(id, before, JSON.stringify(session), ttl, session.owner))
      )
    }),
    load: (id, ttl) =>
      Effect.flatMap(records.get(id, ttl), (text) => (text === null ? Effect.undefined : readSession(text))),
    remove: records.remove,
    append: (stream, events, ttl) =>
      Effect.flatMap(
        commands.run(
          append,
          [keyOf(stream)],
          millis(ttl),
          `${maxEvents}`,
          ...events.map((event) => JSON.stringify(event))
        ),
        () => account(keyOf(stream), events, ttl)
      ),
    read: (stream) =>
      Effect.flatMap(commands.send<ReadonlyArray<string>>("LRANGE", keyOf(stream), "0", "-1"), (texts) =>
        Effect.forEach(texts, readEvent)
      )
  }
}

const TaskRecord = Schema.Struct({
  id: Schema.String,
  owner: Schema.NullOr(Schema.String),
  expiresAt: Schema.Finite,
  state: Schema.Record(Schema.String, Schema.Unknown)
})

export const tasks = (commands: Commands, options: Tasks.Options): Tasks.Service => {
  const { callerShare, maxSize, maxTasks } = Tasks.limitsOf(options)
  const records = Records.make(commands, "task", { count: maxTasks, size: maxSize, share: callerShare })
  const read = reader<Tasks.TaskRecord>(TaskRecord)
  const write = (before: string | null, record: Tasks.TaskRecord): Result<boolean> =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      // JSON has no Infinity.
      const expiresAt = Math.min(record.expiresAt, Number.MAX_SAFE_INTEGER)
      return records.swap(record.id, before, Json.stringify({ ...record, expiresAt }), expiresAt - now, record.owner)
    })
  return {
    create: (record) => Effect.asVoid(write(null, record)),
    get: (id) => Effect.flatMap(records.get(id), (text) => (text === null ? Effect.undefined : read(text))),
    update: Effect.fnUntraced(function* (id, change) {
      while (true) {
        const before = yield* records.get(id)
        if (before === null) return undefined
        const record = yield* read(before)
        const changed = change(record)
        if (changed === record || (yield* write(before, changed))) return changed
      }
    })
  }
}
