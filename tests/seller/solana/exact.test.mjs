import assert from 'node:assert/strict'
import { sign as signBytes } from 'node:crypto'
import { after, beforeEach, describe, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { AccountRole } from '@solana/kit'
import { getTransferSolInstruction } from '@solana-program/system'
import { onEachEngine } from '../../rig/engines.mjs'
import { faults } from '../../rig/facilitator.mjs'
import { listen } from '../../rig/http.mjs'
import { receiptOf, refusalOf, text, troubleOf } from '../../rig/shop.mjs'
import {
  asPhantom,
  base58,
  guard,
  LIGHTHOUSE,
  memo,
  newAddress,
  newWallet,
  startSolana,
} from '../../rig/solana/index.mjs'
import { storeWithFaults } from '../../rig/store-with-faults.mjs'
import { startWorker } from '../../rig/worker.mjs'
import { meddling } from '../evm/chain-shop.mjs'
import { openSolanaShop, sharedStore } from './solana-seller.mjs'

const solana = await startSolana()
const { facilitator } = solana
const relayer = await solana.newFunded()
after(solana.stop)
beforeEach(solana.reset)

const SETTLERS = {
  facilitator: { facilitator: facilitator.url },
  relayer: { relayer: relayer.key },
}
const assertion = () => ({ ...memo(), programAddress: LIGHTHOUSE })

onEachEngine((farebox) => {
  for (const flow of ['upfront', 'authorization']) {
    test(`a facilitator that repeats its success buys no second run, ${flow}`, async () => {
      const store = storeWithFaults()
      const shop = await openSolanaShop(farebox, solana, { ...SETTLERS.facilitator, store, flow })
      const payment = await shop.pay()
      const success = receiptOf(await shop.call(payment))
      facilitator.inject({ answer: { body: success } }, { times: 2 })
      facilitator.inject({ answer: { body: { isValid: true } } }, { endpoint: 'verify', times: 2 })
      for (const hours of [2, 24 * 365]) {
        for (const clock of [store, shop]) clock.skip(hours * 3600)
        assert.equal(refusalOf(await shop.call(payment)), 'tx_already_used')
      }
      assert.equal(shop.seen.runs.length, 1)
    })
  }

  for (const [name, settler] of Object.entries(SETTLERS)) {
    describe(`settled by a ${name}`, () => {
      const open = (options) => openSolanaShop(farebox, solana, { ...settler, ...options })

      for (const flow of ['upfront', 'authorization']) {
        test(`the official client pays, ${flow}`, async () => {
          const shop = await open({ flow })
          const receipt = receiptOf(await shop.call(await shop.pay()))
          assert.equal(receipt.payer, shop.buyer.address)
          assert.equal(solana.find(receipt.transaction).meta.err, null)
          assert.equal(await shop.earned(), 50_000n)
          assert.equal(await solana.balanceOf(shop.buyer.address), 99_950_000n)
          assert.doesNotMatch(JSON.stringify(facilitator.requests), /ticket/)
        })
      }

      test('copies in any spelling buy one run, even after the blockhash ends', async () => {
        const shop = await open()
        const payment = await shop.pay()
        const { transaction } = payment.payload
        const withSlotFilled = Buffer.from(transaction, 'base64').fill(7, 1, 65).toString('base64')
        const copies = [transaction, `${transaction.replace(/=/g, '')}\r\n`, withSlotFilled].map(
          (spelling) => shop.call({ ...payment, payload: { transaction: spelling } }),
        )
        for (const { content } of await Promise.all(copies))
          assert.deepEqual(content, text('run 1'))

        solana.expire()
        assert.deepEqual((await shop.call(payment)).content, text('run 1'))
        assert.equal(refusalOf(await shop.call(payment, { city: 'Rome' })), 'tx_already_used')
        const fromChain = { ...payment, accepted: await shop.offer() }
        assert.equal(refusalOf(await shop.call(fromChain)), 'tx_already_used')
        assert.equal(await shop.earned(), 50_000n)
      })

      test('a gate with no record of a settled payment does not serve it again', async () => {
        const shop = await open()
        const payment = await shop.pay()
        await shop.call(payment)
        const restarted = await open({ payTo: shop.options.payTo })
        assert.equal(refusalOf(await restarted.call(payment)), 'tx_already_used')
      })

      test("a wallet's three assertions pass, and an unknown program does not", async () => {
        const shop = await open()
        const adding = (...more) => shop.craft({ alter: (all) => [...all, ...more] })
        const seven = await adding(assertion(), assertion(), assertion())
        assert.deepEqual((await shop.call(seven)).content, text('run 1'))

        const unknown = await adding({ ...memo(), programAddress: newAddress() })
        assert.equal(refusalOf(await shop.call(unknown)), 'transaction_invalid')
      })

      test('a buyer without funds is refused, and pays with the same payment once funded', async () => {
        const shop = await open()
        const buyer = await solana.newBuyer({ units: 1n })
        const payment = await solana.sign(buyer, await shop.challenge())
        assert.match(refusalOf(await shop.call(payment)), /insufficient_funds|simulation_failed/)
        await solana.fund(buyer.address, 50_000n)
        assert.deepEqual((await shop.call(payment)).content, text('run 1'))
      })

      test('a Token-2022 mint is paid', async () => {
        const mint = await solana.newMint()
        const shop = await open({ token: { address: mint, decimals: 6 } })
        assert.deepEqual((await shop.call(await shop.pay())).content, text('run 1'))
        assert.equal(await shop.earned(), 50_000n)
      })

      test('selfTest passes, and names a recipient that has no token account', async () => {
        assert.equal((await (await open()).gate.selfTest()).error, undefined)
        const { gate } = await open({ payTo: newAddress() })
        assert.match((await gate.selfTest()).error, /has no account for the token/)
      })
    })
  }

  describe("Phantom's guards", () => {
    const open = (options) => openSolanaShop(farebox, solana, options)

    for (const flow of ['upfront', 'authorization']) {
      test(`our own fee payer settles them, and spends only the fee, ${flow}`, async () => {
        const shop = await open({ ...SETTLERS.relayer, flow })
        const before = solana.svm.getBalance(relayer.address)
        const payment = await shop.craft({ alter: asPhantom(relayer.address) })
        assert.deepEqual((await shop.call(payment)).content, text('run 1'))
        assert.equal(await shop.earned(), 50_000n)
        assert.equal(before - solana.svm.getBalance(relayer.address), 10_001n)
      })
    }

    test('a facilitator decides: ours accepts them, and the official one refuses', async (t) => {
      const payTo = await solana.newSeller()
      const options = { chain: 'solana-devnet', rpcUrl: solana.rpcUrl, relayer: relayer.key, payTo }
      const ours = await listen(farebox.createFacilitator(options).listener)
      t.after(ours.stop)
      const shop = await open({ facilitator: ours.url, payTo })
      const payment = await shop.craft({ alter: asPhantom(relayer.address) })
      assert.deepEqual((await shop.call(payment)).content, text('run 1'))

      const strict = await open(SETTLERS.facilitator)
      const refused = await strict.call(
        await strict.craft({ alter: asPhantom(facilitator.address) }),
      )
      assert.match(refusalOf(refused), /instructions_length/)
    })

    test('our own fee payer is not handed to a Lighthouse that can be replaced', async (t) => {
      const { svm } = solana
      const code = svm.getAccount(base58(svm.getAccount(LIGHTHOUSE).data.slice(4)))
      svm.setAccount({ ...code, data: code.data.with(12, 1) })
      t.after(() => svm.setAccount(code))
      const shop = await open(SETTLERS.relayer)
      const payment = await shop.craft({ alter: asPhantom(relayer.address) })
      assert.equal(refusalOf(await shop.call(payment)), 'transaction_invalid')
      assert.match(shop.seen.errors[0].message, /its code can be replaced/)
      const onBuyer = await shop.craft({ alter: asPhantom(shop.buyer.address) })
      assert.deepEqual((await shop.call(onBuyer)).content, text('run 1'))
    })
  })

  test('a sale to a buyer who echoes no bazaar entry is listed', async () => {
    const shop = await openSolanaShop(farebox, solana, { ...SETTLERS.facilitator, discovery: true })
    await shop.call(await shop.craft())
    const { extensions } = facilitator.requestsTo('settle')[0].body.paymentPayload
    assert.deepEqual(extensions, (await shop.challenge()).extensions)
  })

  describe('checked offline', () => {
    test('other terms and forms are refused before anyone is asked', async () => {
      const shop = await openSolanaShop(farebox, solana, SETTLERS.relayer)
      const [otherMint, stranger] = [await solana.newMint(), await solana.newSeller()]
      const changing = (change) => ({
        alter: (all) => all.with(2, { ...all[2], ...change(all[2]) }),
      })
      const approval = changing(({ data }) => ({ data: data.with(0, 13) }))
      const feePayer = { address: relayer.address, role: AccountRole.WRITABLE_SIGNER }
      const namingFeePayer = { alter: (all) => [...all, { ...assertion(), accounts: [feePayer] }] }
      const coins = { source: shop.buyer.signer, destination: stranger, amount: 1n }

      for (const [terms, reason] of [
        [{ amount: 49_999 }, 'amount_too_low'],
        [{ amount: 50_001 }, 'amount_too_high'],
        [{ payTo: stranger }, 'wrong_recipient'],
        [{ asset: otherMint }, 'wrong_asset'],
        [{ feePayer: stranger }, 'wrong_fee_payer'],
        [{ price: 300_001 }, 'fee_too_high'],
        [approval, 'transaction_invalid'],
        [namingFeePayer, 'transaction_invalid'],
        // Lighthouse's MemoryWrite would have the fee payer fund an account.
        [{ alter: (all) => all.toSpliced(2, 0, guard(0, relayer.address)) }, 'transaction_invalid'],
        [{ alter: (all) => all.slice(1) }, 'transaction_invalid'],
        [{ alter: (all) => [...all, getTransferSolInstruction(coins)] }, 'transaction_invalid'],
      ]) {
        assert.equal(refusalOf(await shop.call(await shop.craft(terms))), reason)
      }

      const payment = await shop.craft({ version: 'legacy', price: 300_000 })
      const unsigned = Buffer.from(payment.payload.transaction, 'base64').fill(0, 65, 129)
      const sending = (transaction) => shop.call({ ...payment, payload: { transaction } })
      assert.equal(refusalOf(await sending(unsigned.toString('base64'))), 'signature_invalid')
      for (const junk of ['', 'AAAA', '*', 5]) {
        assert.equal(refusalOf(await sending(junk)), 'payment_malformed')
      }
      assert.deepEqual(shop.node.requests, [])
      assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    })
  })

  describe('a facilitator that gives no verdict', () => {
    const open = (options) =>
      openSolanaShop(farebox, solana, { ...SETTLERS.facilitator, ...options })

    test('the chain shows that it was paid', async () => {
      const shop = await open()
      facilitator.inject(faults.paidThenDrop)
      const { transaction } = receiptOf(await shop.call(await shop.pay()))
      assert.equal(transaction, facilitator.requestsTo('settle')[0].result.transaction)
      assert.equal(await shop.earned(), 50_000n)
    })

    test('the chain shows that a mint kept a fee, and nobody is asked to pay again', async () => {
      const address = await solana.newMint({ feeBasisPoints: 100 })
      const shop = await open({ token: { address, decimals: 6 } })
      facilitator.inject(faults.paidThenDrop)
      assert.equal(troubleOf(await shop.call(await shop.pay())), 'transfer_event_mismatch')
      assert.equal(shop.seen.runs.length, 0)
    })

    test('it is pending until the chain shows the blockhash ended and the payment absent', async () => {
      const shop = await open({ store: sharedStore(farebox) })
      const payment = await shop.pay()
      facilitator.inject(faults.error500, { times: 99 })
      assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')

      solana.expire()
      solana.state.firstSlot = Number.MAX_SAFE_INTEGER
      assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
      solana.state.firstSlot = 0
      assert.equal(refusalOf(await shop.call(payment)), 'payment_expired')
      assert.equal(await shop.earned(), 0n)
    })

    test('its fee payer is asked for once, and again when it refuses the old one', async () => {
      const shop = await open()
      const stale = { x402Version: 2, scheme: 'exact', network: solana.network }
      const body = { kinds: [{ ...stale, extra: { feePayer: newAddress() } }] }
      facilitator.inject({ answer: { body } }, { endpoint: 'supported' })
      await shop.challenge()
      const refused = await shop.call(await shop.pay())
      assert.match(refusalOf(refused), /fee_payer_not_managed/)
      assert.equal(refused.structuredContent.accepts[0].extra.feePayer, facilitator.address)
      assert.equal(facilitator.requestsTo('supported').length, 2)
    })
  })

  describe('our own fee payer', () => {
    const open = (options) => openSolanaShop(farebox, solana, { ...SETTLERS.relayer, ...options })

    test('a key or signer of any usual form signs', async () => {
      const { key, bytes, signer, address, privateKey } = relayer
      const own = { address, sign: ({ message }) => signBytes(null, message, privateKey) }
      const evmKey = `0x${'01'.repeat(32)}`
      const file = `${JSON.stringify([...bytes])}\r\n`
      for (const form of [`"${key}"\n`, bytes, [...bytes], file, signer, own, [evmKey, key]]) {
        const shop = await open({ relayer: form })
        assert.deepEqual((await shop.call(await shop.craft())).content, text('run 1'))
      }
    })

    test("the seller's faults give no new challenge, and are reported", async () => {
      const wrongSigner = { address: relayer.address, sign: () => new Uint8Array(64) }
      for (const [options, report] of [
        [{ relayer: (await newWallet()).key }, /has too little SOL/],
        [{ payTo: newAddress() }, /token account \w+ does not exist/],
        [{ relayer: wrongSigner }, /not a signature by its address/],
        [{ chain: `solana:${'A'.repeat(32)}`, token: solana.usdc }, /another Solana cluster/],
      ]) {
        const shop = await open(options)
        assert.equal(troubleOf(await shop.call(await shop.craft())), 'SETTLEMENT_FAILED')
        assert.match(shop.seen.errors[0].message, report)
      }
    })

    test('a dropped transaction is pending, and is sent again', async () => {
      const shop = await open()
      const payment = await shop.pay()
      solana.state.dropsTransactions = true
      shop.node.before = (method) => method === 'sendTransaction' && shop.skip(46)
      assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
      solana.state.dropsTransactions = false
      const { transaction } = receiptOf(await shop.call(payment))
      assert.equal(transaction, shop.seen.pending[0].transaction)
      assert.equal(await shop.earned(), 50_000n)
    })

    test('a transaction dropped until its blockhash ends is refused, whatever the time', async () => {
      const shop = await open()
      const payment = await shop.pay()
      solana.state.dropsTransactions = true
      shop.node.before = (method) => method === 'sendTransaction' && solana.expire(1)
      assert.equal(refusalOf(await shop.call(payment)), 'payment_expired')
      assert.deepEqual([await shop.earned(), shop.seen.pending], [0n, []])
    })

    test('a transaction that lands as its blockhash ends is served', async () => {
      const shop = await open()
      const payment = await shop.pay()
      solana.state.dropsTransactions = true
      shop.node.before = (method) => {
        if (method !== 'isBlockhashValid') return
        solana.landDropped()
        solana.expire(1)
      }
      assert.deepEqual((await shop.call(payment)).content, text('run 1'))
      assert.equal(await shop.earned(), 50_000n)
    })

    test('many payments from one balance waste no fee', async () => {
      const shop = await open()
      const [buyer, offer] = [await solana.newBuyer({ units: 100_000n }), await shop.offer()]
      const payments = await Promise.all(
        Array.from({ length: 8 }, () => solana.craft(buyer, offer)),
      )
      const before = solana.svm.getBalance(relayer.address)
      const answers = await Promise.all(payments.map((payment) => shop.call(payment)))
      assert.deepEqual(answers.map(refusalOf).filter(Boolean), Array(6).fill('insufficient_funds'))
      assert.equal(before - solana.svm.getBalance(relayer.address), 2n * 10_001n)
    })

    test("a payer's fees on their way are capped, and nobody else's wait for them", async () => {
      const shop = await open({ relaying: { maxLamportsPerPayer: 15_000, timeoutSeconds: 1 } })
      const [first, second] = [await shop.craft(), await shop.craft()]
      solana.state.dropsTransactions = true
      assert.equal(troubleOf(await shop.call(first)), 'settlement_pending')
      solana.state.dropsTransactions = false
      assert.equal(troubleOf(await shop.call(second)), 'too_many_unsettled_runs')
      assert.ok(
        receiptOf(await shop.call(await solana.craft(await solana.newBuyer(), second.accepted))),
      )
      for (const payment of [first, second]) assert.ok(receiptOf(await shop.call(payment)))
    })

    test('a payment that is sent late is still given time to land', async () => {
      let [isSent, looks] = [false, 0]
      const slowly = meddling(async ({ method }) => {
        if (method === 'simulateTransaction') await sleep(4_000)
        isSent ||= method === 'sendTransaction'
        const isEarly = isSent && method === 'getTransaction' && looks++ === 0
        return isEarly ? { result: null } : undefined
      })
      const shop = await open({ fetch: slowly, relaying: { timeoutSeconds: 4 } })
      assert.ok(receiptOf(await shop.call(await shop.craft())))
      assert.equal(looks, 2)
    })

    test('a payer who has wasted 400,000 lamports is refused for an hour, at every replica', async () => {
      const shop = await open()
      const { payTo, store } = shop.options
      const source = solana.svm.getAccount(await solana.accountOf(shop.buyer.address))
      const emptied = { ...source, data: Uint8Array.from(source.data).fill(0, 64, 72) }
      shop.node.before = (method) =>
        solana.svm.setAccount(method === 'sendTransaction' ? emptied : source)
      const before = solana.svm.getBalance(relayer.address)
      const reasons = []
      for (let tries = 0; tries < 12; tries++) {
        reasons.push(refusalOf(await shop.call(await shop.craft({ price: 300_000 }))))
      }
      assert.deepEqual(reasons.slice(9), ['tx_reverted', 'too_many_reverts', 'too_many_reverts'])
      assert.equal(before - solana.svm.getBalance(relayer.address), 400_000n)
      assert.equal(shop.seen.errors.filter(({ code }) => code === 'gas_wasted').length, 10)

      const replica = await open({ payTo, store, flow: 'authorization' })
      assert.equal(refusalOf(await replica.call(await shop.craft())), 'too_many_reverts')
      assert.equal(replica.seen.runs.length, 0)
      assert.ok(receiptOf(await replica.call(await replica.craft())))
      replica.skip(3_601)
      assert.ok(receiptOf(await replica.call(await shop.craft())))
    })

    test('an unknown blockhash has ended, unless the node has stalled', async () => {
      const [healthy, stalled] = [await open(), await open()]
      const payments = [await healthy.pay(), await stalled.pay()]
      solana.expire()
      stalled.skip(300)
      const answers = await Promise.all([healthy.call(payments[0]), stalled.call(payments[1])])
      assert.equal(refusalOf(answers[0]), 'payment_expired')
      assert.equal(troubleOf(answers[1]), 'SETTLEMENT_FAILED')
      assert.match(stalled.seen.errors[0].message, /newest block is over a minute old/)
    })

    test('a mint that keeps a fee charges nobody, and fails selfTest', async () => {
      const address = await solana.newMint({ feeBasisPoints: 100 })
      const shop = await open({ token: { address, decimals: 6 } })
      assert.equal(troubleOf(await shop.call(await shop.pay())), 'SETTLEMENT_FAILED')
      assert.match(shop.seen.errors[0].message, /keeps a transfer fee/)
      assert.match((await shop.gate.selfTest()).error, /keeps a transfer fee/)
      assert.equal(await shop.earned(), 0n)
    })

    test("its limit holds for a payment that a facilitator's gate admitted", async () => {
      const own = await open()
      const { payTo, store } = own.options
      const other = await openSolanaShop(farebox, solana, { ...SETTLERS.facilitator, payTo, store })
      const payment = await own.craft({ price: 5_000_000 })
      assert.match(refusalOf(await other.call(payment)), /fee_payer_not_managed/)
      assert.equal(refusalOf(await own.call(payment)), 'fee_too_high')
    })
  })
})

test('a Worker is paid, with farebox/wasm', async (t) => {
  const vars = { PAY_TO: await solana.newSeller(), RELAYER: relayer.key, RPC_URL: solana.rpcUrl }
  const worker = await startWorker('tests/seller/solana/worker.mjs', { vars })
  t.after(worker.stop)
  const call = async (payment) => {
    const body = JSON.stringify({ name: 'forecast', _meta: { 'x402/payment': payment } })
    return (await fetch(worker.url, { method: 'POST', body })).json()
  }
  // Loading Miniflare replaces the dispatcher of `fetch` with one that the official buyer trips.
  const [offer] = (await call()).structuredContent.accepts
  const payment = await solana.craft(await solana.newBuyer(), offer)
  assert.deepEqual((await call(payment)).content, text('Clear skies.'))
  assert.equal(await solana.balanceOf(vars.PAY_TO), 50_000n)
})
