/**
 * The wire of the skills extension, for both roles.
 */
import * as Schema from "effect/Schema"
import { type Methods, Validator, Wire } from "../../index.ts"

export const extensionId: string = "io.modelcontextprotocol/skills"

export const directoryType: string = "inode/directory"

/** The file at the root of every skill. */
export const manifestName: string = "SKILL.md"

/** The YAML header of a SKILL.md, whole. */
export interface Frontmatter {
  readonly name: string
  readonly description: string
  readonly [field: string]: unknown
}

/** One file of a skill. */
export interface SkillResource {
  readonly uri: string
  /** `sha256:` and 64 hexadecimal digits. */
  readonly digest: string
  readonly size: number
}

/** What a server says about a skill. */
export interface Skill {
  /** The URI of its SKILL.md. */
  readonly uri: string
  readonly frontmatter: Frontmatter
  /** Every file, or `dynamic` if they are generated and so have no digests. */
  readonly resources: ReadonlyArray<SkillResource> | "dynamic"
}

/** The URI of a skill's directory, with a slash at the end. */
export const rootOf = ({ uri }: Pick<Skill, "uri">): string => uri.slice(0, -manifestName.length)

const problemWith = (skill: Skill): string | undefined => {
  const { frontmatter, resources, uri } = skill
  if (!uri.endsWith(`/${frontmatter.name}/${manifestName}`))
    return `its uri does not end in its name and ${manifestName}`
  if (resources === "dynamic") return undefined
  const uris = new Set(resources.map((file) => file.uri))
  if (!uris.has(uri) || uris.size < resources.length)
    return `its resources must have each file once, ${manifestName} too`
  const outside = [...uris].find((each) => !each.startsWith(rootOf(skill)) || /\/(\.|%2e){2}(\/|$)/i.test(each))
  return outside && `${outside} is outside its directory`
}

const SkillResource = Schema.Struct({
  uri: Schema.String,
  digest: Schema.String.check(Schema.isPattern(/^sha256:[0-9a-f]{64}$/)),
  size: Schema.Int.check(Schema.isGreaterThanOrEqualTo(0))
})

const Skill = Schema.Struct({
  uri: Schema.String,
  frontmatter: Schema.StructWithRest(Schema.Struct({ name: Schema.String, description: Schema.String }), [
    Schema.Record(Schema.String, Schema.Unknown)
  ]),
  resources: Schema.Union([Schema.Array(SkillResource), Schema.Literal("dynamic")])
}).check(Schema.makeFilter(problemWith))

export const skill: Validator.Validator<Skill> = Validator.wire(Skill)

export const resource: Validator.Validator<Wire.Resource> = Validator.wire(Wire.listings.resources)

/** Items are checked one by one, so that a bad one hides no other. */
export type Page<Key extends string> = { readonly [K in Key]: ReadonlyArray<unknown> } & Wire.Cacheable & {
    readonly nextCursor?: string | undefined
  }

const cursor = Schema.optional(Schema.String)
const items = Schema.Array(Schema.Unknown)

export const List: Methods.Request<Wire.PageParams, Page<"skills">> = {
  name: "skills/list",
  params: Validator.wire(Wire.PageParams),
  result: Validator.wire(Schema.Struct({ skills: items, nextCursor: cursor })),
  cacheable: true
}

export const Get: Methods.Request<Wire.UriParams, { readonly skill: Skill }> = {
  name: "skills/get",
  params: Validator.wire(Schema.Struct({ uri: Schema.String })),
  result: Validator.wire(Schema.Struct({ skill: Skill })),
  cacheable: true
}

export const ReadDirectory: Methods.Request<Wire.PageParams & { readonly uri: string }, Page<"resources">> = {
  name: "resources/directory/read",
  params: Validator.wire(Schema.Struct({ uri: Schema.String, cursor })),
  result: Validator.wire(Schema.Struct({ resources: items, nextCursor: cursor })),
  cacheable: true
}
