/**
 * Exchanges over the web's Request and Response. Nothing here needs Node.
 *
 * A fiber that waits for something shared, such as an issuer's keys, is woken from within another request, where a
 * worker allows no I/O for this one. A promise goes on in the request that made it, so all I/O here follows one.
 */
import type { Endpoint } from "./endpoint.ts"
import type { Exchange, RequestHead, Sink } from "./exchange.ts"
import { noParams } from "./paths.ts"

/** What the host knows of a request beyond the Request. `route` is the path to route by, if it has routed it. */
export interface Arrival extends Partial<Pick<Exchange, "remoteAddress" | "params" | "services" | "isDraining">> {
  readonly route?: string | undefined
}

/** How many bytes may wait for a slow reader before senders do. */
const highWaterMark = 65_536

const encoder = new TextEncoder()

const streamedBody = (
  patience: number,
  onDrain: () => void,
  onGone: () => void
): { readonly body: ReadableStream<Uint8Array>; readonly sink: Sink } => {
  let controller: ReadableStreamDefaultController<Uint8Array>
  let watch: ReturnType<typeof setTimeout> | undefined
  let isOpen = true

  const stopWatching = (): void => {
    clearTimeout(watch)
    watch = undefined
  }
  const pull = (): void => {
    stopWatching()
    onDrain()
  }
  const cancel = (): void => {
    isOpen = false
    stopWatching()
    onGone()
  }
  const watchForProgress = (): void => {
    const before = controller.desiredSize!
    watch = setTimeout(() => {
      if (controller.desiredSize! > before) return watchForProgress()
      controller.error(new Error("The client stopped reading"))
      cancel()
    }, patience)
  }

  const write = (text: string): boolean => {
    if (!isOpen) return true
    const bytes = encoder.encode(text)
    // In pieces, so that a slow reader of one long event is seen to make progress.
    for (let at = 0; at < bytes.length; at += highWaterMark) controller.enqueue(bytes.subarray(at, at + highWaterMark))
    const isKeepingUp = controller.desiredSize! > 0
    if (!isKeepingUp && watch === undefined) watchForProgress()
    return isKeepingUp
  }
  const end = (): void => {
    stopWatching()
    if (isOpen) controller.close()
    isOpen = false
  }

  const source = { start: (given: typeof controller) => void (controller = given), pull, cancel }
  return { body: new ReadableStream(source, new ByteLengthQueuingStrategy({ highWaterMark })), sink: { write, end } }
}

/** The peer's address, from the second argument that Deno, Bun or the app itself gives a handler. */
export const addressOf = (request: Request, host: HostInfo | undefined): string | undefined =>
  host?.remoteAddress ?? host?.remoteAddr?.hostname ?? host?.requestIP?.(request)?.address

interface HostInfo {
  readonly remoteAddress?: string
  readonly remoteAddr?: { readonly hostname?: string }
  readonly requestIP?: (request: Request) => { readonly address: string } | null
}

/** A request, however its host holds it. */
export interface Source extends Pick<RequestHead, "method" | "target" | "headers"> {
  /** Gives each chunk of the body, for as long as `onChunk` returns true. */
  readonly read: (onChunk: (chunk: Uint8Array) => boolean) => Promise<void>
  /** Calls the listener if the peer goes, or has gone. Gives the way to stop listening. */
  readonly onAbort: (listener: () => void) => () => void
}

/** A response, before it is put in the form that the host takes. */
export interface Answer {
  readonly status: number
  readonly headers: Readonly<Record<string, string>>
  readonly body?: string | ReadableStream<Uint8Array> | undefined
}

export const handle = (endpoint: Endpoint, request: Source, arrival: Arrival): Promise<Answer> =>
  new Promise((resolve) => {
    const headers: Record<string, string> = {}
    const goneListeners: Array<() => void> = []
    let state: "open" | "gone" | "complete" = "open"
    let hasResponded = false

    const onGone = (): void => {
      if (state !== "open") return
      state = "gone"
      for (const listener of goneListeners.splice(0)) listener()
      // Nobody will read it, but the host is waiting for a response.
      resolve({ status: 499, headers: {} })
    }
    const stopListening = request.onAbort(onGone)
    if (state !== "open") return
    const complete = (): void => {
      if (state === "open") state = "complete"
      stopListening()
    }

    const read = async ([onChunk, onEnd]: Parameters<Exchange["read"]>): Promise<void> => {
      await request.read((chunk) => {
        onChunk(chunk)
        return !hasResponded
      })
      if (!hasResponded) onEnd()
    }

    let startReading: (listeners: Parameters<Exchange["read"]>) => void
    new Promise<Parameters<Exchange["read"]>>((start) => (startReading = start)).then(read).catch(onGone)

    const stream = (onDrain: () => void): Sink => {
      const { body, sink } = streamedBody(endpoint.patience, onDrain, onGone)
      // Many hosts send no headers before the first bytes of the body.
      sink.write(":\n\n")
      resolve({ status: 200, headers, body })
      return {
        write: sink.write,
        end: () => {
          sink.end()
          complete()
        }
      }
    }

    const exchange: Exchange = {
      method: request.method,
      target: request.target,
      remoteAddress: arrival.remoteAddress,
      params: arrival.params ?? noParams,
      services: arrival.services,
      isDraining: arrival.isDraining,
      headers: request.headers,
      setHeader: (name, value) => void (headers[name.toLowerCase()] = value),
      read: (...listeners) => startReading(listeners),
      respond: (status, content) => {
        hasResponded = true
        if (content) headers["content-type"] = content.type
        resolve({ status, headers, body: content?.text })
        complete()
      },
      stream,
      onGone: (listener) => void (state === "gone" ? listener() : goneListeners.push(listener))
    }

    endpoint.handle(exchange, arrival.route)
  })

const sourceOf = (request: Request): Source => {
  if (request.bodyUsed) throw new TypeError("The request's body was read before it reached the MCP handler")
  const url = new URL(request.url)
  return {
    method: request.method,
    target: url.pathname + url.search,
    headers: { host: url.host, ...Object.fromEntries(request.headers) },
    read: async (onChunk) => {
      const reader = request.body?.getReader()
      let next = await reader?.read()
      while (next && !next.done && onChunk(next.value)) next = await reader?.read()
    },
    onAbort: (listener) => {
      if (request.signal.aborted) listener()
      else request.signal.addEventListener("abort", listener)
      return () => request.signal.removeEventListener("abort", listener)
    }
  }
}

export const respond = async (endpoint: Endpoint, request: Request, arrival: Arrival): Promise<Response> => {
  const source = sourceOf(request)
  // A worker takes a request that waits with no timer or I/O of its own for one that hangs.
  const waiting = setTimeout(() => {}, endpoint.patience)
  const { body, ...init } = await handle(endpoint, source, arrival).finally(() => clearTimeout(waiting))
  return new Response(body, init)
}
