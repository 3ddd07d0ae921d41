// Runs the examples in docs/checkout.md.

import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { openDoc } from '../../rig/docs.mjs'
import { root } from '../../rig/paths.mjs'
import { ORDERED, openShop, standing } from './support.mjs'

const { example, save, output } = openDoc('docs/checkout.md')

for (const [language, extension] of Object.entries({ ts: 'ts', python: 'py' })) {
  test(`a server in ${language} gives a setup link, and exits`, async () => {
    const printed = await output(save(extension, example('In your own server', language)))
    assert.match(printed, /^https:\/\/pay\.example\/setup\/\S+$/)
  })
}

test('the request is paid by the handler, within the limits', async () => {
  const vault =
    "const vault = { issue: (asked) => ({ id: '1', token: 'for_' + asked.amountMinor }) }"
  const source = save('mjs', vault, example('Your own payment', 'ts'), 'export { handler }')
  const shop = await openShop({ paymentHandlers: [(await import(source)).handler] })
  const buyer = await shop.newBuyer()
  const { cardId } = buyer
  const limits = { ...JSON.parse(example('Limits', 'json')), cardId }
  await shop.platform.call('set_card_spending_limits', limits)
  const ours = { merchantOrigin: shop.merchant.url, paymentMethodId: cardId }
  const view = await buyer.buy({ ...JSON.parse(example('A purchase', 'json')), ...ours })
  assert.deepEqual([standing(view), shop.merchant.shop.orders[0].token], [ORDERED, 'for_2999'])
})

test('every error code is described', () => {
  const read = (path) => readFileSync(join(root, path), 'utf8')
  const codes = read('core/src/checkout/error.rs').match(/(?<= = ")[A-Z_]+(?=")/g)
  const page = read('docs/checkout.md')
  assert.deepEqual(
    codes.filter((code) => !page.includes(`\`${code}\``)),
    [],
  )
})
