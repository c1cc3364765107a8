import { Schema } from "effect"
import { Tool } from "mcp-effect"

const success = Schema.String
export const Where = Tool.make("where", { success })
export const Slow = Tool.make("slow", { success })
export const Job = Tool.make("job", { input: { ends: Schema.Boolean }, success })
export const Question = Tool.make("question", { success })
