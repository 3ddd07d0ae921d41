// A payer that buys a pass, and then signs in.

import assert from 'node:assert/strict'
import { parseSIWxHeader } from '@x402/extensions/sign-in-with-x'
import { getAddress } from 'viem'
import { NOW, ORIGIN, ok, payerCase } from '../sale.mjs'

export const count = 8

export function generate(random) {
  const isHttp = random.oneIn(2)
  const info = {
    domain: new URL(ORIGIN).host,
    nonce: random.hex(8).slice(2),
    issuedAt: new Date(NOW).toISOString(),
  }
  const challenge = {
    x402Version: 2,
    accepts: [
      {
        scheme: 'exact',
        network: 'eip155:84532',
        amount: '50000',
        asset: '0x036CbD53842c5426634e7929541eC2318f3dCF7e',
        payTo: getAddress(random.hex(20)),
        extra: { name: 'USDC', version: '2', ticket: random.hex(16).slice(2) },
      },
    ],
    extensions: { 'sign-in-with-x': { info, pass: { id: 'day', seconds: 86_400 } } },
  }
  const result = (text, isError) => ({ value: { content: [{ type: 'text', text }], isError } })
  const [asks, serves] = [{ ...ok(challenge), status: 402 }, ok('Clear skies')]
  const call = {
    operation: isHttp ? 'fetch' : 'callTool',
    input: { url: `${ORIGIN}/forecast`, arguments: {}, seller: 'shop' },
    expect: 'Clear skies',
  }

  function check({ requests, calls }) {
    const sent = isHttp ? Object.fromEntries(requests.at(-1).headers) : calls.at(-1)[1]
    const { domain, nonce } = parseSIWxHeader(
      sent['sign-in-with-x'] ?? sent['farebox/sign-in-with-x'],
    )
    assert.deepEqual([domain, nonce], [isHttp ? info.domain : 'pass.invalid', info.nonce])
  }
  return {
    ...payerCase(random),
    replies: {
      '/forecast': [asks, serves, asks, serves],
      unpaid: [result(JSON.stringify(challenge), true)],
      paid: [result('Clear skies', false)],
      approve: [{ value: true }],
    },
    steps: [
      call,
      call,
      { operation: 'history', input: {}, expect: ({ value }) => assert.equal(value.length, 1) },
    ],
    check,
  }
}
