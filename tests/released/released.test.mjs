// Today's code takes over the stores that a release left, a few minutes after it stopped.

import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { Redis } from 'ioredis'
import { privateKeyToAddress } from 'viem/accounts'
import { startRedis, startRig } from '../rig/index.mjs'
import { actionsOf, LAYOUTS, REDIS_PREFIX, shopOn, startParty, startPeer } from './scene.mjs'

const MINUTE = 60_000
const fixture = (file) => join(import.meta.dirname, 'layouts', file)
const read = (file) => JSON.parse(readFileSync(fixture(file), 'utf8'))

const times = LAYOUTS.map((layout) => read(`${layout}.buyers.json`).writtenAt)
const resumedAt = Math.max(...times) + 5 * MINUTE
const realNow = Date.now
const clockOffsetMs = resumedAt - realNow()
// For the official facilitator, which runs in this process.
Date.now = () => realNow() + clockOffsetMs

const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
after(() => rmSync(folder, { recursive: true }))

/** Each fills a new store from a layout, and gives its place. */
const RESTORERS = {
  sqlite(layout, { runtime }) {
    const sqlite = join(folder, `${layout}-for-${runtime}-${randomUUID()}.db`)
    copyFileSync(fixture(`${layout}.db`), sqlite)
    return { sqlite }
  },
  async redis(layout, { stops }) {
    const { url, stop } = await startRedis()
    stops.push(stop)
    const client = new Redis(url)
    for (const [key, { hash, expiresAt }] of Object.entries(read(`${layout}.json`))) {
      await client.hset(key, hash)
      if (expiresAt > 0) await client.pexpireat(key, expiresAt)
    }
    client.disconnect()
    return { redis: url, prefix: REDIS_PREFIX }
  },
  async durable(layout, { party }) {
    const body = JSON.stringify({ action: 'copyIn', input: read(`${layout}.json`) })
    assert.ok((await fetch(party.url, { method: 'POST', body })).ok)
    return {}
  },
}

for (const runtime of ['node', 'python', 'workerd']) {
  describe(`in ${runtime}`, () => {
    const [runs, sent, stops] = [[], [], []]
    let rig, party, peer
    before(async () => {
      const startsAt = resumedAt - 30 * MINUTE
      ;[rig, party] = await Promise.all([startRig({ startsAt }), startParty(runtime)])
      await rig.chain.client.setNextBlockTimestamp({ timestamp: BigInt(Date.now()) / 1000n })
      await rig.chain.mine()
      peer = await startPeer({
        '/work': ({ name }) => runs.push(name) && 'Goods of today',
        '/shop': shopOn(rig.chain, (it) => sent.push(it) && rig.chain.submit(it.payload)),
      })
      stops.push(rig.stop, party.stop, peer.stop)
    })
    after(() => Promise.all(stops.map((stop) => stop())))

    const fund = (address) => rig.chain.token.write('mint', address, 1_000_000n)
    const transfersFrom = (from) => rig.chain.transfers({ from })

    for (const layout of LAYOUTS) {
      const [kind] = layout.split('-')
      if ((kind === 'durable') !== (runtime === 'workerd')) continue
      const { sales, payer, card } = read(`${layout}.buyers.json`)

      describe(`from ${layout}`, () => {
        // What the other language wrote is taken over through `get` and `swap` alone.
        const hasBooks = layout.endsWith(runtime)
        async function restore(hasBooks) {
          const place = { ...(await RESTORERS[kind](layout, { runtime, party, stops })), hasBooks }
          return actionsOf(party, { ...rig, peer, place, clockOffsetMs })
        }
        let actions
        before(async () => {
          actions = await restore(hasBooks)
        })

        // Only TypeScript has tools without a name.
        for (const sale of sales.filter(({ door }) => door !== 'unnamed' || runtime !== 'python')) {
          test(`${sale.name}: the buyer collects, for one transfer`, async () => {
            const { payload } = sale.payment
            await fund(payload.authorization.from)
            if (sale.transaction) await rig.chain.submit(payload)
            runs.length = 0

            const answers = [await actions.sell(sale), await actions.sell(sale)]
            const transfers = await transfersFrom(payload.authorization.from)
            assert.equal(transfers.length, 1, answers[0].text)
            // This chain is not the release's, so a transfer has another hash on it.
            const wasPending = sale.name.includes('pending')
            const served = {
              text: sale.hasResult ? 'Goods of the release ☀' : 'Goods of today',
              transaction: wasPending ? transfers[0].transaction : sale.transaction,
              challenge: undefined,
            }
            assert.deepEqual(answers, [served, served])
            assert.equal(runs.length, sale.hasResult ? 0 : 1)
          })
        }

        if (hasBooks && kind !== 'sqlite') {
          test('each payment that was collected is in the books', async () => {
            const states = (await actions.sales()).map(({ state }) => state)
            // A copy of a delivered one changes nothing, so it is not written.
            const unfinished = sales.filter(({ name }) => !name.endsWith('delivered'))
            assert.deepEqual(states, Array(unfinished.length).fill('delivered'))
          })
        }

        if (hasBooks && kind === 'sqlite') {
          test('with no buyer, the reconciler books every payment', async () => {
            const untouched = await restore(true)
            await untouched.reconcile()
            const booked = await untouched.sales()
            const stateOf = ({ payment }) =>
              booked.find(({ payer }) => payer === payment.payload.authorization.from)?.state
            // The release kept nothing by which the chain could be asked about a pending one.
            assert.deepEqual(
              sales.map((sale) => [sale.name, stateOf(sale)]),
              sales.map(({ name }) => [name, /: (\w+)/.exec(name)[1]]),
            )
            assert.equal(booked.length, sales.length)
          })
        }

        test('a payer keeps its totals, resends its open payment, and stops at its limit', async () => {
          const { key, totals, payments } = payer
          await fund(privateKeyToAddress(key))
          for (const item of ['first', 'second']) await rig.chain.submit(payments[item].payload)
          assert.deepEqual(totals, { spent: '0.1', reserved: '0.05', remaining: '0.05' })
          assert.deepEqual(await actions.totals(key), totals)

          sent.length = 0
          assert.equal(await actions.buy(key, 'unanswered'), 'unanswered')
          assert.deepEqual(sent, [payments.unanswered])
          assert.equal(await actions.buy(key, 'fourth'), 'fourth')
          assert.equal(await actions.buy(key, 'fifth'), 'MAX_TOTAL')
          assert.equal((await transfersFrom(privateKeyToAddress(key))).length, 4)
        })

        test('a card keeps its limits, and what is spent and reserved', async () => {
          assert.deepEqual(await actions.card(card.key, card.cardId), card.limits)
        })
      })
    }
  })
}
