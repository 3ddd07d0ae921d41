// Has a release leave unfinished business in each kind of store. See README.md.

import assert from 'node:assert/strict'
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { test } from 'node:test'
import { Redis } from 'ioredis'
import { cart, openShop, tokenHandler } from '../checkout/tools/support.mjs'
import { faults, freePort, sign, startRedis, startRig, until } from '../rig/index.mjs'
import { actionsOf, LAYOUTS, REDIS_PREFIX, shopOn, startParty, startPeer } from './scene.mjs'

const output = (file) => join(import.meta.dirname, 'layouts', file)
const save = (file, value) => writeFileSync(output(file), `${JSON.stringify(value, null, 1)}\n`)

/** `run` is what the tool does, and `fault` what the facilitator does while no node answers. */
const SALES = [
  { door: 'tool', state: 'delivered' },
  { door: 'tool', state: 'owed after a failed run', run: 'fails' },
  { door: 'tool', state: 'owed by a dead process', run: 'hangs' },
  { door: 'tool', state: 'pending, and paid', fault: 'paidThen500' },
  { door: 'tool', state: 'pending, and not paid', fault: 'error500' },
  { door: 'tool', state: 'pending after its run', fault: 'paidThen500', flow: 'authorization' },
  { door: 'unnamed', state: 'delivered' },
  { door: 'unnamed', state: 'owed after a failed run', run: 'fails' },
  { door: 'unnamed', state: 'pending, and paid', fault: 'paidThen500' },
  { door: 'route', state: 'delivered' },
  { door: 'route', state: 'owed by a dead process', run: 'hangs' },
  { door: 'route', state: 'pending, and paid', fault: 'paidThen500' },
].map((sale) => ({ ...sale, name: `${sale.door}: ${sale.state}` }))

async function sell(actions, { chain, facilitator }, sale, runs) {
  const buyer = await chain.newBuyer()
  const payment = await sign(buyer, (await actions.sell(sale)).challenge)
  if (sale.fault) facilitator.inject(faults[sale.fault], { times: 10 })
  const blind = sale.fault && { rpcUrl: `http://127.0.0.1:${await freePort()}` }
  const answer = actions.sell({ ...sale, payment }, blind)
  if (sale.run === 'hangs') {
    answer.catch(() => {})
    await until(() => runs.includes(sale.name))
  } else {
    const { text } = await answer
    assert.equal(text.startsWith('Goods'), sale.state === 'delivered', text)
  }
  facilitator.reset()
  const [transfer] = await chain.transfers({ from: buyer.address })
  const { door, name, flow } = sale
  const hasResult = runs.includes(name) && !sale.run
  return { door, name, flow, hasResult, transaction: transfer?.transaction, payment }
}

/** Two purchases, and a third that the seller never answered. */
async function buy(actions, chain, sent) {
  const { key } = await chain.newBuyer()
  for (const item of ['first', 'second']) assert.equal(await actions.buy(key, item), item)
  assert.equal(await actions.buy(key, 'unanswered'), 'PAYMENT_PENDING')
  return { key, totals: await actions.totals(key), payments: sent }
}

/** One order placed, and one whose payment is under way. */
async function useCard({ act, card }) {
  const store = { get: (...input) => act('get', input), swap: (...input) => act('swap', input) }
  const shop = await openShop({ store, ...tokenHandler('good', 'slow').options })
  const buyer = await shop.newBuyer()
  await buyer.budget('1000')
  await buyer.buy()
  await buyer.buy(buyer.order(cart('ebook', 2)))
  const { platformKey: key } = shop
  const [used, reserved] = await buyer.usage()
  assert.ok(used > 0 && reserved > 0)
  return { key, cardId: buyer.cardId, limits: await card(key, buyer.cardId) }
}

async function copyRedis(url) {
  const client = new Redis(url)
  const copy = {}
  for (const key of (await client.keys('*')).sort()) {
    copy[key] = { hash: await client.hgetall(key), expiresAt: await client.pexpiretime(key) }
  }
  client.disconnect()
  return copy
}

for (const layout of LAYOUTS) {
  test(layout, async (t) => {
    const [kind, runtime] = layout.split('-')
    const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
    const [rig, redis, party] = await Promise.all([startRig(), startRedis(), startParty(runtime)])
    const [runs, sent] = [[], {}]
    const peer = await startPeer({
      '/work'({ name }) {
        runs.push(name)
        const { run } = SALES.find((sale) => sale.name === name)
        if (run === 'fails') throw new Error('The tool failed.')
        return run === 'hangs' ? new Promise(() => {}) : 'Goods of the release ☀'
      },
      '/shop': shopOn(rig.chain, (payment, item) => {
        sent[item] = payment
        if (item === 'unanswered') throw new Error('The seller failed.')
        return rig.chain.submit(payment.payload)
      }),
    })
    t.after(async () => {
      await Promise.all([rig, redis, party, peer].map(({ stop }) => stop()))
      rmSync(folder, { recursive: true })
    })
    const sqlite = join(folder, 'store.db')
    const place = kind === 'redis' ? { redis: redis.url, prefix: REDIS_PREFIX } : { sqlite }
    const actions = actionsOf(party, { ...rig, peer, place })

    const sales = []
    for (const sale of SALES.filter(({ door }) => door !== 'unnamed' || runtime !== 'python')) {
      sales.push(await sell(actions, rig, sale, runs))
    }
    const [payer, card] = [await buy(actions, rig.chain, sent), await useCard(actions)]
    save(`${layout}.buyers.json`, { writtenAt: Date.now(), sales, payer, card })

    if (kind === 'durable') return save(`${layout}.json`, await actions.act('copyOut'))
    await party.stop()
    if (kind === 'redis') return save(`${layout}.json`, await copyRedis(redis.url))
    new DatabaseSync(sqlite).exec('PRAGMA wal_checkpoint(TRUNCATE)')
    copyFileSync(sqlite, output(`${layout}.db`))
  })
}
