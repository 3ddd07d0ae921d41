// Runs the examples of docs/books.md on one SQLite file.

import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { text as read } from 'node:stream/consumers'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { openDoc } from '../rig/docs.mjs'
import { listen, newDataFolder, sign, startRig } from '../rig/index.mjs'
import { openShop, text } from '../rig/shop.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)
const { example, save, output } = openDoc('docs/books.md')
const [options, file] = [gateOptions(), join(newDataFolder(), 'payments.db')]
const [buyer, wallet] = [await chain.newBuyer(), await chain.newBuyer()]
const env = { REFUND_KEY: wallet.key }

const setUp = {
  ts: (id) => `import * as farebox from 'farebox'
    import { sqliteStore } from 'farebox/sqlite'
    const options = { ...${JSON.stringify(options)}, store: sqliteStore('${file}') }
    const id = '${id}'`,
  py: (id) =>
    `import farebox\nfrom farebox.sqlite import sqlite_store\nsale_id = "${id}"\n` +
    `options = ${JSON.stringify(options)} | {"store": sqlite_store("${file}")}`,
}

async function sell(fulfill) {
  const shop = openShop(farebox, { ...options, fetch, fulfill, store: sqliteStore(file) })
  await shop.call(await sign(buyer, await shop.challenge()))
  return shop.seen.runs[0].idempotencyKey
}

test('the books are read, in both languages', async () => {
  await sell(() => ({ isError: true, content: text('No forecast.') }))
  const ts = save(
    'ts',
    setUp.ts(),
    'const gate = farebox.createPaymentGate(options)',
    example('', 'ts'),
  )
  const py = save(
    'py',
    setUp.py(),
    'gate = farebox.create_payment_gate(**options)',
    example('', 'python'),
  )
  assert.deepEqual(
    [await output(ts), await output(py)],
    ['forecast 0.05 null', 'forecast 0.05 None'],
  )
})

test('each language refunds a part of one sale', async () => {
  const id = await sell()
  assert.equal(
    await output(save('ts', setUp.ts(id), example('Refunds', 'ts')), env),
    'refunded 0.02',
  )
  assert.equal(
    await output(save('py', setUp.py(id), example('Refunds', 'python')), env),
    'refunded 0.04',
  )
  assert.equal(await chain.balanceOf(wallet.address), 100_000_000n - 40_000n)
})

test('a refund that was made by hand is an event, and its webhook passes the check', async (t) => {
  const posts = []
  const receiver = await listen(async (request, response) => {
    posts.push({ body: await read(request), headers: request.headers })
    response.end()
  })
  t.after(receiver.stop)
  const env = {
    WEBHOOK_URL: receiver.url,
    WEBHOOK_SECRET: `whsec_${randomBytes(32).toString('base64')}`,
  }
  const program = save(
    'ts',
    setUp.ts(await sell()),
    example('Events', 'ts'),
    `await gate.refund(id, { transaction: '0x${'AB'.repeat(32)}' })`,
    example('The reconciler', 'ts').replace('export default', 'const worker ='),
    'await worker.scheduled()',
    // Background work does not keep a process alive.
    `while ((await options.store.get('farebox:payment:' + id.slice(2))).value.includes('notices'))
      await new Promise((resolve) => setTimeout(resolve, 20))`,
  )
  assert.equal(await output(program, env), 'sale.refunded 0.05')
  const given = `const { body, headers } = ${JSON.stringify(posts[0])}`
  const check = save(
    'mjs',
    given,
    example('Events', 'js'),
    'console.log(event.sale.refund.transaction)',
  )
  assert.equal(await output(check, env), `0x${'ab'.repeat(32)}`)
})
