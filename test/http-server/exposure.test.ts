// A transport that other machines may reach starts only with a Verifier, or with `auth: "none"`.
import { Server as NetServer } from "node:net"
import { Effect, Layer } from "effect"
import { HttpRouter, HttpServer } from "effect/http"
import { NetAddress } from "effect/net"
import { Net, Server } from "mcp-effect"
import { Http, Verifier } from "mcp-effect/http"
import { WebSocket } from "mcp-effect/websocket"
import { describe, expect, onTestFinished, test, vi } from "vitest"
import { verify } from "./features.ts"
import { alone, call } from "./raw.ts"
import { forms, serve } from "./serve.ts"

const server = Server.layer({ name: "test", version: "1" })
const start = (app: Layer.Layer<never, unknown>) => Effect.runPromise(Effect.scoped(Layer.build(app)))
const bare = Layer.succeed(Verifier, { verify })
const refusal = (why: string) => new RegExp(`${why}.*auth: "none"`)

/** Nothing really listens, whatever the host. */
const withoutBinding = () => {
  const listen = vi.spyOn(NetServer.prototype, "listen").mockImplementation(function (this: NetServer) {
    return (this.emit("error", new Error("It would have listened")), this)
  })
  onTestFinished(() => listen.mockRestore())
  return listen
}

describe.each([
  ["HTTP", Http.layer],
  ["WebSocket", WebSocket.layer]
] as const)("%s on a port", (_, layer) => {
  test.for([
    [{ host: "0.0.0.0" }, 'listens on "0.0.0.0"'],
    [{ host: "::" }, "listens on"],
    [{ host: "" }, "listens on"],
    [{ allowedHosts: ["localhost", "mcp.example"] }, 'allowedHosts has "mcp.example"'],
    [{ allowedHosts: ["*"] }, "allowedHosts has"],
    [{ allowedOrigins: ["http://localhost:5173", "https://app.example"] }, 'allowedOrigins has "https://app.example"'],
    [{ allowedOrigins: ["*"] }, "allowedOrigins has"],
    [{ allowedOrigins: ["null"] }, "allowedOrigins has"]
  ] as const)("with %j binds nothing until it is decided who may call", async ([exposed, why]) => {
    const listen = withoutBinding()
    const open = Layer.provide(server, layer({ port: 0, ...exposed }))
    const late = Layer.unwrap(Effect.as(Effect.never, Verifier.layer(verify)))
    for (const beside of [Layer.empty, bare, late]) {
      await expect(start(Layer.merge(open, beside))).rejects.toThrow(refusal(why))
    }
    expect(listen).not.toHaveBeenCalled()

    const decided = (["none", bare] as const).map((auth) => Layer.provide(server, layer({ port: 0, ...exposed, auth })))
    for (const app of [...decided, Layer.provide(open, bare)]) {
      await expect(start(app)).rejects.toThrow("It would have listened")
    }
  })

  test.for(["localhost", "127.0.0.2", "::1", "[::1]"])("on %s needs no decision", async (host) => {
    withoutBinding()
    const local = { host, allowedHosts: ["localhost:80"], allowedOrigins: ["http://[::1]:5173"] }
    await expect(start(Layer.provide(server, layer({ port: 0, ...local })))).rejects.toThrow("It would have listened")
  })
})

test("TCP beyond loopback binds nothing unless it is open on purpose", async () => {
  const listen = withoutBinding()
  const on = (options: Partial<Net.Options>) => start(Layer.provide(server, Net.layer({ port: 0, ...options })))
  await expect(on({ host: "0.0.0.0" })).rejects.toThrow(refusal("0.0.0.0"))
  expect(listen).not.toHaveBeenCalled()
  await expect(on({ host: "0.0.0.0", auth: "none" })).rejects.toThrow("It would have listened")
  await expect(on({ host: "::1" })).rejects.toThrow("It would have listened")
})

describe("in a router", () => {
  const routes = (options = {}) => Layer.merge(Layer.provide(server, Http.layerRouter(options)), bare)
  const at = (host: string, options = {}) =>
    HttpRouter.serve(routes(options), { disableListenLog: true }).pipe(
      Layer.provide(
        Layer.succeed(
          HttpServer.HttpServer,
          HttpServer.make({ serve: () => Effect.void, address: NetAddress.inetAddressFromIpStringUnsafe(host, 80) })
        )
      ),
      start
    )

  test("it goes by the address of the app's server", async () => {
    await expect(at("0.0.0.0")).rejects.toThrow(refusal('listens on "0.0.0.0"'))
    await expect(at("127.0.0.1", { allowedHosts: ["mcp.example"] })).rejects.toThrow(refusal("allowedHosts"))
    await expect(start(Layer.provide(routes(), HttpRouter.layer))).rejects.toThrow(refusal("cannot tell"))
    await Promise.all([at("0.0.0.0", { auth: "none" }), at("0.0.0.0", { auth: bare }), at("::1")])
  })

  test("it answers to a proxy's public name only once that is decided", async () => {
    const statusWith = async (options: Partial<Http.Options>) =>
      (await alone((await serve(options, Layer.empty, forms.router)).url, call("whoami"), { host: "mcp.example" }))
        .status
    expect([await statusWith({}), await statusWith({ auth: "none" })]).toEqual([403, 200])
  })
})

test("a handler always needs the decision", async () => {
  const app = Layer.merge(server, bare)
  const [web, node] = [Http.toWebHandler(app), Http.toNodeHandler(app)]
  await expect(web.handler(new Request("http://localhost/mcp"))).rejects.toThrow(refusal("cannot tell"))
  await expect(node.handler({} as never, {} as never)).rejects.toThrow(refusal("cannot tell"))
})
