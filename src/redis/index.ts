/**
 * mcp-effect/redis: several replicas of one server behind a plain load balancer.
 */
export * as Replicas from "./Replicas.ts"
