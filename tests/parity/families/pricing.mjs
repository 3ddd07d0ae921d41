// Free calls and passes, as a seller serves them.

import { createSIWxPayload, encodeSIWxHeader } from '@x402/extensions/sign-in-with-x'
import { privateKeyToAccount } from 'viem/accounts'
import { ends, makes } from '../expect.mjs'
import { base64, NOW, sale } from '../sale.mjs'

export const count = 16

const [HOLDER, STRANGER] = ['01', '02'].map((byte) => privateKeyToAccount(`0x${byte.repeat(32)}`))
const SHOP = 'https://shop.example'

export async function generate(random) {
  const { scene, payment } = await sale(random)
  const isHttp = random.oneIn(2)
  const { amount } = scene.options
  scene.options.pass = { seconds: 200, calls: 3 }
  scene.options.amount = { $call: 'price' }
  scene.replies.price = [{ value: random.pick(['0', '$0.00']) }, { value: amount }]
  scene.replies.run = [
    {
      value: isHttp
        ? { status: 200, headers: [['content-length', '3']], body: 'U3Vu' }
        : [{ type: 'text', text: 'U3Vu' }],
    },
  ]

  async function signIn(account) {
    const info = {
      domain: 'shop.example',
      uri: SHOP,
      version: '1',
      chainId: payment.accepted.network,
      type: 'eip191',
      nonce: random.hex(8).slice(2),
      issuedAt: new Date(NOW).toISOString(),
      statement: random.pick([undefined, 'Let me in.']),
      resources: random.pick([undefined, [SHOP]]),
    }
    return { 'sign-in-with-x': encodeSIWxHeader(await createSIWxPayload(info, account, SHOP)) }
  }
  function step(given, expect, advanceMs) {
    const headers = { host: 'shop.example', 'X-Plan': 'gold', ...given }
    const input = isHttp
      ? { method: 'GET', url: `${SHOP}/forecast`, headers, options: {} }
      : { params: { name: 'forecast' }, headers }
    return { operation: isHttp ? 'http' : 'mcp', input, expect, advanceMs }
  }
  const first = await signIn(HOLDER)
  const left = (calls) => `callsLeft${isHttp ? '\\' : ''}":${calls}`
  const steps = [
    step({}, 'U3Vu'),
    step(await signIn(HOLDER), ends('no_pass')),
    step({ 'payment-signature': base64(payment) }, ends('served')),
    step(first, left(1)),
    step(first, ends('sign_in_used')),
    step(await signIn(STRANGER), ends('no_pass')),
    step(await signIn(HOLDER), left(0)),
    step(await signIn(HOLDER), ends('pass_ended')),
    step(await signIn(HOLDER), ends('sign_in_expired'), 400_000),
  ]
  return { ...scene, steps, check: makes(1, 4) }
}
