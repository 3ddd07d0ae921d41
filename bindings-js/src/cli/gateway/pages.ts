// The paths that the gateway answers itself.

import { createHash, timingSafeEqual } from 'node:crypto'
import type { Store } from '../../stores/store.js'
import { type Backend, denial, deny, sendJson, type Visit } from './backend.js'
import { now, within } from './clock.js'
import type { Shop } from './shop.js'

/** Anyone may ask, so the upstream and the store are asked at most this often. */
const HEALTH_MS = 1000
const STORE_MS = 3000

const digest = (text: string) => createHash('sha256').update(text).digest()

export class Pages {
  readonly #token = process.env.FAREBOX_METRICS_TOKEN?.trim()
  #health: { at: number; checks: Promise<boolean[]> } | undefined

  constructor(
    readonly shop: Shop,
    readonly backend: Backend,
    readonly store: Store | undefined,
  ) {}

  async health({ response }: Visit): Promise<void> {
    if (!this.#health || now() - this.#health.at > HEALTH_MS) {
      this.#health = { at: now(), checks: Promise.all([this.backend.isUp(), this.#isStoreUp()]) }
    }
    const [upstream, store] = await this.#health.checks
    sendJson(response, upstream && store ? 200 : 503, { ok: upstream && store, upstream, store })
  }

  /** Even a count of requests tells the revenue, and behind a proxy every client looks local. */
  metrics({ request, response }: Visit): void {
    const given = /^Bearer +(.*)/i.exec(request.headers.authorization ?? '')?.[1] ?? ''
    if (this.#token && timingSafeEqual(digest(given), digest(this.#token))) {
      const headers = {
        'content-type': 'text/plain; version=0.0.4; charset=utf-8',
        'cache-control': 'no-store',
      }
      response.writeHead(200, headers).end(`${this.shop.metrics}`)
      return
    }
    response.setHeader('www-authenticate', 'Bearer')
    const message = "Send the gateway's FAREBOX_METRICS_TOKEN as a Bearer token. It must have one."
    deny(response, denial(401, 'unauthorized', message))
  }

  openapi({ response, admission: { origin } }: Visit): void {
    const { description } = this.shop.settings.options
    const catalogue = { ...this.backend.catalogue(), origin }
    if (typeof description === 'string') catalogue.title = description.toWellFormed()
    sendJson(response, 200, this.shop.core.runNow('openapi', catalogue))
  }

  async #isStoreUp(): Promise<boolean> {
    let isUp = false
    const read = async () => {
      await this.store?.get('gateway:health')
      isUp = true
    }
    await within(STORE_MS, read())
    return isUp
  }
}
