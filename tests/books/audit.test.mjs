// The books against the chain, after a storm. AUDIT_PAYMENTS sets its size for each store.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { seeded } from '../parity/random.mjs'
import {
  newDataFolder,
  python,
  startRedis,
  startRig,
  startServer,
  startWorker,
  until,
} from '../rig/index.mjs'
import { startPostgres } from '../rig/postgres.mjs'
import { replica, storm } from './audit/storm.mjs'

const PAYMENTS = Number(process.env.AUDIT_PAYMENTS ?? 32)
const SEED = Number(process.env.AUDIT_SEED ?? 1)

const inProcesses = (kind, open) => async (t) => {
  const { url: at, stop = () => {} } = await open()
  t.after(stop)
  const start = (command, file) => (options) =>
    startServer(command, [`tests/books/audit/${file}`], {
      env: { SETUP: JSON.stringify({ options, store: { kind, at } }) },
    })
  return { starters: [start(process.execPath, 'node.mjs'), start(python, 'seller.py')] }
}

const deployments = {
  SQLite: inProcesses('sqlite', () => ({ url: join(newDataFolder(), 'payments.db') })),
  Redis: inProcesses('redis', startRedis),
  PostgreSQL: inProcesses('postgres', startPostgres),
  'Durable Objects'() {
    const resourcePersistencePath = newDataFolder()
    const start = (options) =>
      startWorker('tests/books/audit/worker.mjs', {
        vars: { OPTIONS: JSON.stringify(options) },
        durableObjects: { PAYMENTS: 'FareboxStore' },
        resourcePersistencePath,
      })
    const cron = async ({ miniflare }) => (await miniflare.getWorker()).scheduled()
    return { starters: [start], cron, count: Math.max(32, PAYMENTS / 5) }
  },
}

const sum = (transfers) => transfers.reduce((total, { value }) => total + value, 0n)
const sorted = (rows) => rows.map((row) => row.join(' ')).sort()

describe('every transfer is one sale, and every debt is repaid once', { concurrency: 2 }, () => {
  for (const [name, deploy] of Object.entries(deployments)) {
    test(name, { timeout: 600_000 + PAYMENTS * 1_000 }, async (t) => {
      const { chain, facilitator, gateOptions, stop } = await startRig()
      const { starters, cron, count = PAYMENTS } = await deploy(t)
      const options = gateOptions({ leaseSeconds: 2 })
      const replicas = starters.map((start) => replica(() => start(options)))
      t.after(() => Promise.allSettled(replicas.map((it) => it.stop())).then(stop))
      const weather = { chain, facilitator, replicas, random: seeded(SEED) }
      weather.killEvery = Math.min(40, Math.ceil(count / replicas.length))

      async function ask(method, input = null) {
        const { url } = await replicas[0].up
        const body = JSON.stringify(input)
        return (await fetch(`${url}/${method}`, { method: 'POST', body })).json()
      }

      async function allSales(cursor) {
        const page = await ask('sales', { limit: 1_000, cursor })
        return page.cursor ? [...page.sales, ...(await allSales(page.cursor))] : page.sales
      }

      /** Waits for the sellers' own reconcilers, and then holds the books to the chain. */
      async function audit(sent, states) {
        const atRest = async () => {
          await cron?.(await replicas[0].up)
          // A reconciler may settle a pending payment at any moment, so the readings count only if
          // no money moved between the first and the last.
          const moves = await chain.transfers()
          const sales = await allSales()
          const [total] = await ask('totals')
          const balance = await chain.balanceOf(options.payTo)
          if ((await chain.transfers()).length > moves.length) return false
          const transfers = moves.filter(({ to }) => to === options.payTo)
          const paid = sales.filter(({ state }) => !['pending', 'failed'].includes(state))
          const isDone =
            paid.length >= transfers.length && paid.every((it) => states.includes(it.state))
          return isDone && { paid, moves, transfers, total, balance }
        }
        const seen = await until(atRest, { everyMs: 500, timeoutMs: 300_000 })
        const { paid, moves, transfers, total, balance } = seen
        assert.deepEqual(
          sorted(paid.map((sale) => [sale.transaction, sale.payer, sale.amount, sale.tool])),
          sorted(transfers.map((it) => [it.transaction, it.from, it.value, 'GET /work'])),
        )
        assert.equal(BigInt(total.amount), balance)

        const { address, abi } = chain.token
        const query = { address, abi, eventName: 'AuthorizationUsed', fromBlock: 0n }
        const uses = await chain.client.getContractEvents(query)
        const nonces = new Map(uses.map((use) => [use.transactionHash, use.args.nonce]))
        const payments = new Map(sent.map((payment) => [payment.nonce, payment]))
        let cutShort = 0
        for (const { state, transaction } of paid) {
          const { isServed, wasCut } = payments.get(nonces.get(transaction))
          // A seller can die between recording a delivery and the last byte of it.
          if (wasCut && state === 'delivered') cutShort += 1
          else assert.equal(state === 'delivered', isServed, `${transaction} is ${state}`)
        }
        const debts = paid.filter(({ state }) => state !== 'delivered')
        const kills = replicas.map((it) => it.kills).join(' + ')
        t.diagnostic(
          `${name}: ${sent.length} sent, ${paid.length} paid, ${debts.length} ${states[1]}, ` +
            `${cutShort} cut after delivery, ${kills} kills`,
        )
        assert.ok(debts.length > 0)
        return { debts, total, moves }
      }

      const sent = await storm({ ...weather, count })
      const before = await audit(sent, ['delivered', 'owed'])
      assert.equal(BigInt(before.total.owed), 50_000n * BigInt(before.debts.length))

      // The refunds begin amid another storm.
      const wallet = await chain.newBuyer()
      options.refunds = { key: wallet.key, afterSeconds: 0 }
      await Promise.all(replicas.map((it) => it.kill()))
      sent.push(...(await storm({ ...weather, count: Math.ceil(count / 4) })))
      const { debts, total, moves } = await audit(sent, ['delivered', 'refunded'])
      const refunds = moves.filter(({ from }) => from === wallet.address)
      assert.deepEqual(
        sorted(debts.map(({ refund, payer, amount }) => [refund.transaction, payer, amount])),
        sorted(refunds.map(({ transaction, to, value }) => [transaction, to, value])),
      )
      assert.deepEqual([BigInt(total.refunded), total.owed], [sum(refunds), '0'])
    })
  }
})
