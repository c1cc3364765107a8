import { Methods } from "mcp-effect"

/** Every method that the engine knows, by name. */
export const methods = new Map<string, Methods.Request<any, any>>(
  [...Object.values(Methods), ...Object.values(Methods.lists), ...Object.values(Methods.listChanged)]
    .filter((method: any) => method.params)
    .map((method: any) => [method.name, method])
)
