/**
 * Cuts bytes into lines, in linear time and bounded memory, wherever the chunks happen to end.
 */

/** A line that was over the limit, and of which only the two ends were kept. */
export interface TooLarge {
  readonly excerpt: string
}

export interface Splitter {
  /** The lines that this chunk completes, without blank ones. */
  readonly push: (chunk: Uint8Array) => ReadonlyArray<string | TooLarge>
  /** The last line, if the input ended without a line break. */
  readonly end: () => ReadonlyArray<string | TooLarge>
}

const newline = 0x0a
const excerptBytes = 512

/** The pieces as one array. */
export const concat = (pieces: ReadonlyArray<Uint8Array>): Uint8Array => {
  if (pieces.length === 1) return pieces[0]!
  const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0))
  let at = 0
  for (const piece of pieces) {
    whole.set(piece, at)
    at += piece.length
  }
  return whole
}

const withoutBom = (line: string): string => (line.charCodeAt(0) === 0xfeff ? line.slice(1) : line)

export const splitter = (maxBytes: number): Splitter => {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true })
  // The start of a line that has not ended yet. Once that is too large, `head` is set and only its tail is kept.
  let pieces: Array<Uint8Array> = []
  let size = 0
  let head: string | undefined

  const hold = (piece: Uint8Array): void => {
    pieces.push(piece)
    size += piece.length
    if (head === undefined && size <= maxBytes) return
    head ??= decoder.decode(
      concat(pieces.slice(0, excerptBytes).map((each) => each.subarray(0, excerptBytes))).subarray(0, excerptBytes)
    )
    pieces = [concat(pieces.slice(-excerptBytes).map((each) => each.subarray(-excerptBytes))).slice(-excerptBytes)]
  }

  /** Decodes what is held and `rest` in one go: a newline byte is never part of a longer character. */
  const release = (rest: Uint8Array, lines: Array<string | TooLarge>): void => {
    const text = decoder.decode(concat([...pieces, rest]))
    if (head !== undefined) lines.push({ excerpt: withoutBom(head + text) })
    else for (const line of text.split("\n")) if (line.trim() !== "") lines.push(withoutBom(line))
    pieces = []
    size = 0
    head = undefined
  }

  const push: Splitter["push"] = (chunk) => {
    const lines: Array<string | TooLarge> = []
    let start = 0
    for (let first = chunk.indexOf(newline); first >= 0; first = chunk.indexOf(newline, start)) {
      const room = head === undefined ? maxBytes - size : -1
      const fits = first - start <= room
      // All the lines that together stay within the limit.
      const end = fits ? chunk.lastIndexOf(newline, start + room) : first
      if (!fits) hold(chunk.subarray(start, end))
      release(chunk.subarray(fits ? start : end, end), lines)
      start = end + 1
    }
    if (start < chunk.length) hold(chunk.subarray(start))
    return lines
  }

  return { push, end: () => push(Uint8Array.of(newline)) }
}
