import assert from 'node:assert/strict'
import { after, beforeEach, test } from 'node:test'
import { generatePrivateKey, privateKeyToAddress } from 'viem/accounts'
import { onEachEngine } from '../rig/engines.mjs'
import { DEVNET, newAddress, startSolana, USDC } from '../rig/solana/index.mjs'
import { openSolanaShop } from '../seller/solana/solana-seller.mjs'
import {
  asking,
  CALL,
  challenge,
  charging,
  declined,
  failed,
  offer,
  SERVED,
  seller,
  standing,
} from './scripted.mjs'

const solana = await startSolana()
const { facilitator, rpcUrl } = solana
const relayer = await solana.newFunded()
after(solana.stop)
beforeEach(solana.reset)

const SOL = 10n ** 9n
const RUN_1 = [{ type: 'text', text: 'run 1' }]

const solanaOffer = (payTo, extra) =>
  offer({ network: DEVNET, asset: USDC, payTo, extra: { feePayer: facilitator.address, ...extra } })

onEachEngine((farebox) => {
  const payerFor = (wallet, { policy, ...options } = {}) =>
    farebox.createPayer({
      key: wallet.key,
      policy: { chains: [{ id: 'solana-devnet', rpcUrl }], ...policy },
      store: farebox.memoryStore(),
      onError() {},
      ...options,
    })

  async function open(options) {
    const shop = await openSolanaShop(farebox, solana, options)
    return { ...shop, callTool: (params) => shop.tool.handleToolCall(params) }
  }

  for (const settler of [{ facilitator: facilitator.url }, { relayer: relayer.key }]) {
    test(`it pays exact, settled by a ${Object.keys(settler)}, and holds no SOL`, async () => {
      const shop = await open(settler)
      const payer = payerFor(shop.buyer)
      const result = await payer.callTool(shop, CALL)
      assert.deepEqual(result.content, RUN_1)
      assert.equal(solana.find(farebox.receiptOf(result).transaction).meta.err, null)
      assert.equal(await shop.earned(), 50_000n)
      assert.deepEqual(await standing(payer), ['0.05', '0', '0.95'])
    })
  }

  test("equal payments with a seller's memo all settle at the official facilitator", async () => {
    const [buyer, payTo] = [await solana.newBuyer(), await solana.newSeller()]
    const terms = solanaOffer(payTo, { memo: 'é'.repeat(128) })
    const stock = charging(terms)
    let draws = 0
    const random = (length) => new Uint8Array(length).fill(draws++)
    const payer = payerFor(buyer, { key: buyer.signer, random })
    for (const index of [0, 1]) {
      await payer.callTool(stock, CALL)
      const outcome = await facilitator.official.settle(stock.payments[index], terms)
      assert.equal(outcome.errorReason, undefined)
    }
    assert.equal(await solana.balanceOf(payTo), 100_000n)
  })

  test('it pays in a Token-2022 mint that the policy lists', async () => {
    const token = { address: await solana.newMint(), decimals: 6, symbol: 'USDG' }
    const shop = await open({ relayer: relayer.key, token })
    await declined(payerFor(shop.buyer).callTool(shop, CALL), 'UNKNOWN_TOKEN')
    const mistaken = payerFor(shop.buyer, { policy: { tokens: [{ ...token, decimals: 9 }] } })
    await assert.rejects(mistaken.callTool(shop, CALL), /no mint of 9 decimals/)
    await payerFor(shop.buyer, { policy: { tokens: [token] } }).callTool(shop, CALL)
    assert.equal(await shop.earned(), 50_000n)
  })

  for (const token of ['USDC', 'SOL']) {
    test(`it pays ${token} by proof, only if asked to`, async () => {
      const shop = await open({ token, exact: false, lamports: SOL })
      const policy = { tokens: [token], maxAmount: '0.05', maxTotal: '1' }
      await declined(payerFor(shop.buyer, { policy }).callTool(shop, CALL), 'GAS_NOT_ALLOWED')
      const thrifty = { policy: { ...policy, maxGasFee: '0.000005' }, onchainProof: true }
      await declined(payerFor(shop.buyer, thrifty).callTool(shop, CALL), 'MAX_GAS_FEE')

      const payer = payerFor(shop.buyer, { policy, onchainProof: true })
      assert.deepEqual((await payer.callTool(shop, CALL)).content, RUN_1)
      const price = token === 'SOL' ? 50_000_000n : 0n
      assert.equal(solana.svm.getBalance(shop.buyer.address), SOL - 6_000n - price)
    })
  }

  test('it pays an unsigned proof where that is allowed', async () => {
    const onchainProof = { allowUnsigned: true }
    const shop = await open({ exact: false, onchainProof, lamports: SOL })
    const unsigned = asking(challenge(await shop.offer('onchain-proof')))
    const client = seller({ unpaid: unsigned, paid: [shop.callTool] })
    const result = await payerFor(shop.buyer, { onchainProof }).callTool(client, CALL)
    assert.deepEqual(result.content, RUN_1)
  })

  test('a transfer that would fail is not sent, and holds no budget', async () => {
    const shop = await open({ exact: false })
    for (const funds of [{ lamports: 0n }, { lamports: SOL, units: 1n }]) {
      const payer = payerFor(await solana.newBuyer(funds), { onchainProof: true })
      await failed(payer.callTool(shop, CALL), 'INSUFFICIENT_FUNDS')
      assert.deepEqual(await standing(payer), ['0', '0', '1'])
    }
  })

  test('a lost reply ends with one transfer and the result', async () => {
    const shop = await open({ relayer: relayer.key })
    const losing = async (params) => {
      await shop.callTool(params)
      throw new Error('connection lost')
    }
    const client = seller({ unpaid: asking(await shop.challenge()), paid: [losing, shop.callTool] })
    assert.deepEqual((await payerFor(shop.buyer).callTool(client, CALL)).content, RUN_1)
    assert.equal(await shop.earned(), 50_000n)
  })

  test("a refused payment's budget follows the chain, not the seller", async () => {
    const [buyer, terms] = [await solana.newBuyer(), solanaOffer(await solana.newSeller())]
    const refusal = asking({ ...challenge(terms), error: 'refused' })
    async function taking({ _meta }) {
      await facilitator.official.settle(_meta['x402/payment'], terms)
      return refusal
    }
    const payer = payerFor(buyer)
    const unpaid = asking(challenge(terms))
    await failed(payer.callTool(seller({ unpaid, paid: [taking] }), CALL), 'PAID_UNDELIVERED')
    await failed(payer.callTool(seller({ unpaid, paid: [refusal] }), CALL), 'PAYMENT_REJECTED')
    assert.deepEqual(await standing(payer), ['0.05', '0.05', '0.9'])
    solana.expire(32)
    assert.deepEqual(await standing(payer), ['0.05', '0', '0.95'])
  })

  test('a refused payment is sent again while its blockhash lasts, and no longer', async () => {
    const [buyer, terms] = [await solana.newBuyer(), solanaOffer(await solana.newSeller())]
    const sent = []
    const refusing = ({ _meta }) => {
      sent.push(_meta['x402/payment'].payload.transaction)
      return asking({ ...challenge(terms), error: 'refused' })
    }
    const client = seller({ unpaid: asking(challenge(terms)), paid: Array(4).fill(refusing) })
    let ahead = 0
    const payer = payerFor(buyer, { now: () => Date.now() + ahead })
    const attempt = () => failed(payer.callTool(client, CALL), 'PAYMENT_REJECTED')
    await attempt()
    solana.expire(32)
    await attempt()
    // The cluster has slowed, so this blockhash outlasts any usual time.
    ahead = 200_000
    await attempt()
    await attempt()
    assert.deepEqual(
      sent.map((it) => sent.indexOf(it)),
      [0, 1, 1, 1],
    )
    assert.deepEqual(await standing(payer), ['0', '0.05', '0.95'])
  })

  test('an offer that it cannot safely sign is declined', async () => {
    const [buyer, payTo] = [await solana.newBuyer(), newAddress()]
    for (const terms of [
      solanaOffer(payTo, { feePayer: buyer.address }),
      solanaOffer(payTo, { feePayer: undefined }),
      solanaOffer(payTo, { memo: 'x'.repeat(257) }),
      solanaOffer('native'),
      { ...solanaOffer(payTo), scheme: 'upto' },
    ]) {
      await declined(payerFor(buyer).callTool(charging(terms), CALL), 'UNSUPPORTED')
    }
  })

  test('a key for each family shares one budget', async () => {
    const [buyer, evmKey] = [await solana.newBuyer(), generatePrivateKey()]
    const chains = [
      { id: DEVNET, rpcUrl },
      { id: 84532, rpcUrl },
    ]
    const options = { key: [buyer.key, evmKey], policy: { chains, maxTotal: '0.10' } }
    const payer = payerFor(buyer, options)
    const [onSolana, onBase] = [charging(solanaOffer(newAddress())), charging(offer())]
    for (const client of [onSolana, onBase]) {
      assert.deepEqual(await payer.callTool(client, CALL), SERVED)
    }
    assert.equal(onBase.payments[0].payload.authorization.from, privateKeyToAddress(evmKey))
    await declined(payer.callTool(onSolana, CALL), 'MAX_TOTAL')

    assert.throws(() => payerFor(buyer, { policy: { chains } }), /needs another kind of key/)
    assert.throws(() => payerFor(buyer, { key: [evmKey, evmKey] }), /two keys of one kind/)
  })
})
