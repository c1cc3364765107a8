// What the drivers send, as text, and how they check each answer.
export const [handshake, stateless] = ["2025-06-18", "2026-07-28"]

const clientInfo = { name: "bench", version: "1.0.0" }
const envelope = JSON.stringify({
  "io.modelcontextprotocol/protocolVersion": stateless,
  "io.modelcontextprotocol/clientCapabilities": {},
  "io.modelcontextprotocol/clientInfo": clientInfo
})

/** `params` is the text of the members of the params object. */
export const request = (revision, id, method, params = "") => {
  const meta = revision === stateless ? `${params && ","}"_meta":${envelope}` : ""
  return `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":{${params}${meta}}}`
}

export const opening = (revision, capabilities = {}) =>
  revision === stateless
    ? { method: "server/discover", params: "" }
    : {
        method: "initialize",
        params: JSON.stringify({ protocolVersion: revision, capabilities, clientInfo }).slice(1, -1)
      }

export const initialized = '{"jsonrpc":"2.0","method":"notifications/initialized"}'

/** A call of a tool. `check` gets the result, and says whether it is right. */
export const toolCall = (name, args, check) => ({
  method: "tools/call",
  name,
  params: `"name":"${name}","arguments":${args}`,
  check: (result) => !result.isError && check(result)
})

// effect/ai writes a string result as JSON, in quotes.
export const says =
  (expected) =>
  ({ content: [{ text }] }) =>
    text === expected || text === `"${expected}"`

/** The demo's three tools in turn, with arguments that differ from call to call. */
export const demoCall = (n) => {
  if (n % 3 === 0) return toolCall("echo", `{"text":"hello ${n}"}`, says(`hello ${n}`))
  if (n % 3 === 1) return toolCall("add", `{"a":${n},"b":2}`, says(`${n + 2}`))
  return toolCall("get_weather", '{"city":"Beijing"}', (result) => result.structuredContent.temperatureC === 22)
}

export const verify = (call, reply) => {
  if (!reply.result || call.check?.(reply.result) === false) {
    throw new Error(
      `Wrong answer to ${call.method} ${call.params.slice(0, 200)}: ${JSON.stringify(reply).slice(0, 400)}`
    )
  }
}
