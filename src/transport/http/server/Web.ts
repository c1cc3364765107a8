/**
 * Exchanges over the web's Request and Response. Nothing here needs Node.
 */
import type { Endpoint } from "./Endpoint.ts"
import type { Exchange, Sink } from "./Exchange.ts"

/** How many bytes may wait for a slow reader before senders do. */
const highWaterMark = 65_536

const encoder = new TextEncoder()

/** `target` is the path and query to route by, where a router has taken a prefix off. */
export const respond = (endpoint: Endpoint, request: Request, target?: string): Promise<Response> =>
  new Promise((resolve) => {
    const url = new URL(request.url)
    const headers = new Headers()
    const goneListeners: Array<() => void> = []
    let state: "open" | "gone" | "complete" = "open"
    let hasResponded = false

    const onGone = (): void => {
      if (state !== "open") return
      state = "gone"
      for (const listener of goneListeners.splice(0)) listener()
      // Nobody will read it, but the host is waiting for a Response.
      resolve(new Response(null, { status: 499 }))
    }
    const complete = (): void => {
      if (state === "open") state = "complete"
      request.signal.removeEventListener("abort", onGone)
    }

    const read = async (onChunk: (chunk: Uint8Array) => void, onEnd: () => void): Promise<void> => {
      const reader = request.body?.getReader()
      for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) {
        onChunk(next.value)
        if (hasResponded) return
      }
      onEnd()
    }

    const stream = (onDrain: () => void): Sink => {
      let controller: ReadableStreamDefaultController<Uint8Array>
      let isCancelled = false
      const cancel = (): void => {
        isCancelled = true
        onGone()
      }
      const body = new ReadableStream<Uint8Array>(
        { start: (given) => void (controller = given), pull: onDrain, cancel },
        new ByteLengthQueuingStrategy({ highWaterMark })
      )
      const write = (text: string): boolean => {
        if (state === "open") controller.enqueue(encoder.encode(text))
        return state !== "open" || controller.desiredSize! > 0
      }
      // Many hosts send no headers before the first bytes of the body.
      write(":\n\n")
      resolve(new Response(body, { headers }))
      return {
        write,
        end: () => {
          if (!isCancelled) controller.close()
          complete()
        }
      }
    }

    const exchange: Exchange = {
      method: request.method,
      target: target ?? url.pathname + url.search,
      headers: { host: url.host, ...Object.fromEntries(request.headers) },
      setHeader: (name, value) => headers.set(name, value),
      read: (onChunk, onEnd) => {
        if (request.bodyUsed) throw new TypeError("The request's body was read before it reached the MCP handler")
        read(onChunk, onEnd).catch(onGone)
      },
      respond: (status, content) => {
        hasResponded = true
        if (content) headers.set("content-type", content.type)
        resolve(new Response(content?.text, { status, headers }))
        complete()
      },
      stream,
      onGone: (listener) => void (state === "gone" ? listener() : goneListeners.push(listener))
    }

    if (request.signal.aborted) return onGone()
    request.signal.addEventListener("abort", onGone)
    endpoint.handle(exchange)
  })
