/**
 * Buffers to encode large frames into. Fresh memory for each would cost a page fault every 4 KiB, and finding its
 * size would cost a pass over the text.
 */

const spareSize = 256 * 1024
const spares: Array<Buffer> = []
/** How many more may be made. Beyond that, a frame that waits for a slow reader takes only its own size. */
let unmade = 16

/** From this length on, a text is worth one. */
export const largeText = 16_384

/** A buffer with room for this text in UTF-8 and one byte more, if there is one. A UTF-16 unit takes at most three bytes. */
export const take = (text: string): Buffer | undefined => {
  if (3 * text.length >= spareSize) return undefined
  if (spares.length > 0 || unmade === 0) return spares.pop()
  unmade--
  return Buffer.allocUnsafeSlow(spareSize)
}

/** Only for when nothing holds any part of the buffer. */
export const giveBack = (spare: Buffer): void => void spares.push(spare)
