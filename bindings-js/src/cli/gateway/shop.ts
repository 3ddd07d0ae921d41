// The gateway's rules and its gate, which both kinds of upstream are sold through.

import type { GatewayPlan, GatewayPriceTag, GatewayRule } from '../../boundary.generated.js'
import type { Service } from '../../driver/service.js'
import { createGate, type PaymentGate } from '../../gate.js'
import type { PaymentGateOptions } from '../../options.js'
import { priceMeta } from '../../paid.js'
import { runtime } from '../../runtime.js'
import type { Store } from '../../stores/store.js'
import type { FailedEvent, PaidEvent } from '../../wire.generated.js'
import { badSetting } from '../flags.js'
import type { Metrics } from './metrics.js'
import type { Settings } from './settings.js'

type Options = Record<string, unknown>

/** A gate must have an amount. No rule is left to charge this one. */
const UNUSED_AMOUNT = '1'

export interface ShopParts {
  core: Service<'gateway'>
  settings: Settings
  store: Store | undefined
  metrics: Metrics
  /** Hears of work that the gateway must see through before it exits. */
  keep(work: Promise<unknown>): void
}

export class Shop {
  readonly core: Service<'gateway'>
  readonly plan: GatewayPlan
  readonly settings: Settings
  readonly metrics: Metrics
  readonly gate: PaymentGate
  /** For each rule, what `tools/list` shows of its price. Nothing for a free one. */
  readonly priceMetas: Options[]
  readonly #hasAmount: boolean

  constructor({ core, settings, store, metrics, keep }: ShopParts) {
    this.core = core
    this.plan = core.runNow('plan', null)
    this.settings = settings
    this.metrics = metrics
    const given = settings.forGate()
    const { accept } = given
    const entries: Options[] = Array.isArray(accept) ? accept : [given]
    const hasAmount = (entry: Options) => (entry?.amount ?? entry?.price) != null
    const filled = (entry: Options) => ({
      token: 'USDC',
      ...entry,
      ...(!hasAmount(entry) && { amount: UNUSED_AMOUNT }),
    })
    this.#hasAmount = entries.every(hasAmount)
    const options = {
      flow: 'authorization',
      ...(Array.isArray(accept) ? { ...given, accept: accept.map(filled) } : filled(given)),
      store,
      waitUntil: keep,
      onPaid: alongside(given.onPaid, (event: PaidEvent) => metrics.countSale(event)),
      onFailed: alongside(given.onFailed, ({ code }: FailedEvent) => metrics.countFailure(code)),
    }
    this.gate = settings.checking(() => createGate(runtime, options as PaymentGateOptions))
    this.priceMetas = this.plan.rules.map((rule) =>
      rule.isFree
        ? {}
        : this.withOptionsOf(rule, ({ discovery, ...sold }) => {
            if (discovery === undefined || !this.plan.isMcp) return priceMeta(this.gate, sold)
            throw badSetting('`discovery`', 'is for routes. For tools, set it at the top level')
          }),
    )
  }

  /** Gives `make` the `price`, `pass` and `discovery` of a rule. Its errors then name that rule. */
  withOptionsOf<T>(rule: GatewayRule, make: (options: Options) => T): T {
    const value = rule.key === null ? rule.price : Object(this.settings.options.prices)[rule.key]
    const { description: _, ...options } = typeof value === 'object' ? value : { price: value }
    const checked = () => {
      if ('price' in options || this.#hasAmount) return make(options)
      throw badSetting('`price`', 'is missing. Give one, or a top-level amount')
    }
    const rename = (message: string) =>
      message.replace(
        /`((price|pass|discovery)\b[^`]*)`/,
        `The $1 of ${rule.label.replaceAll('$', '$$$$')}`,
      )
    return this.settings.checking(checked, rename)
  }

  priceTags(rule: number): GatewayPriceTag[] {
    return Object(this.priceMetas[rule]?.['farebox/price']).accepts ?? []
  }
}

/** Anything but a function is left for the gate to refuse. */
function alongside<Event>(theirs: unknown, ours: (event: Event) => void): unknown {
  if (theirs != null && typeof theirs !== 'function') return theirs
  return (event: Event) => {
    ours(event)
    return theirs?.(event)
  }
}
