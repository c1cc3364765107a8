const loopback = /^(localhost\.?|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i

/** Whether a host, as it stands in a URL, can only be this machine. */
export const isLoopback = (host: string): boolean => loopback.test(host)

/** A host to listen on, as it stands in a URL. */
export const inUrl = (host: string): string => (host.includes(":") && !host.startsWith("[") ? `[${host}]` : host)
