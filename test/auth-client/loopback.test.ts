import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { OAuth } from "mcp-effect/auth"
import { listen } from "../http-client/mock.ts"

const page = new URL("https://auth.example.com/authorize?state=s1")
const begin = (options: OAuth.LoopbackOptions, former?: string) =>
  Effect.provide(
    OAuth.SignIn.use((signIn) => signIn.begin(former)),
    OAuth.loopback({ open: () => Effect.void, ...options })
  )

describe("the loopback redirect", () => {
  it.live("waits through requests that lack the state", () =>
    Effect.gen(function* () {
      const statuses: Array<number> = []
      const open = () =>
        Effect.promise(async () => {
          for (const rest of ["", "?code=bad&state=s2", "/other?state=s1", "?code=good&state=s1"]) {
            statuses.push((await fetch(visit.redirectUri + rest)).status)
          }
        })
      const visit: OAuth.Visit = yield* begin({ open })
      expect((yield* visit.ask(page)).searchParams.get("code")).toBe("good")
      expect(statuses.slice(0, 3)).toEqual([404, 404, 404])
    })
  )

  it.live("takes another port when the former is in use, and names a fixed one that is", () =>
    Effect.gen(function* () {
      const taken = `${yield* listen(() => {})}/callback`
      expect((yield* begin({}, taken)).redirectUri).not.toBe(taken)
      expect((yield* Effect.flip(begin({ redirectUri: taken }))).message).toContain("EADDRINUSE")
    })
  )

  it.live("gives up on a user who does not come", () =>
    Effect.gen(function* () {
      expect((yield* Effect.flip((yield* begin({ timeout: 5 })).ask(page))).message).toContain("Nobody signed in")
    })
  )
})
