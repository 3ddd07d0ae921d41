// Prometheus' text format. Its client libraries count in floats, which money must not be.

import type { PaidEvent } from '../../wire.generated.js'

export type Outcome = 'free' | 'paid' | 'challenged' | 'failed' | 'refused' | 'limited'

type Labels = Record<string, string>

const BUCKETS = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, Infinity]
/** In each family. A facilitator may make up its own codes. */
const MAX_SERIES = 10_000

const FAMILIES = {
  requests_total: ['counter', 'Requests, by their rule and how they ended.'],
  request_seconds: ['histogram', 'From the head of a request to the end of its response.'],
  sales_total: ['counter', 'Payments that have settled.'],
  revenue_units_total: ['counter', "What they paid, in the token's smallest unit."],
  payment_failures_total: ['counter', 'Payments that were refused or are owed, by their code.'],
  upstream_failures_total: ['counter', 'Requests that the upstream did not answer.'],
  upstream_restarts_total: ['counter', 'Times that the upstream was started or connected again.'],
  requests_in_flight: ['gauge', 'Requests that are being served.'],
  upstream_sessions: ['gauge', "Buyers' own sessions of an MCP server."],
} as const

type Family = keyof typeof FAMILIES

const quote = (text: string) => `"${text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`
const braces = (labels: Labels) => {
  const pairs = Object.entries(labels).map(([name, text]) => `${name}=${quote(text)}`)
  return pairs.length > 0 ? `{${pairs}}` : ''
}

export class Metrics {
  readonly #counts = new Map<Family, Map<string, bigint>>()
  readonly #gauges = new Map<Family, () => number>()
  readonly #durations = new Map<string, { counts: number[]; sum: number }>()

  add(family: Family, labels: Labels = {}, amount = 1n): void {
    const series = this.#counts.get(family) ?? new Map<string, bigint>()
    this.#counts.set(family, series)
    const key = braces(labels)
    if (series.has(key) || series.size < MAX_SERIES)
      series.set(key, (series.get(key) ?? 0n) + amount)
  }

  watch(family: Family, read: () => number): void {
    this.#gauges.set(family, read)
  }

  /** `rule` is empty for a request that had none. */
  countRequest(rule: string, outcome: Outcome, ms: number): void {
    this.add('requests_total', { rule, outcome })
    if (!rule) return
    const durations = this.#durations.get(rule) ?? { counts: BUCKETS.map(() => 0), sum: 0 }
    this.#durations.set(rule, durations)
    durations.sum += ms / 1000
    durations.counts = durations.counts.map(
      (count, at) => count + Number(ms / 1000 <= (BUCKETS[at] ?? 0)),
    )
  }

  countSale({ tool = '', network, asset, amount }: PaidEvent): void {
    this.add('sales_total', { tool, network, asset })
    this.add('revenue_units_total', { tool, network, asset }, BigInt(amount))
  }

  countFailure(code: string): void {
    this.add('payment_failures_total', { code })
  }

  toString(): string {
    const lines = Object.entries(FAMILIES).flatMap(([family, [type, help]]) => [
      `# HELP farebox_${family} ${help}`,
      `# TYPE farebox_${family} ${type}`,
      ...this.#samples(family as Family).map((sample) => `farebox_${family}${sample}`),
    ])
    return `${lines.join('\n')}\n`
  }

  #samples(family: Family): string[] {
    if (family === 'request_seconds') {
      return [...this.#durations].flatMap(([rule, { counts, sum }]) => [
        ...BUCKETS.map((bound, at) => {
          const le = bound === Infinity ? '+Inf' : `${bound}`
          return `_bucket${braces({ rule, le })} ${counts[at]}`
        }),
        `_sum${braces({ rule })} ${sum}`,
        `_count${braces({ rule })} ${counts.at(-1)}`,
      ])
    }
    const gauge = this.#gauges.get(family)
    if (gauge) return [` ${gauge()}`]
    return [...(this.#counts.get(family) ?? [])].map(([labels, count]) => `${labels} ${count}`)
  }
}
