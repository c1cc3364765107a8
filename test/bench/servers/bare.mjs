import { answer } from "./bare-answer.mjs"

let rest = ""
process.stdin.setEncoding("utf8").on("data", (chunk) => {
  if (!chunk.includes("\n")) return void (rest += chunk)
  const lines = (rest + chunk).split("\n")
  rest = lines.pop()
  process.stdout.write(lines.map(answer).join(""))
})
