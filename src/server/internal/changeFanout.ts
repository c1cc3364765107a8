/**
 * Delivers changes to the subscribers that want them, here and, if there is a Bus, at the other replicas.
 * A change says only "read this again", so repeats are merged: a slow subscriber holds at most one for each topic,
 * and delays nobody else.
 */
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { Bus } from "../../core/Bus.ts"
import type * as Registry from "../../core/Registry.ts"
import { changeOf, topicOf } from "../../protocol/internal/changes.ts"
import type * as Wire from "../../protocol/Wire.ts"

/** One listener's subscriptions. */
export interface Subscriber {
  /** Replaces what it listens to. With no topics it is forgotten. */
  readonly follow: (topics: ReadonlyArray<string>) => void
  /** Announces a change to all that it listens to. */
  readonly refresh: () => void
}

export interface ChangeFanout {
  readonly subscriber: (
    who: () => Registry.Subscriber,
    send: (change: Wire.Change) => Effect.Effect<void, unknown>
  ) => Subscriber
}

/** Without a topic, it asks every replica to refresh all its subscribers. */
const BusMessage = Schema.fromJsonString(
  Schema.Struct({ from: Schema.String, topic: Schema.optional(Schema.String), to: Schema.optional(Schema.Unknown) })
)

const isAmong = (to: Registry.Recipients, subscriber: Registry.Subscriber): boolean => {
  if (typeof to === "function") return to(subscriber)
  const { identity } = subscriber
  if (identity === undefined) return false
  if ("subject" in to) return identity.subject === to.subject
  // JSON drops a claim that is undefined by mistake, and what is left of it must not mean everyone.
  const claims = Object.entries(to.claims ?? {})
  return claims.length > 0 && claims.every(([name, value]) => [identity.claims?.[name] ?? []].flat().includes(value))
}

/** One subscriber's interest in one topic. */
type Offer = (to?: Registry.Recipients) => void

/** A topic, and for a URI the spelling that its template gives it, unless that could be another entry's for someone. */
const spellingsOf = (registry: Registry.Service, topic: string): ReadonlyArray<string> => {
  const change = changeOf(topic)
  if (change._tag !== "ResourceUpdated") return [topic]
  const entry = registry.resolve(change.uri, () => true)
  const uri = entry && "canonical" in entry ? entry.canonical?.(change.uri) : undefined
  if (uri === undefined || uri === change.uri || registry.resolve(uri, () => true) !== entry) return [topic]
  const hasStandIn = entry?.visible && registry.resolve(change.uri, (other) => other !== entry)
  return hasStandIn ? [topic] : [topic, topicOf({ ...change, uri })]
}

const unverified =
  "A change was announced to an audience, which no subscriber can be in, as none has an identity. " +
  "Give the transport a Verifier: Verifier.fromRequest can make the subject and claims from a path, a header or the router's services."

export const make: (registry: Registry.Service, serverName: string) => Effect.Effect<ChangeFanout, never, Scope.Scope> =
  Effect.fnUntraced(function* (registry, serverName) {
    const fibers = yield* FiberSet.make()
    const run = Effect.runForkWith(yield* Effect.context())
    const fork = (effect: Effect.Effect<unknown>): void => {
      const fiber = run(effect)
      if (fiber.pollUnsafe() === undefined) FiberSet.addUnsafe(fibers, fiber)
    }
    const bus = Option.getOrUndefined(yield* Effect.serviceOption(Bus))
    const channel = `changes:${serverName}`
    const self = crypto.randomUUID()
    const byTopic = new Map<string, Set<Offer>>()
    /** Until a subscriber is verified, an audience is a sign that the server lacks a Verifier. */
    let mayWarn = true

    const deliver = (topic: string | undefined, to?: Registry.Recipients): void => {
      if (byTopic.size === 0) return
      const topics = topic === undefined ? [...byTopic.keys()] : spellingsOf(registry, topic)
      const offers =
        topics.length === 1
          ? byTopic.get(topics[0]!)
          : new Set(topics.flatMap((each) => [...(byTopic.get(each) ?? [])]))
      offers?.forEach((offer) => offer(to))
      if (typeof to === "object" && offers?.size && mayWarn) {
        mayWarn = false
        fork(Effect.logWarning(unverified))
      }
    }
    const publish = (topic: string | undefined, to?: Registry.Recipients): void => {
      deliver(topic, to)
      // While the bus is down this is lost, and `onGap` makes up for it.
      if (bus && typeof to !== "function")
        fork(Effect.ignore(bus.publish(channel, JSON.stringify({ from: self, topic, to }))))
    }

    const changedLists = new Set<string>()
    yield* registry.watch((change, to) => {
      const topic = topicOf(change)
      if (change._tag === "ResourceUpdated" || to) return publish(topic, to)
      if (changedLists.has(topic)) return
      // A Layer that adds many entries makes one announcement.
      changedLists.add(topic)
      fork(Effect.map(Effect.yieldNow, () => changedLists.delete(topic) && publish(topic)))
    })

    const onMessage = (text: string): void => {
      const message = Option.getOrUndefined(Schema.decodeOption(BusMessage)(text))
      if (message && message.from !== self) deliver(message.topic, message.to as Registry.Audience | undefined)
    }
    if (bus) yield* bus.subscribe(channel, { onMessage, onGap: () => publish(undefined) })

    const subscriber: ChangeFanout["subscriber"] = (who, send) => {
      /** Each topic, with the way to stop following it. */
      const followed = new Map<string, () => void>()
      let isSending = false
      /** What came while a change was being sent. Most subscribers keep up, and never need it. */
      let waiting: Set<string> | undefined

      const sendFrom = (topic: string): Effect.Effect<void> =>
        Effect.flatMap(Effect.exit(Effect.suspend(() => send(changeOf(topic)))), () => {
          const next = waiting?.values().next().value
          isSending = next !== undefined
          if (next === undefined) return Effect.void
          waiting?.delete(next)
          return sendFrom(next)
        })
      const offer = (topic: string, to?: Registry.Recipients): void => {
        if (to && !isAmong(to, who())) return
        if (isSending) return void (waiting ??= new Set()).add(topic)
        isSending = true
        fork(sendFrom(topic))
      }

      const add = (topic: string): (() => void) => {
        const own: Offer = (to) => offer(topic, to)
        const spellings = spellingsOf(registry, topic)
        for (const each of spellings) byTopic.set(each, (byTopic.get(each) ?? new Set()).add(own))
        return () => {
          for (const each of spellings) {
            if (byTopic.get(each)?.delete(own) && byTopic.get(each)!.size === 0) byTopic.delete(each)
          }
          followed.delete(topic)
          waiting?.delete(topic)
        }
      }

      return {
        refresh: () => followed.forEach((_, topic) => offer(topic)),
        follow: (topics) => {
          if (who().identity) mayWarn = false
          const wanted = new Set(topics)
          for (const [topic, remove] of followed) if (!wanted.has(topic)) remove()
          for (const topic of wanted) if (!followed.has(topic)) followed.set(topic, add(topic))
        }
      }
    }
    return { subscriber }
  })
