// Runs the official conformance suite on both roles, or on the one that is named: server or client.
const roles = ["server", "client"]
const chosen = process.argv.length > 2 ? process.argv.slice(2) : roles

if (!chosen.every((role) => roles.includes(role))) {
  console.error("Usage: npm run conformance -- [server | client]")
  process.exit(2)
}
if (Number.parseInt(process.versions.node) < 22) {
  console.error(`The conformance suite needs Node 22 or later; this is ${process.version}`)
  process.exit(2)
}

for (const role of chosen) {
  try {
    await (await import(`./${role}-suite.mjs`)).default()
  } catch (error) {
    console.error(error)
    process.exitCode = 1
  }
}
