/**
 * A server inside a host that knows nothing of Effect. The first request starts it.
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import type { ServerTransport } from "../../../../core/Transport.ts"
import * as Endpoint from "./endpoint.ts"
import { serverTransport, transportLayer } from "./serverContext.ts"
import type { AuthOptions, EndpointOptions } from "./serverOptions.ts"

export interface Embedded {
  /** Rejects with the cause if the server cannot start. */
  readonly start: () => Promise<Endpoint.Endpoint>
  readonly dispose: () => Promise<void>
}

export const make = <A, E, E2>(
  server: Layer.Layer<A, E, ServerTransport>,
  options: EndpointOptions & AuthOptions<E2>
): Embedded => {
  let endpoint: Endpoint.Endpoint | undefined
  const transport = serverTransport(options, (accept) =>
    Effect.map(Endpoint.make(accept, options, false), (made) => void (endpoint = made))
  )
  const runtime = ManagedRuntime.make(Layer.provide(server, transportLayer(options, transport)))
  let hasStarted = false
  const start = async (): Promise<Endpoint.Endpoint> => {
    if (!hasStarted) await runtime.runPromise(Effect.void)
    hasStarted = true
    if (endpoint === undefined) throw new TypeError("The Layer that was to become an HTTP handler starts no server")
    return endpoint
  }
  return { start, dispose: () => runtime.dispose() }
}
