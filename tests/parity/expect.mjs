// What a case may say about how it must end, and the judge of that. See README.md.

import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { root } from '../rig/paths.mjs'

/** The manual's codes that come with a new challenge. */
export const REFUSALS = readFileSync(join(root, 'docs/errors.md'), 'utf8')
  .split('\n')
  .filter((row) => /^\|[^|]*\| 402 /.test(row))
  .flatMap((row) => row.split('|')[1].match(/\w+/g))

const codeIn = (challenge) => challenge.error?.split(':')[0] ?? 'challenge'

function overMcp({ isError, content, _meta }) {
  if (_meta?.['farebox/status']) return _meta['farebox/status'].code
  if (_meta?.['x402/error']) return codeIn(_meta['x402/error'])
  if (isError && JSON.stringify(content).includes('SETTLEMENT_FAILED')) return 'SETTLEMENT_FAILED'
  if (isError) return 'fulfill_failed'
  if (_meta?.['x402/payment-response']?.success) return 'served'
}

function overHttp({ status, headers }) {
  const header = Object.fromEntries(headers)
  if (header['farebox-status']) return header['farebox-status']
  if (status === 402) return codeIn(JSON.parse(Buffer.from(header['payment-required'], 'base64')))
  if (status < 400 && header['payment-response']) return 'served'
}

function overA2a([{ status }]) {
  const { metadata } = status.message
  if (metadata['farebox/status']) return metadata['farebox/status'].code
  if (metadata['x402.payment.required']) {
    return metadata['x402.payment.receipts']?.[0].errorReason ?? 'challenge'
  }
  if (/completed$/i.test(status.state)) return 'served'
}

/** A seller's answer on any route, as one word: `served`, `challenge` or a code. */
export function outcomeOf({ value, error }) {
  if (error) return error.code
  if (value.kind === 'paid') return 'served'
  if (value.challenge) return codeIn(value.challenge)
  if (Array.isArray(value)) return overA2a(value)
  return value.headers ? overHttp(value) : overMcp(value)
}

export function assertAmong(actual, allowed) {
  assert.ok(allowed.includes(actual), `${actual} is not one of: ${[...new Set(allowed)].join(' ')}`)
}

/** Expects one of these outcomes. Lists are flattened. */
export const ends =
  (...outcomes) =>
  (result) =>
    assertAmong(outcomeOf(result), outcomes.flat())

/**
 * Expects of a step that repeats step `index`. If that one was served, a buyer who `collects` is
 * served again and any other is refused. If not, it ends in one of the outcomes `otherwise`.
 */
export const repeats =
  (index, { collects, otherwise = [] }) =>
  (result, { results }) => {
    const again = collects ? 'served' : 'tx_already_used'
    ends(outcomeOf(results[index]) === 'served' ? again : otherwise)(result)
  }

export const runsAtMostOnce = (trace) => assert.ok(callsTo(trace, 'run') <= 1, 'it ran twice')

export const callsTo = ({ calls }, name) => calls.filter(([called]) => called === name).length

/** How often the facilitator was told to settle, or the relayer's node to broadcast. */
export function settlementsIn(trace) {
  const settles = ({ url, body }) =>
    url.endsWith('/settle') || /"method":"(eth_sendRaw|send)Transaction"/.test(body)
  return callsTo(trace, 'settle') + trace.requests.filter(settles).length
}

/** Checks that a case made exactly so many settlements and runs. */
export const makes = (settlements, runs) => (trace) =>
  assert.deepEqual(
    { settlements: settlementsIn(trace), runs: callsTo(trace, 'run') + callsTo(trace, 'fulfill') },
    { settlements, runs },
  )

/** Throws unless `result` is as a step's `expectation` says. */
export function judge(expectation, result, trace) {
  if (typeof expectation === 'function') return expectation(result, trace)
  assert.ok(typeof expectation === 'string' && expectation, 'it states no expectation')
  assert.ok(JSON.stringify(result).includes(expectation), `no ${expectation}`)
}

/** One line for each way in which `trace` is not what the case expects. */
export function surprisesIn({ name, steps, check }, trace) {
  const surprises = []
  const attempt = (place, act, shown = '') => {
    try {
      act()
    } catch ({ message }) {
      surprises.push(`${place}: ${message}${shown}`)
    }
  }
  attempt(name, () => assert.ok(steps.length > 0, 'it has no steps'))
  for (const [index, { expect }] of steps.entries()) {
    const result = trace.results[index]
    const shown = `\n  in ${JSON.stringify(result)}`
    attempt(`${name}, step ${index}`, () => judge(expect, result, trace), shown)
  }
  if (check) attempt(name, () => check(trace))
  return surprises
}
