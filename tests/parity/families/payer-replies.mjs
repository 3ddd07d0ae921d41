// What the payer makes of redirects, of bodies that are cut short, and of a tool result's text.

import { getAddress } from 'viem'
import { ORIGIN, payerCase } from '../sale.mjs'

export const count = 60

const USDC = '0x036CbD53842c5426634e7929541eC2318f3dCF7e'

export function generate(random) {
  const offer = { scheme: 'exact', network: 'eip155:84532', amount: '50000', asset: USDC }
  const accepts = [{ ...offer, payTo: getAddress(random.hex(20)), maxTimeoutSeconds: 300 }]
  const challenge = JSON.stringify({ x402Version: 2, accepts })
  const { replies, steps } = random.pick([redirects, cutBody, toolText])(random, challenge)
  return {
    ...payerCase(random),
    replies: { ...replies, approve: [{ value: true }] },
    steps: [...steps, { operation: 'budget', input: {}, expect: '"spent":"0.05","reserved":"0"' }],
  }
}

const browse = (expect) => ({ operation: 'browse', input: { url: `${ORIGIN}/0` }, expect })

/** One hop is paid for, and the challenge at the end of the chain is not. */
function redirects(random, challenge) {
  const asks = { status: 402, body: challenge }
  const length = 1 + random.below(3)
  const paid = random.below(length)
  const replies = { [`/${length}`]: [asks] }
  for (let hop = 0; hop < length; hop++) {
    const status = random.pick([301, 302, 303, 307, 308])
    const moves = { status, headers: { location: `/${hop + 1}` }, body: '' }
    replies[`/${hop}`] = hop === paid ? [asks, moves] : [moves]
  }
  return { replies, steps: [browse('"402 {')] }
}

/** A body that is no stream is fetched again with the same payment. */
function cutBody(random, challenge) {
  const [headers, isStream] = random.pick([
    [{ 'content-length': '11' }, false],
    [{ 'content-type': 'Application/JSON ; charset=utf-8' }, false],
    [{ 'content-type': 'application/json', 'content-length': `${2 ** 20 + 1}` }, true],
    [{ 'content-type': 'text/event-stream' }, true],
  ])
  const asks = { status: 402, body: challenge }
  const whole = { status: 200, headers, body: 'Clear skies' }
  return {
    replies: { '/0': [asks, { ...whole, isCut: true }, asks, whole] },
    steps: isStream
      ? [browse('200 cut short')]
      : [browse('PAYMENT_PENDING'), browse('200 Clear skies')],
  }
}

/** A short text may be a seller's notice, and a long one is the tool's own. */
function toolText(random, challenge) {
  const result = (text, isError) => ({ value: { content: [{ type: 'text', text }], isError } })
  const [padding, isNotice] = random.pick([
    ['', true],
    ['é'.repeat(400), true],
    ['x'.repeat(1024), false],
    // Under the limit in Python's characters, and over it in JavaScript's.
    ['🌤'.repeat(600), false],
  ])
  const notice = result(`x402 payment not completed (settlement_pending): ${padding}`, false)
  const call = (expect) => ({ operation: 'callTool', input: { arguments: {} }, expect })
  return {
    replies: {
      unpaid: [result(challenge + ' '.repeat(random.pick([0, 5000])), true)],
      paid: [notice, result('Clear skies', false)],
    },
    steps: isNotice ? [call('PAYMENT_PENDING'), call('Clear skies')] : [call('not completed')],
  }
}
