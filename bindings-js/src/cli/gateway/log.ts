import { now } from './clock.js'

const QUIET_MS = 10_000
const MAX_REMEMBERED = 100

const saidAt = new Map<string, number>()

/** Tells the operator, though not as often as a crowd of buyers can cause the same thing. */
export function report(message: string): void {
  if (now() - (saidAt.get(message) ?? -QUIET_MS) < QUIET_MS) return
  if (saidAt.size >= MAX_REMEMBERED) saidAt.clear()
  saidAt.set(message, now())
  console.error(`farebox: ${message}`)
}
