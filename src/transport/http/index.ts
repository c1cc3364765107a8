/**
 * The HTTP transports, and the two services that they look for.
 */
export * as Http from "./Http.ts"
export { SessionStore, type StoredEvent, type StoredSession } from "./SessionStore.ts"
export { InvalidToken, type Verified, Verifier, VerifierUnavailable } from "./Verifier.ts"
