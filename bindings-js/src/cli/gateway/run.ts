// What a run behind the gate means for the request that it makes of the upstream.

import type { PaidRun } from '../../paid.js'
import { now } from './clock.js'
import type { Shop } from './shop.js'

/** The gate settles at the deadline, so a run that is to cost nothing must have failed by then. */
const DEADLINE_MARGIN_MS = 1000
/** A run that is cut off sooner has a deadline of its buyer's making, which counts as a cancellation. */
const FAIR_RUN_MS = 30_000

export type Run = Omit<PaidRun, 'maxAmount'> & { maxAmount?: string | undefined }

export const isCharged = (run: Run) => !run.free && !run.pass

/** What the upstream is told. */
export function factsOf(run: Run) {
  const { payer, idempotencyKey, attempt, maxAmount, deadline, pass } = run
  const facts = { payer, idempotencyKey, attempt, deadline, pass: pass && true }
  const all = Object.entries({ ...facts, maxAmount: isCharged(run) ? maxAmount : undefined })
  return Object.fromEntries(all.filter(([, value]) => value != null))
}

/**
 * The signal that stops a run: when its buyer leaves or its deadline comes, if it then costs nothing.
 * One that is paid for goes on, and is kept for collecting.
 */
export function watchRun({ core, settings }: Shop, run: Run, left: AbortSignal) {
  const stop = new AbortController()
  const mayCancel = () => core.runNow('mayCancel', { payer: run.payer ?? '', now: now() })
  const end = (isAllowed: () => boolean) => {
    release()
    if (!isCharged(run) || (!run.receipt && isAllowed())) stop.abort()
  }
  const giveUp = () => end(mayCancel)
  const runMs = untilDeadline(run.deadline ?? 0)
  const isOfferShort = Number(settings.options.maxTimeoutSeconds) * 1000 < 3 * FAIR_RUN_MS
  const timeOut = () => end(() => runMs >= FAIR_RUN_MS || isOfferShort || mayCancel())
  const timer = run.deadline && setTimeout(timeOut, runMs).unref()
  /** From here on, the gate decides what an end costs. */
  function release(): void {
    clearTimeout(timer)
    left.removeEventListener('abort', giveUp)
  }
  if (left.aborted) giveUp()
  else left.addEventListener('abort', giveUp)
  return { signal: stop.signal, release }
}

/** A channel's deadline may be weeks away, and a longer delay would fire at once. */
const untilDeadline = (deadline: number) =>
  Math.min(Math.max(deadline - Date.now() - DEADLINE_MARGIN_MS, 0), 2 ** 31 - 1)
