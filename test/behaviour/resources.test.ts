import { expect, it } from "@effect/vitest"
import { Effect, Exit, Layer, Schema, Scope, Stream } from "effect"
import { Call, Content, Methods, Prompt, Registry, Resource, Tool } from "mcp-effect"
import { forEachPair } from "../support/pairs.ts"

class Locked extends Schema.TaggedError<Locked>()("Locked", { id: Schema.Int }) {}

const Readme = Resource.make("docs://readme", { name: "readme", mimeType: "text/plain" })
const readme = Readme.toLayer(() => Effect.succeed("Hello"))
const Note = Resource.template("notes://{id}{?lang,tags*}", {
  name: "note",
  params: { id: Schema.Int, lang: Schema.optional(Schema.String), tags: Schema.Array(Schema.String) },
  success: Schema.Json,
  failure: Locked
})
const languages = Array.from({ length: 150 }, (_, index) => `l${index}`)
const note = Note.toLayer(
  (params) =>
    params.id === 404
      ? Resource.notFound
      : params.id === 423
        ? Effect.fail(new Locked({ id: 423 }))
        : Effect.succeed(params as Schema.Json),
  { complete: { lang: (typed) => Effect.succeed(languages.filter((name) => name.startsWith(typed))) } }
)
const Review = Prompt.make("review", {
  input: { code: Schema.String.annotate({ description: "The code" }), depth: Schema.optional(Schema.Int) }
})
const review = Review.toLayer(
  ({ code, depth = 1 }) =>
    Effect.succeed([`${code}/${depth + 1}`, { role: "assistant", content: Content.text("Sure") }] as const),
  {
    complete: { code: (typed, others) => Effect.succeed([typed + others.depth]) }
  }
)

forEachPair(({ connect, revision, serve }) => {
  it.live("reads text and bytes", () =>
    Effect.gen(function* () {
      const Logo = Resource.make("docs://logo", { name: "logo", success: Schema.Uint8Array, mimeType: "image/png" })
      const client = yield* connect(
        Layer.merge(
          readme,
          Logo.toLayer(() => Effect.succeed(Uint8Array.of(0, 255)))
        )
      )
      expect(yield* client.read(Readme)).toEqual([{ uri: "docs://readme", mimeType: "text/plain", text: "Hello" }])
      expect(yield* client.read(Logo)).toEqual(Uint8Array.of(0, 255))
      expect((yield* client.readResource("docs://logo")).contents).toEqual([
        { uri: "docs://logo", mimeType: "image/png", blob: "AP8=" }
      ])
      expect((yield* client.list("resources")).map(({ name }) => name)).toEqual(["logo", "readme"])
    })
  )

  it.live("decodes a template's parameters, with query keys in any order or absent", () =>
    Effect.gen(function* () {
      const client = yield* connect(note)
      const params = { id: 7, lang: "a b/北%20", tags: ["x,y", "z"] }
      expect(yield* client.read(Note, params)).toEqual(params)
      expect(yield* client.read(Note, { id: 7, tags: [] })).toEqual({ id: 7, tags: [] })
      expect((yield* client.readResource("notes://7?tags=t&lang=en")).contents).toMatchObject([
        { text: '{"id":7,"lang":"en","tags":["t"]}' }
      ])
      expect((yield* Effect.flip(client.readResource("notes://seven"))).reason).toMatchObject({
        _tag: "InvalidParams",
        message: expect.stringContaining("id:")
      })
      expect(yield* Effect.flip(client.read(Note, { id: 423, tags: [] }))).toBeInstanceOf(Locked)
    })
  )

  it.live("gives a missing resource the revision's code, and one reason", () =>
    Effect.gen(function* () {
      const client = yield* connect(note)
      for (const uri of ["other://1", "notes://404"]) {
        const { reason } = yield* Effect.flip(client.readResource(uri))
        expect(reason).toMatchObject({
          _tag: "ResourceNotFound",
          code: revision.stateless ? -32602 : -32002,
          data: { uri }
        })
      }
    })
  )

  it.live("fills in a prompt from typed arguments", () =>
    Effect.gen(function* () {
      const client = yield* connect(review)
      expect((yield* client.list("prompts"))[0]!.arguments).toEqual([
        { name: "code", description: "The code", required: true },
        { name: "depth", required: false }
      ])
      expect(yield* client.prompt(Review, { code: "x", depth: 2 })).toEqual([
        { role: "user", content: { type: "text", text: "x/3" } },
        { role: "assistant", content: { type: "text", text: "Sure" } }
      ])
      for (const [depth, text] of [
        ["", "x/2"],
        [null, "x/2"],
        [4, "x/5"]
      ]) {
        expect(
          (yield* client.getPrompt("review", { code: "x", depth: depth as string })).messages[0]!.content
        ).toMatchObject({ text })
      }
      expect((yield* Effect.flip(client.getPrompt("review"))).message).toContain("code: Expected string, got nothing")
    })
  )

  it.live("completes arguments and parameters", () =>
    Effect.gen(function* () {
      const client = yield* connect(Layer.merge(note, review))
      expect((yield* client.complete(Review, { name: "code", value: "a" }, { depth: "3" })).values).toEqual(["a3"])
      expect((yield* client.complete(Review, { name: "depth", value: "" })).values).toEqual([])
      expect(yield* client.complete(Note, { name: "lang", value: "l" })).toEqual({
        values: languages.slice(0, 100),
        total: 150,
        hasMore: true
      })
    })
  )

  it.live("pages lists in a stable order", () =>
    Effect.gen(function* () {
      const tools = ["d", "b", "e", "a", "c"].map((name) => Tool.make(name).toLayer(() => Effect.void))
      const client = yield* (yield* serve(Layer.mergeAll(Layer.empty, ...tools), { pageSize: 2 })).connect()
      expect((yield* client.list("tools")).map(({ name }) => name).join("")).toBe("abcde")
      expect((yield* Stream.runCollect(Stream.take(client.stream("tools"), 3))).length).toBe(3)
      expect((yield* client.request(Methods.lists.tools, {})).tools.length).toBe(2)
      expect((yield* Effect.flip(client.request(Methods.lists.tools, { cursor: "nonsense" }))).reason._tag).toBe(
        "InvalidParams"
      )
    })
  )

  it.live("marks as public only what does not depend on the caller", () =>
    Effect.gen(function* () {
      const cache = { ttl: "1 minute", public: true } as const
      const features = Layer.mergeAll(
        readme,
        Resource.make("a://same", { name: "same", cache }).toLayer(() => Effect.succeed("")),
        Resource.make("a://mine", { name: "mine", cache }).toLayer(() => Effect.as(Call.caller, ""))
      )
      const client = yield* connect(features)
      const hints = yield* Effect.forEach(["docs://readme", "a://same", "a://mine"], (uri) =>
        Effect.map(client.readResource(uri), (r) => [r.ttlMs, r.cacheScope])
      )
      const none = [undefined, undefined]
      expect(hints).toEqual(
        revision.stateless
          ? [
              [0, "private"],
              [60_000, "public"],
              [60_000, "private"]
            ]
          : [none, none, none]
      )
    })
  )

  it.live("announces an entry's coming and going", () =>
    Effect.gen(function* () {
      const { connect, server } = yield* serve(readme)
      const client = yield* connect()
      const changes = yield* client.subscribe({ lists: ["resources"] })
      const scope = yield* Scope.make()
      yield* Layer.buildWithScope(note, scope).pipe(Effect.provideService(Registry, server.registry))
      expect(yield* Stream.runCollect(Stream.take(changes, 1))).toEqual([{ _tag: "ListChanged", list: "resources" }])
      expect((yield* client.list("resourceTemplates")).length).toBe(1)
      yield* Scope.close(scope, Exit.void)
      yield* Stream.runHead(changes)
      expect(yield* client.list("resourceTemplates")).toEqual([])
    })
  )

  it.live("sends a resource's updates to its subscribers alone", () =>
    Effect.gen(function* () {
      const Touch = Tool.make("touch", { input: { uri: Schema.String } })
      const client = yield* connect(
        Layer.mergeAll(
          note,
          Touch.toLayer(({ uri }) => Resource.updated(uri))
        )
      )
      const [one, ten] = [
        yield* client.subscribe({ resources: ["notes://1"] }),
        yield* client.subscribe({ resources: ["notes://10"] })
      ]
      yield* Effect.scoped(client.subscribe({ resources: ["notes://1"] }))
      for (const uri of ["notes://2", "notes://10", "notes://1"]) yield* client.call(Touch, { uri })
      expect(yield* Stream.runCollect(Stream.take(one, 1))).toEqual([{ _tag: "ResourceUpdated", uri: "notes://1" }])
      expect(yield* Stream.runCollect(Stream.take(ten, 1))).toEqual([{ _tag: "ResourceUpdated", uri: "notes://10" }])
      expect((yield* Effect.flip(client.subscribe({ resources: ["other://1"] }))).reason._tag).toBe("ResourceNotFound")
    })
  )
})
