// Preloaded into a server. It answers SIGUSR2 with the memory that survives a collection.
process.on("SIGUSR2", () => {
  globalThis.gc()
  const { external, heapUsed } = process.memoryUsage()
  console.error(`Retained ${heapUsed + external}`)
})
