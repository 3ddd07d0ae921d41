import assert from 'node:assert/strict'
import { after, beforeEach, test } from 'node:test'
import { HTTPFacilitatorClient } from '@x402/core/server'
import { paymentMiddleware, x402ResourceServer } from '@x402/express'
import { decodePaymentResponseHeader, wrapFetchWithPayment } from '@x402/fetch'
import { ExactSvmScheme } from '@x402/svm/exact/server'
import express from 'express'
import { generatePrivateKey, privateKeyToAddress } from 'viem/accounts'
import { onEachEngine } from '../rig/engines.mjs'
import { listen } from '../rig/http.mjs'
import { text } from '../rig/shop.mjs'
import { DEVNET, memo, startSolana, USDC } from '../rig/solana/index.mjs'
import { openSolanaShop } from '../seller/solana/solana-seller.mjs'

const solana = await startSolana()
const { rpcUrl } = solana
const [relayer, buyer] = [await solana.newFunded(), await solana.newBuyer()]
after(solana.stop)
beforeEach(solana.reset)

onEachEngine((farebox) => {
  async function open(overrides) {
    const payTo = await solana.newSeller()
    const facilitator = farebox.createFacilitator({
      chain: 'solana-devnet',
      rpcUrl,
      relayer: relayer.key,
      payTo,
      store: farebox.memoryStore(),
      ...overrides,
    })
    const extra = { feePayer: relayer.address }
    const offer = { scheme: 'exact', network: DEVNET, amount: '50000', asset: USDC, payTo, extra }
    /** What a seller sends. `signed` alters the transaction, and `asked` the requirements. */
    const request = async (signed, asked) => ({
      paymentPayload: await solana.craft(buyer, offer, signed),
      paymentRequirements: { ...offer, ...asked },
    })
    return { facilitator, payTo, offer, request }
  }

  test('the official seller and buyer trade through it', async (t) => {
    const { facilitator, payTo } = await open()
    const service = await listen(facilitator.listener)
    t.after(service.stop)
    const server = new x402ResourceServer(new HTTPFacilitatorClient(service))
    server.register(DEVNET, new ExactSvmScheme())
    const accepts = { scheme: 'exact', price: '$0.05', network: DEVNET, payTo }
    const paid = paymentMiddleware({ 'GET /goods': { accepts } }, server)
    const shop = await listen(express().use(paid, (_, response) => response.send('goods')))
    t.after(shop.stop)

    const paying = wrapFetchWithPayment(fetch, solana.officialClient(buyer))
    const response = await paying(`${shop.url}/goods`)
    assert.equal(await response.text(), 'goods')
    const { transaction } = decodePaymentResponseHeader(response.headers.get('payment-response'))
    assert.equal(solana.find(transaction).meta.err, null)
    assert.equal(await solana.balanceOf(payTo), 50_000n)
  })

  test('a gate settles through it in process', async () => {
    const { facilitator, payTo } = await open()
    const shop = await openSolanaShop(farebox, solana, { facilitator, payTo })
    assert.deepEqual((await shop.call(await shop.pay())).content, text('run 1'))
    assert.equal(await shop.earned(), 50_000n)
  })

  test("the official v1 buyer's payment settles, there and at a gate", async () => {
    const { facilitator, offer, payTo } = await open()
    const { amount: maxAmountRequired, ...terms } = offer
    const paymentRequirements = { ...terms, network: 'solana-devnet', maxAmountRequired }
    const sign = () => solana.sign(buyer, { x402Version: 1, accepts: [paymentRequirements] })
    const outcome = await facilitator.settle({ paymentPayload: await sign(), paymentRequirements })
    assert.partialDeepStrictEqual(outcome, { success: true, network: 'solana-devnet' })

    const shop = await openSolanaShop(farebox, solana, { relayer: relayer.key, payTo })
    assert.deepEqual((await shop.call(await sign())).content, text('run 1'))
    assert.equal(await shop.earned(), 100_000n)
  })

  test('of many copies, one succeeds', async () => {
    const { facilitator, request } = await open()
    const body = await request()
    const outcomes = await Promise.all(Array.from({ length: 8 }, () => facilitator.settle(body)))
    assert.equal(outcomes.filter(({ success }) => success).length, 1)
    assert.equal((await facilitator.settle(body)).errorReason, 'duplicate_settlement')
    assert.equal((await facilitator.verify(body)).invalidReason, 'duplicate_settlement')
  })

  test('what it refuses costs it nothing', async () => {
    const { facilitator, request, offer } = await open()
    const [payTo, before] = [await solana.newSeller(), solana.svm.getBalance(relayer.address)]
    const withMemo = { extra: { ...offer.extra, memo: 'order 7' } }
    const [ours, second] = [
      (all) => all.with(3, memo('order 7')),
      (all) => [...all, memo('order 7')],
    ]
    for (const [signed, asked, reason] of [
      [{ payTo }, { payTo }, /^recipient_not_allowed$/],
      [{ payTo }, {}, /svm_payload_recipient_mismatch$/],
      [{ amount: 1 }, {}, /svm_payload_amount_mismatch$/],
      [{ feePayer: payTo }, {}, /fee_payer_not_managed/],
      [{ price: 5_000_000 }, {}, /^fee_too_high$/],
      [{}, withMemo, /memo_mismatch$/],
      [{ alter: second }, withMemo, /memo_mismatch$/],
      [{ amount: 10 ** 12 }, { amount: `${10 ** 12}` }, /^insufficient_funds$/],
    ]) {
      const body = await request(signed, asked)
      assert.match((await facilitator.verify(body)).invalidReason, reason)
      assert.match((await facilitator.settle(body)).errorReason, reason)
    }
    assert.equal(solana.svm.getBalance(relayer.address), before)
    assert.equal((await facilitator.settle(await request({ alter: ours }, withMemo))).success, true)
  })

  test('it serves both families, with a relayer for each', async () => {
    const evmKey = generatePrivateKey()
    const [evmAddress, payTo] = [privateKeyToAddress(evmKey), await solana.newSeller()]
    const chains = ['base-sepolia', DEVNET].map((chain) => ({ chain, rpcUrl }))
    const both = { chain: undefined, rpcUrl: undefined, chains, payTo: `${evmAddress}, ${payTo}` }
    const { facilitator, request } = await open({ ...both, relayer: [evmKey, relayer.signer] })
    const { kinds, signers } = await facilitator.supported()
    assert.deepEqual(signers, { 'eip155:*': [evmAddress], 'solana:*': [relayer.address] })
    const extra = { feePayer: relayer.address }
    assert.deepEqual(
      kinds.filter(({ extra }) => extra?.feePayer),
      [
        { x402Version: 2, scheme: 'exact', network: DEVNET, extra },
        { x402Version: 1, scheme: 'exact', network: 'solana-devnet', extra },
      ],
    )
    assert.equal((await facilitator.settle(await request({ payTo }, { payTo }))).success, true)

    await assert.rejects(open({ ...both, relayer: evmKey }), /must be a Solana secret key/)
    await assert.rejects(open({ payTo: evmAddress }), /is an EVM address/)
    await assert.rejects(open({ token: 'SOL' }), /is SOL/)
  })
})
