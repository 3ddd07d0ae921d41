// The manual's CORS advice, with the official buyer in a page of another origin.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { build } from 'esbuild'
import { generatePrivateKey } from 'viem/accounts'
import { newAddress } from '../../rig/chain.mjs'
import { launchChromium } from '../../rig/chromium.mjs'
import { openDoc } from '../../rig/docs.mjs'
import { listen, sendJson } from '../../rig/http.mjs'
import { root } from '../../rig/paths.mjs'
import { settled } from '../../rig/shop.mjs'

const BUYER = `
import { ExactEvmScheme } from '@x402/evm'
import { wrapFetchWithPayment, x402Client } from '@x402/fetch'
import { privateKeyToAccount } from 'viem/accounts'

globalThis.buy = async (key, url) => {
  const client = new x402Client().register('eip155:*', new ExactEvmScheme(privateKeyToAccount(key)))
  const response = await wrapFetchWithPayment(fetch, client)(url)
  return [await response.text(), JSON.parse(atob(response.headers.get('payment-response'))).success]
}`

test('@x402/fetch in Chromium pays across origins, and reads its receipt', async (t) => {
  const site = await listen(async (request, response) => {
    if (request.url !== '/settle') return response.end('<title>Buyer</title>')
    sendJson(response, 200, settled(JSON.parse(Buffer.concat(await request.toArray()))))
  })
  t.after(site.stop)
  const doc = openDoc('docs/http.md')
  const addresses = `payTo: "${newAddress()}", facilitator: "${site.url}", rpcUrl: "${site.url}" }`
  const gate = doc.example('', 'ts').replace('payTo }', addresses)
  assert.ok(gate.includes(site.url))
  const cors = doc.example('Browsers', 'ts').replace('https://app.example', site.url)
  const routes = doc.example('Express', 'ts').replace('app.get(', `${cors}\napp.get(`)
  const seller = await listen(
    (await import(doc.save('ts', gate, routes, 'export default app'))).default,
  )
  t.after(seller.stop)

  const stdin = { contents: BUYER, resolveDir: root }
  const [script] = (await build({ stdin, bundle: true, write: false })).outputFiles
  const browser = await launchChromium()
  t.after(() => browser.close())
  const page = await browser.newPage()
  await page.goto(site.url)
  await page.addScriptTag({ content: script.text })
  const order = [generatePrivateKey(), `${seller.url}/forecast`]
  const [sold, isPaid] = await page.evaluate((order) => globalThis.buy(...order), order)
  assert.match(sold, /^Clear skies for 0x/)
  assert.equal(isPaid, true)
})
