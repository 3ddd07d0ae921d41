// The links that buyers have to themselves. Those who pay and those who do not have separate
// places, so that neither can crowd out the other.

import type { GatewayPlan } from '../../../boundary.generated.js'
import { deferred } from '../../../driver/deferred.js'
import { now, within } from '../clock.js'
import type { Link } from './link.js'
import { INTERNAL_ERROR, RpcError } from './rpc.js'

const WAIT_MS = 15_000

export const busy = () => new RpcError(INTERNAL_ERROR, 'The server is busy. Try again shortly.')

export interface Claim {
  /** Without one, the link serves one request and is closed. */
  owner: string | undefined
  isPaid: boolean
  signal: AbortSignal
  open(): Promise<Link>
}

interface Place {
  opening: Promise<Link>
  link?: Link
  isPaid: boolean
  requests: number
  paidRequests: number
  usedAt: number
  idle?: NodeJS.Timeout
}

export class Pool {
  readonly #places = new Map<string | symbol, Place>()
  #freed = deferred<void>()
  /** Unpaid processes start one at a time, which leaves the machine to those that pay. */
  #unpaidStart: Promise<unknown> = Promise.resolve()
  #isClosed = false

  constructor(
    readonly plan: GatewayPlan,
    readonly isOfProcesses: boolean,
  ) {}

  get size(): number {
    return this.#places.size
  }

  find(owner: string | undefined): Link | undefined {
    return owner === undefined ? undefined : this.#places.get(owner)?.link
  }

  async use<T>(claim: Claim, work: (link: Link) => Promise<T>): Promise<T> {
    const key = claim.owner ?? Symbol()
    let place = this.#take(key, claim)
    for (const began = now(); !place; place = this.#take(key, claim)) {
      if (now() - began >= WAIT_MS) throw busy()
      // A link also becomes free to take when it asks a question, which nothing announces.
      await within(1000, this.#freed.promise)
      claim.signal.throwIfAborted()
    }
    clearTimeout(place.idle)
    place.requests++
    place.paidRequests += Number(claim.isPaid)
    // Free calls must not keep a place among those who pay.
    if (claim.isPaid || !place.isPaid) place.usedAt = now()
    try {
      return await work(await place.opening)
    } finally {
      place.requests--
      place.paidRequests -= Number(claim.isPaid)
      const close = () => void this.#remove(key, place)
      if (claim.owner === undefined) close()
      else if (place.requests === 0) place.idle = setTimeout(close, this.plan.idleMs).unref()
      this.#announce()
    }
  }

  async release(owner: string): Promise<void> {
    await this.#remove(owner, this.#places.get(owner))
  }

  async close(): Promise<void> {
    this.#isClosed = true
    await Promise.all([...this.#places].map(([key, place]) => this.#remove(key, place)))
  }

  #take(key: string | symbol, { isPaid, open }: Claim): Place | undefined {
    if (this.#isClosed) throw busy()
    const own = this.#places.get(key)
    if (own && (own.isPaid || !isPaid)) return own
    const room = this.#makeRoom(isPaid)
    if (own && room) own.isPaid = true
    if (own || !room) return own

    const isQueued = this.isOfProcesses && !isPaid
    const opening = Promise.all([room, isQueued && this.#unpaidStart]).then(() => {
      if (this.#places.get(key) !== place) throw busy()
      return open()
    })
    const place: Place = { opening, isPaid, requests: 0, paidRequests: 0, usedAt: now() }
    this.#places.set(key, place)
    const forget = () => this.#remove(key, place)
    const opened = opening.then((link) => {
      place.link = link
      void link.ended.then(forget)
    }, forget)
    if (isQueued) this.#unpaidStart = opened
    return place
  }

  /** Gives what to wait for before a link is opened, or nothing if there is no room. */
  #makeRoom(isPaid: boolean): Promise<void> | undefined {
    const alike = [...this.#places].filter(([, place]) => place.isPaid === isPaid)
    if (alike.length < (isPaid ? this.plan.maxSessions : this.plan.maxFreeSessions))
      return Promise.resolve()
    const mayGo = (place: Place) =>
      place.requests === 0 || (isPaid && (place.paidRequests === 0 || place.link?.isAsking))
    const [oldest] = alike
      .filter(([, place]) => mayGo(place))
      .sort(([, a], [, b]) => Math.sign(a.requests) - Math.sign(b.requests) || a.usedAt - b.usedAt)
    return oldest && this.#remove(...oldest)
  }

  async #remove(key: string | symbol, place: Place | undefined): Promise<void> {
    if (!place || this.#places.get(key) !== place) return
    this.#places.delete(key)
    clearTimeout(place.idle)
    this.#announce()
    const link = await place.opening.catch(() => undefined)
    await link?.close()
  }

  #announce(): void {
    this.#freed.resolve()
    this.#freed = deferred()
  }
}
