import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"

const source = (path: string): string => fileURLToPath(new URL(`./src/${path}`, import.meta.url))

export default defineConfig({
  resolve: {
    alias: [
      { find: /^mcp-effect$/, replacement: source("index.ts") },
      { find: /^mcp-effect\/(http|websocket)$/, replacement: source("transport/$1/index.ts") },
      { find: /^mcp-effect\/(.+)$/, replacement: source("$1/index.ts") }
    ]
  },
  test: { include: ["test/**/*.test.ts"], exclude: ["test/redis/**"], testTimeout: 60_000, hookTimeout: 60_000 }
})
