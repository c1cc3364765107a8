/**
 * A proxy's 503 may come after the request has run. This header on our own 503 or 307 says that it did not. If `Retry-After` is 0
 * as well, another replica can take the request at once.
 */
export const notRunHeader = "mcp-not-run"
