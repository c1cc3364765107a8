// Every valid pair of transport and revision, for the suite that is written once.
import { describe } from "@effect/vitest"
import { Effect, Layer, type Scope } from "effect"
import { Client, type ClientOptions, Memory, Net, Revision, Server, type ServerOptions, Transport } from "mcp-effect"

export interface Carrier {
  readonly name: string
  readonly revisions?: ReadonlyArray<Revision.Version>
  /** A server's transport, and the client transport that reaches it. */
  readonly layer: () => Layer.Layer<Transport.ServerTransport | Transport.ClientTransport, unknown>
}

export const memory: Carrier = { name: "memory", layer: () => Memory.layer() }

export const tcp: Carrier = {
  name: "TCP",
  layer: () => Layer.provideMerge(Layer.unwrap(Net.Bound.useSync(Net.client)), Net.layer({ port: 0 }))
}

export const carriers: ReadonlyArray<Carrier> = [memory, tcp]

type Serve = Partial<ServerOptions<never, never>>

export const serveOn = Effect.fnUntraced(function* (
  carrier: Carrier,
  revision: Revision.Version | undefined,
  features: Layer.Layer<never, unknown, any>,
  options?: Serve
) {
  const transports = yield* Layer.build(carrier.layer())
  const built = yield* Layer.build(Server.layer({ name: "test", version: "1.0.0", ...options, features })).pipe(
    Effect.provide(transports)
  )
  const connect = (client?: ClientOptions) => Client.make({ revision, ...client }).pipe(Effect.provide(transports))
  return { server: yield* Effect.provide(Server, built), connect }
}) as (
  carrier: Carrier,
  revision: Revision.Version | undefined,
  features: Layer.Layer<never, unknown, any>,
  options?: Serve
) => Effect.Effect<Served, unknown, Scope.Scope>

export interface Served {
  readonly server: Server["Service"]
  readonly connect: (options?: ClientOptions) => Effect.Effect<Client["Service"], unknown, Scope.Scope>
}

export const pairOf = (carrier: Carrier, revision: Revision.Revision) => {
  const serve = (features: Layer.Layer<never, unknown, any>, options?: Serve) =>
    serveOn(carrier, revision.version, features, options)
  return {
    revision,
    serve,
    /** A server with these features, and one client of it. */
    connect: (features: Layer.Layer<never, unknown, any>, options?: ClientOptions) =>
      Effect.flatMap(serve(features), ({ connect }) => connect(options))
  }
}

export const forEachPair = (
  suite: (pair: ReturnType<typeof pairOf>) => void,
  only: (revision: Revision.Revision) => boolean = () => true
) => {
  for (const carrier of carriers) {
    for (const revision of Revision.all.filter(only)) {
      if (carrier.revisions?.includes(revision.version) === false) continue
      describe(`${carrier.name}, ${revision.version}`, () => suite(pairOf(carrier, revision)))
    }
  }
}
