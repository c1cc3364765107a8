// The features for either generation of the official SDK, which differ in how a handler reaches its request.
import { z } from "zod"
import { blobOf, mode, price, thousand } from "./shared.mjs"

const text = (value) => ({ content: [{ type: "text", text: value }] })

const Order = z.object({
  customer: z.object({
    name: z.string(),
    address: z.object({ street: z.string(), city: z.string(), country: z.enum(["NO", "CN", "US"]) })
  }),
  lines: z.array(
    z.object({
      sku: z.string(),
      quantity: z.int(),
      cents: z.int(),
      tags: z.array(z.string()),
      note: z.string().optional()
    })
  )
})
const Priced = z.object({
  customer: z.string(),
  total: z.int(),
  lines: z.array(z.object({ sku: z.string(), cents: z.int() }))
})
const form = {
  message: "Sure?",
  requestedSchema: { type: "object", properties: { sure: { type: "boolean" } }, required: ["sure"] }
}

export const withFeatures = (server, { ResourceTemplate, metaOf, notifyOf }) => {
  const features = {
    tools: () => {
      for (const n of thousand) {
        const inputSchema = z.object({ query: z.string(), limit: z.int().optional() })
        server.registerTool(`tool_${n}`, { description: `Searches shelf ${n}.`, inputSchema }, () => ({ content: [] }))
      }
    },
    templates: () => {
      for (const n of thousand) {
        const template = new ResourceTemplate(`shop://shelf${n}/{id}`, { list: undefined })
        server.registerResource(`shelf${n}`, template, {}, (uri, { id }) => ({
          contents: [{ uri: uri.href, text: `${n}/${id}` }]
        }))
      }
    },
    mixed: () => {
      server.registerTool("price", { inputSchema: Order, outputSchema: Priced }, (order) => {
        const priced = price(order)
        return { ...text(JSON.stringify(priced)), structuredContent: priced }
      })
      server.registerTool("echo", { inputSchema: z.object({ text: z.string() }) }, (args) => text(args.text))
      server.registerTool("image", { inputSchema: z.object({ megabytes: z.int() }) }, ({ megabytes }) => ({
        content: [{ type: "image", mimeType: "image/png", data: blobOf(megabytes).toString("base64") }]
      }))
      server.registerTool("steps", {}, async (request) => {
        const { progressToken } = metaOf(request)
        for (let progress = 1; progress <= 100; progress++) {
          await notifyOf(request)({ method: "notifications/progress", params: { progressToken, progress, total: 100 } })
        }
        return { content: [] }
      })
      server.registerTool("touch", {}, async () => {
        await server.server.sendResourceUpdated({ uri: "shop://stock" })
        return { content: [] }
      })
      server.registerResource("stock", "shop://stock", {}, (uri) => ({ contents: [{ uri: uri.href, text: "" }] }))
      server.registerTool("confirm", {}, async () => text(`${(await server.server.elicitInput(form)).content.sure}`))
    }
  }
  features[mode]()
  return server
}
