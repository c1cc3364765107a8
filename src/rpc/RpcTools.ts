/**
 * Tools from the procedures of an `RpcGroup`. `make` gives definitions, which a client can share, and `layer` serves
 * them through Effect's own `RpcServer`, with the handlers and middleware that the group already has.
 */
import type * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import * as Record from "effect/Record"
import * as OpenRpc from "effect/rpc/OpenRpc"
import type * as Rpc from "effect/rpc/Rpc"
import type * as RpcGroup from "effect/rpc/RpcGroup"
import { type FromServer, RequestId } from "effect/rpc/RpcMessage"
import * as RpcSchema from "effect/rpc/RpcSchema"
import * as RpcServer from "effect/rpc/RpcServer"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import * as Stream from "effect/Stream"
import type { Registry } from "../core/Registry.ts"
import type * as Definition from "../definition/Definition.ts"
import { type Details, headersOf, type Options } from "../internal/appRequest.ts"
import * as FlatInput from "../internal/flatInput.ts"
import { ensureNoneMissed } from "../internal/routerMiddleware.ts"
import type { JsonObject } from "../protocol/Wire.ts"
import { Ambient } from "../server/internal/handlerServices.ts"
import type { Needs } from "../server/internal/handlerTypes.ts"
import * as Tool from "../server/Tool.ts"

export type { Details, Options }

/** A procedure by its tag, alone or with details for its tool. */
export type Choice<Tag extends string> = Tag | (Details & { readonly rpc: Tag })

/** What `layer` needs of a derived tool. */
export interface Servable<Handlers> {
  /** For the compiler only. */
  readonly "~handlers"?: Handlers
  /** Where it comes from. */
  readonly source: Source
}

interface Source extends Pick<FlatInput.FlatInput, "split"> {
  readonly group: RpcGroup.RpcGroup<Rpc.AnyWithProps>
  readonly rpc: Rpc.AnyWithProps
}

/** The types of a procedure's tool. */
export type Types<R extends Rpc.AnyWithProps, Success> = FlatInput.Types<
  FlatInput.Add<{}, "payload", Exclude<R["payloadSchema"], Schema.Void>>,
  Success,
  Rpc.ErrorExit<R>
>

/** A procedure's tool. It is an ordinary one, which also knows its procedure. */
export interface RpcTool<T extends Definition.Types, Handlers> extends Tool.Tool<T>, Servable<Handlers> {}

/** The same for a streaming procedure. */
export interface StreamingRpcTool<T extends Definition.Types, Element, Handlers>
  extends Tool.Streaming<T, Element>, Servable<Handlers> {}

/** The tool for a procedure. */
export type ToolFor<R> = R extends Rpc.AnyWithProps
  ? R["successSchema"] extends RpcSchema.Stream<infer Element, infer _Error>
    ? StreamingRpcTool<Types<R, ReadonlyArray<Element["Type"]>>, Element["Type"], Rpc.ToHandler<R> | Rpc.Middleware<R>>
    : RpcTool<Types<R, Rpc.Success<R>>, Rpc.ToHandler<R> | Rpc.Middleware<R>>
  : never

type TagOf<Chosen> = Chosen extends { readonly rpc: infer Tag } ? Tag : Chosen

const { plain } = FlatInput

const derive = (group: Source["group"], choice: Choice<string>, name: string): Servable<unknown> => {
  const { rpc: tag, ...details }: Details & { readonly rpc: string } =
    typeof choice === "string" ? { rpc: choice } : choice
  const rpc = group.requests.get(tag)
  if (rpc === undefined) throw new TypeError(`${tag} cannot be the tool ${name}: the group has no such procedure`)

  const { annotations, errorSchema, middlewares, payloadSchema, successSchema } = rpc
  const parts = AST.isVoid(payloadSchema.ast) ? [] : [{ name: "payload", schema: payloadSchema }]
  const { fields, split } = FlatInput.make(name, parts)
  const stream = RpcSchema.isStreamSchema(successSchema) ? successSchema : undefined
  const errors = [errorSchema, stream?.error ?? Schema.Never, ...[...middlewares].map(({ error }) => error)]
  const summary = Context.getOrUndefined(annotations, OpenRpc.Summary)
  const options = {
    title: summary,
    description: Context.getOrUndefined(annotations, OpenRpc.Description) ?? summary,
    ...details,
    input: fields,
    failure: errors.filter(({ ast }) => !AST.isNever(ast)).map(plain)
  }
  const tool = stream
    ? Tool.stream(name, { ...options, element: plain(stream.success) })
    : Tool.make(name, { ...options, success: plain(successSchema) })
  return { ...tool, source: { group, rpc, split } }
}

/**
 * Defines a tool for each procedure that is named, and for no other. The keys are the tools' names.
 *
 * @example
 * ```ts
 * import * as Rpc from "effect/rpc/Rpc"
 * import * as RpcGroup from "effect/rpc/RpcGroup"
 * import * as Schema from "effect/Schema"
 * import { RpcTools } from "mcp-effect/rpc"
 *
 * const Notes = RpcGroup.make(Rpc.make("GetNote", { payload: { id: Schema.Int }, success: Schema.String }))
 *
 * const tools = RpcTools.make(Notes, { get_note: { rpc: "GetNote", annotations: { readOnlyHint: true } } })
 * ```
 */
export const make = <Rpcs extends Rpc.Any, const Choices extends { readonly [name: string]: Choice<Rpcs["_tag"]> }>(
  group: RpcGroup.RpcGroup<Rpcs>,
  choices: Choices
): { readonly [Name in keyof Choices]: ToolFor<Extract<Rpcs, { readonly _tag: TagOf<Choices[Name]> }>> } =>
  Record.map<string, Choice<string>, unknown>(choices, (choice, name) => derive(group as never, choice, name)) as never

/** How many elements a procedure may be ahead of its caller. */
const bufferSize = 16

/** An app may keep state by client id, and its own server counts up from zero. */
let lastClientId = 0

/** A procedure's elements, or its one result. Each call is a client of its own. */
const invoker = ({ group, rpc, split }: Source, options: Options) => {
  const isStream = RpcSchema.isStreamSchema(rpc.successSchema)
  // A payload from the network has passed the whole of its Schema, and so must this one.
  const codec = Schema.toCodecJson(plain(rpc.payloadSchema))
  const encode = Schema.encodeUnknownEffect(codec)
  const decode = Schema.decodeUnknownEffect(codec)

  const send = Effect.fnUntraced(function* (input: JsonObject, queue: Queue.Queue<unknown, unknown>) {
    const json = yield* Effect.mapError(encode((yield* split(input)).payload), FlatInput.invalidArguments)
    const payload = yield* Effect.mapError(decode(json), FlatInput.invalidArguments)
    const onFromServer = (response: FromServer<Rpc.AnyWithProps>): Effect.Effect<void> => {
      if (response._tag === "Chunk") return Queue.offerAll(queue, response.values)
      if (response._tag === "Defect") return Effect.catchCause(Effect.die(response.defect), fail)
      if (response._tag !== "Exit") return Effect.void
      const { exit } = response
      if (exit._tag === "Failure") return fail(exit.cause)
      return Effect.andThen(Queue.offerAll(queue, isStream ? [] : [exit.value]), Queue.end(queue))
    }
    const fail = (cause: Cause.Cause<unknown>): Effect.Effect<void> => Queue.failCause(queue, cause)
    const settings = { onFromServer, disableClientAcks: true, disableFatalDefects: true }
    const server = yield* RpcServer.makeNoSerialization(group, settings)
    const id = --lastClientId
    const request = { _tag: "Request", id: RequestId(id), tag: rpc._tag, payload, headers: yield* headersOf(options) }
    yield* server.write(id, request as never)
  })

  return (input: JsonObject): Stream.Stream<unknown, unknown> =>
    Stream.callback<unknown, unknown>((queue) => send(input, queue), { bufferSize })
}

const unguarded =
  "The app has router middleware that the server of RpcTools.layer was not given, so a tool could call a procedure " +
  "without the guard that its own route has. Provide the middleware's Layer around Server.layer and Http.layerRouter too."

/** A call passes no route but the server's, whose middleware is among the services that the server was built with. */
const checkMiddleware = Layer.fresh(Layer.effectDiscard(Ambient.use(({ built }) => ensureNoneMissed(built, unguarded))))

/**
 * Serves the tools for as long as the Layer lives. It needs the handlers and the middleware of their procedures.
 * The middleware sees the headers of the MCP request.
 *
 * @example
 * ```ts
 * import * as Effect from "effect/Effect"
 * import * as Layer from "effect/Layer"
 * import * as Rpc from "effect/rpc/Rpc"
 * import * as RpcGroup from "effect/rpc/RpcGroup"
 * import { RpcTools } from "mcp-effect/rpc"
 *
 * const Cache = RpcGroup.make(Rpc.make("Clear"))
 * const handlers = Cache.toLayer({ Clear: () => Effect.log("Cleared") })
 *
 * const features = RpcTools.layer(RpcTools.make(Cache, { clear_cache: "Clear" })).pipe(Layer.provide(handlers))
 * ```
 */
export const layer = <Tools extends { readonly [name: string]: Servable<unknown> }, R = never>(
  tools: Tools,
  options: Options<R> = {}
): Layer.Layer<never, never, Registry | Required<Tools[keyof Tools]>["~handlers"] | Needs<R>> => {
  type Untyped = Definition.Plain<JsonObject, unknown, unknown>
  const serve = (tool: Servable<unknown> & (Tool.Tool<Untyped> | Tool.Streaming<Untyped, unknown>)) => {
    const invoke = invoker(tool.source, options as Options)
    return "element" in tool
      ? tool.toLayer(invoke)
      : tool.toLayer((input) => Effect.map(Stream.runCollect(invoke(input)), ([result]) => result))
  }
  return Layer.mergeAll(
    options.ignoreOtherMiddleware ? Layer.empty : checkMiddleware,
    ...Object.values(tools).map((tool) => serve(tool as never))
  )
}
