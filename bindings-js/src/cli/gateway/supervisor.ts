// Keeps one process or connection alive.

import { setTimeout as sleep } from 'node:timers/promises'
import { now } from './clock.js'
import { report } from './log.js'
import type { Metrics } from './metrics.js'

const MIN_PAUSE_MS = 500
const MAX_PAUSE_MS = 5000

export interface Living {
  /** Says how, as in "exited with status 1". */
  ended: Promise<string>
  close(): Promise<void>
}

export class Supervisor<T extends Living> {
  /** Absent while it is down. */
  current: T | undefined
  #next: Promise<T> | undefined
  #isStopped = false

  constructor(
    readonly open: () => Promise<T>,
    readonly metrics: Metrics,
  ) {}

  /** Rejects if the first start fails. */
  async start(): Promise<void> {
    this.current = await this.open()
    void this.#keep()
  }

  /** While it is down, this waits for the next try, and fails with that. */
  async get(): Promise<T> {
    const living = this.current ?? (await this.#next)
    if (living && !this.#isStopped) return living
    throw new Error('A request came too late, as the gateway is stopping.')
  }

  async stop(): Promise<void> {
    this.#isStopped = true
    await this.current?.close()
  }

  async #keep(): Promise<void> {
    let [triedAt, pause] = [now(), MIN_PAUSE_MS]
    for (;;) {
      const how = await this.current?.ended
      this.current = undefined
      if (this.#isStopped) return
      if (how) report(`The upstream ${how}. Starting again.`)
      // Only a start that fails makes the pause longer, or a buyer who can crash it could keep it down.
      this.#next = sleep(Math.max(triedAt + pause - now(), 0)).then(() => {
        triedAt = now()
        return this.open()
      })
      try {
        this.current = await this.#next
        this.metrics.add('upstream_restarts_total')
        pause = MIN_PAUSE_MS
        if (this.#isStopped) await this.current.close()
      } catch (error) {
        report((error as Error).message)
        pause = Math.min(2 * pause, MAX_PAUSE_MS)
      }
    }
  }
}
