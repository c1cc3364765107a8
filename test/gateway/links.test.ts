import { expect } from "@effect/vitest"
import { Context, Effect, Layer, Schema, Stream } from "effect"
import { type Client, Content, Middleware, Prompt, Registry, Resource, Tool, Transport, type Wire } from "mcp-effect"
import { Gateway } from "mcp-effect/gateway"
import { gatewayOf, handshake, httpGatewayOf, stateless, test, upstreamOf } from "./support.ts"

const Link = Tool.make("link", { input: { uri: Schema.String } })
const linkTo = (uri: string): Wire.Content => ({ type: "resource_link", name: "it", uri })

/** It lists a document and a template, reads any URI at all, and links to whatever it is asked to. */
const serverNamed = (name: string) => {
  const anything = Registry.use(({ add }) =>
    add("resourceTemplates", {
      key: "{+any}",
      listing: { name: "any", uriTemplate: "{+any}" },
      unlisted: true,
      prefix: "",
      matches: () => true,
      handle: ({ uri }) => Effect.succeed({ contents: [Content.contents(uri, `${name} has ${uri}`)] })
    })
  )
  const features = Layer.mergeAll(
    Layer.effectDiscard(anything),
    Resource.make("doc://readme", { name: "readme" }).toLayer(() => Effect.succeed(`${name}'s readme`)),
    Resource.template("note://{id}", { name: "note", params: { id: Schema.String } }).toLayer(({ id }) =>
      Effect.succeed(`${name}'s note ${id}`)
    ),
    Link.toLayer(({ uri }) => Effect.succeed([linkTo(uri), uri])),
    Tool.make("view", { _meta: { ui: { resourceUri: "ui://view" } } }).toLayer(() => Effect.void),
    Prompt.make("cite").toLayer(() => Effect.succeed([linkTo("doc://readme")]))
  )
  return upstreamOf(name === "a" ? stateless : handshake, features)
}

/** `a` is mounted before `b`. */
const both = Effect.fnUntraced(function* (prefixOfA = "a_") {
  const [a, b] = [yield* serverNamed("a"), yield* serverNamed("b")]
  return { b, features: Layer.provide(b.mount({ name: "b", prefix: "b_" }), a.mount({ name: "a", prefix: prefixOfA })) }
})

const linkOf = (client: Client["Service"], tool: string, uri: string) =>
  Effect.map(client.callTool(tool, { uri }), ({ content }) => (content[0] as Wire.ResourceLink).uri)

const read = (client: Client["Service"], uri: string) =>
  Effect.map(client.readResource(uri), ({ contents: [item] }) => {
    expect(item!.uri).toBe(uri)
    return (item as { text: string }).text
  })

test("of merged mounts the first keeps a shared URI, although the second answers sooner", function* () {
  const [a, b] = [yield* serverNamed("a"), yield* serverNamed("b")]
  const slow = Layer.provide(
    Gateway.layer({ name: "a", prefix: "a_" }),
    Transport.client((accept) =>
      Effect.flatMap(Effect.delay(Layer.build(a.transport), 100), (built) =>
        Context.get(built, Transport.ClientTransport).connect(accept)
      )
    )
  )
  const client = yield* (yield* gatewayOf(Layer.merge(slow, b.mount({ name: "b", prefix: "b_" }))))(stateless)
  expect(yield* read(client, "doc://readme")).toBe("a's readme")
})

for (const [uri, fromA, fromB] of [
  ["doc://readme", "a's readme", "b's readme"],
  ["note://7", "a's note 7", "b's note 7"],
  ["export://7?as=csv#top", "a has export://7?as=csv#top", "b has export://7?as=csv#top"]
] as const) {
  for (const prefix of ["a_", ""]) {
    test(`two servers link to ${uri}, the first under "${prefix}", and each link reads its own server's`, function* () {
      const { features } = yield* both(prefix)
      const client = yield* (yield* gatewayOf(features))(stateless)
      const links = [yield* linkOf(client, `${prefix}link`, uri), yield* linkOf(client, "b_link", uri)]
      expect(yield* Effect.forEach(links, (link) => read(client, link))).toEqual([fromA, fromB])
      expect(links[0]).toBe(uri)
    })
  }
}

test("a link that nobody else has stays as it is, and can be read", function* () {
  const client = yield* (yield* gatewayOf((yield* both()).features))(handshake)
  expect((yield* Effect.flip(client.readResource("export://b/7"))).reason._tag).toBe("ResourceNotFound")
  expect(yield* linkOf(client, "b_link", "export://b/7")).toBe("export://b/7")
  expect(yield* read(client, "export://b/7")).toBe("b has export://b/7")
})

test("a link given without a session can be read at another replica, and a web address is left alone", function* () {
  const replica = Effect.flatMap(both(), ({ features }) =>
    Effect.flatMap(httpGatewayOf(features), (connect) => connect())
  )
  const [first, second] = [yield* replica, yield* replica]
  expect(yield* read(second, yield* linkOf(first, "b_link", "export://7"))).toBe("b has export://7")
  expect(yield* linkOf(first, "b_link", "https://example.com/7")).toBe("https://example.com/7")
})

test("the second server's URIs are qualified in lists, prompts, views and updates, and plain again in arguments", function* () {
  const { b, features } = yield* both()
  const client = yield* (yield* gatewayOf(features))(stateless)
  const qualified = "mcp-gateway://b/doc://readme"
  expect((yield* client.list("resources")).map(({ uri }) => uri)).toEqual(["doc://readme", qualified])
  expect((yield* client.list("resourceTemplates")).map(({ uriTemplate }) => uriTemplate)).toEqual([
    "mcp-gateway://b/note://{id}",
    "note://{id}"
  ])
  expect((yield* client.getPrompt("b_cite")).messages).toMatchObject([{ content: { uri: qualified } }])
  expect((yield* client.callTool("b_link", { uri: qualified })).content[1]).toMatchObject({ text: "doc://readme" })

  const views = (yield* client.list("tools")).flatMap(
    ({ _meta }) => (_meta?.ui as { resourceUri: string })?.resourceUri ?? []
  )
  expect(views).toEqual(["ui://view", "ui://mcp-gateway/b/ui://view"])
  expect(yield* Effect.forEach(views, (uri) => read(client, uri))).toEqual(["a has ui://view", "b has ui://view"])

  const changes = yield* client.subscribe({ resources: [qualified] })
  yield* b.registry.announce({ _tag: "ResourceUpdated", uri: "doc://readme" })
  expect(yield* Stream.runCollect(Stream.take(changes, 1))).toEqual([{ _tag: "ResourceUpdated", uri: qualified }])
})

test("a resource that middleware hides cannot be read as an unlisted one", function* () {
  const hidden = Middleware.visibleWhen((_, { key }) => key !== "doc://readme" && key !== "note://{id}")
  const client = yield* (yield* gatewayOf(hidden((yield* serverNamed("a")).mount({ name: "a" }))))(stateless)
  for (const uri of ["doc://readme", "note://7"]) {
    for (const form of [
      uri,
      `mcp-gateway://a/${uri}`,
      `ui://mcp-gateway/a/${uri}`,
      yield* linkOf(client, "link", uri)
    ]) {
      expect((yield* Effect.flip(client.readResource(form))).reason._tag).toBe("ResourceNotFound")
    }
  }
  expect(yield* read(client, "other://1")).toBe("a has other://1")
})
