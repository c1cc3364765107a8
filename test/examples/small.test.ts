import { execFileSync } from "node:child_process"
import { expect, it } from "@effect/vitest"
import { fromRoot } from "../support/paths.ts"

const run = (folder: string, ...args: Array<string>) =>
  execFileSync(process.execPath, ["--import", "tsx", ...args], {
    cwd: fromRoot(`examples/${folder}`),
    encoding: "utf8"
  })

it("the README's client gets a forecast from its server, and catches the typed failure", () => {
  expect(run("weather", "client.ts")).toBe("6 C\n")
  expect(run("weather", "client.ts", "Atlantis")).toBe("No forecast for Atlantis\n")
})

it("a transport over a MessagePort reaches a server in a worker", () => {
  expect(run("worker", "main.ts")).toBe("a worker\n")
})
