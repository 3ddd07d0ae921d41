// What the core's `sellerCli` service asks of a terminal.

import { createInterface } from 'node:readline'
import type { Ending } from '../../boundary.generated.js'

// Each write hears of its own failure.
process.stdout.on('error', () => {})

/** Gives false once nobody reads, as after `| head`. */
export function print(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error) => {
      if (error && Object(error).code !== 'EPIPE') reject(error)
      else resolve(!error)
    })
  })
}

export async function ask(question: string): Promise<string> {
  process.stderr.write(question)
  const lines = createInterface({ input: process.stdin })
  const { value = '' } = await lines[Symbol.asyncIterator]().next()
  lines.close()
  return value
}

export function end({ note, status }: Ending): void {
  if (note) console.error(note)
  process.exitCode = status
}
