// A chunk that has been sent is small to V8's heap, so some 80 MB of them pile up before a full
// collection. Collecting the young generation as they pass takes less time, and keeps memory flat.

import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

const COLLECT_EVERY_BYTES = 4 << 20

let collect: ((options: { type: 'minor' }) => void) | undefined
let passed = 0

export function notePassed(chunk: Uint8Array): void {
  passed += chunk.length
  if (passed < COLLECT_EVERY_BYTES) return
  passed = 0
  if (!collect) {
    setFlagsFromString('--expose-gc')
    collect = runInNewContext('globalThis.gc ?? (() => {})')
  }
  collect?.({ type: 'minor' })
}
