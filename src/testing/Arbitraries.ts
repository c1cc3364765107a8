/**
 * Generated messages, conversations and arguments, for `effect/Arbitrary`. All of them shrink.
 */
import * as Arbitrary from "effect/Arbitrary"
import type { Revision } from "../protocol/Revision.ts"
import { oneOf, pick } from "./arbitrary/Basics.ts"
import { callOf, kinds } from "./arbitrary/Messages.ts"
import { type NearMiss, nearMissesOf } from "./arbitrary/NearMisses.ts"

export { type Breach, breaking, matching } from "./arbitrary/Arguments.ts"
export { chunksOf, json, jsonObject, text } from "./arbitrary/Basics.ts"
export { conversation } from "./arbitrary/Conversations.ts"
export { inputRequired, type Kind, kinds, message, requestId } from "./arbitrary/Messages.ts"
export type { NearMiss }

/** A client's request of the revision, spoiled in one way. */
export const nearMiss = (revision: Revision): Arbitrary.Arbitrary<NearMiss> => {
  const requests = kinds(revision).filter(({ from, result }) => from === "client" && result)
  return Arbitrary.flatMap(oneOf(...requests.map(callOf)), (request) => pick(nearMissesOf(request)))
}
