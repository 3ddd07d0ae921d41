import assert from 'node:assert/strict'
import { after, beforeEach, test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { SIGNED, UNSIGNED } from '../../rig/proof.mjs'
import { offline, receiptOf, refusalOf, text, troubleOf } from '../../rig/shop.mjs'
import { base58, DEVNET, newAddress, proofOf, startSolana, USDC } from '../../rig/solana/index.mjs'
import { openSolanaShop } from './solana-seller.mjs'

const solana = await startSolana()
const relayer = await solana.newFunded()
after(solana.stop)
beforeEach(solana.reset)

const bothSchemes = { onchainProof: { allowUnsigned: true } }
const EVM_KEY = `0x${'01'.repeat(32)}`

onEachEngine((farebox) => {
  async function open(options) {
    const all = { exact: false, lamports: 10n ** 9n, ...options }
    const shop = await openSolanaShop(farebox, solana, all)
    const pay = async (terms, scheme = SIGNED) =>
      solana.payByProof(shop.buyer, await shop.offer(scheme), terms)
    return { ...shop, pay }
  }

  for (const [token, price] of Object.entries({ USDC: 50_000n, SOL: 50_000_000n })) {
    test(`${token}: the price or more pays, and less, elsewhere or a failure does not`, async () => {
      const shop = await open({ token })
      const payment = await shop.pay()
      const receipt = receiptOf(await shop.call(payment))
      assert.deepEqual(receipt, {
        success: true,
        transaction: payment.payload.txHash,
        network: DEVNET,
        payer: shop.buyer.address,
      })
      const { payTo } = shop.options
      assert.equal(token === 'SOL' ? solana.svm.getBalance(payTo) : await shop.earned(), price)

      const answerTo = async (terms) => shop.call(await shop.pay(terms))
      assert.deepEqual((await answerTo({ amount: price + 1n })).content, text('run 2'))
      for (const [terms, reason] of [
        [{ amount: price - 1n }, 'amount_too_low'],
        [{ payTo: await solana.newSeller() }, 'wrong_recipient'],
        [{ amount: 10n ** 15n }, 'tx_reverted'],
        [{ asset: token === 'SOL' ? USDC : 'native', amount: 10n ** 7n }, 'transfer_not_found'],
      ]) {
        assert.equal(refusalOf(await answerTo(terms)), reason)
      }
    })
  }

  test('a transfer buys one run between both schemes, and only for its sender', async () => {
    const shop = await open(bothSchemes)
    const payment = await shop.pay()
    const { txHash } = payment.payload
    const strangers = await proofOf(await solana.newFunded(), await shop.offer(SIGNED), txHash)
    assert.equal(refusalOf(await shop.call(strangers)), 'signature_invalid')
    const garbled = { ...payment, payload: { txHash, signature: '0x00' } }
    assert.equal(refusalOf(await shop.call(garbled)), 'signature_invalid')

    const respelt = { ...payment, payload: { ...payment.payload, txHash: ` ${txHash}\r\n` } }
    for (const { content } of await Promise.all([shop.call(payment), shop.call(respelt)])) {
      assert.deepEqual(content, text('run 1'))
    }
    const unsigned = await proofOf(shop.buyer, await shop.offer(UNSIGNED), txHash)
    assert.equal(refusalOf(await shop.call(unsigned)), 'tx_already_used')
    assert.deepEqual((await shop.call(await shop.pay({}, UNSIGNED))).content, text('run 2'))
  })

  test('an exact settlement is no proof', async () => {
    const shop = await open({ exact: true, relayer: relayer.key, ...bothSchemes })
    const { transaction } = receiptOf(await shop.call(await shop.craft()))
    for (const scheme of [SIGNED, UNSIGNED]) {
      const proof = await proofOf(relayer, await shop.offer(scheme), transaction)
      assert.equal(refusalOf(await shop.call(proof)), 'transfer_not_found')
    }
  })

  test('what arrives counts, when a mint keeps a fee', async () => {
    const address = await solana.newMint({ feeBasisPoints: 100 })
    const shop = await open({ token: { address, decimals: 6 } })
    assert.equal(refusalOf(await shop.call(await shop.pay())), 'amount_too_low')
    assert.deepEqual((await shop.call(await shop.pay({ amount: 51_000 }))).content, text('run 1'))
  })

  test('an unknown id, an outage and a wait for finality are pending', async () => {
    const shop = await open({ minConfirmations: 2 })
    const unknown = await proofOf(shop.buyer, await shop.offer(SIGNED), base58(Buffer.alloc(64, 1)))
    assert.equal(troubleOf(await shop.call(unknown)), 'settlement_pending')

    const payment = await shop.pay()
    shop.node.down = true
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    shop.node.down = false
    solana.state.finalizes = false
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    solana.state.finalizes = true
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test('a transfer ages out, unless the node had stalled', async () => {
    for (const [behind, refusal] of [
      [0, 'payment_expired'],
      [120, undefined],
    ]) {
      const shop = await open()
      const payment = await shop.pay()
      Object.assign(solana.state, { skipped: -behind, firstSlot: Number.MAX_SAFE_INTEGER })
      assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
      solana.reset()
      shop.skip(1800)
      assert.equal(refusalOf(await shop.call(payment)), refusal)
      assert.equal(shop.seen.runs.length, refusal ? 0 : 1)
    }
  })

  const create = (options) => {
    const price = { chain: 'solana', payTo: newAddress(), facilitator: undefined }
    return farebox.createPaymentGate(offline(farebox, { ...price, ...options }))
  }

  test('the options decide the offers, with no request', async () => {
    const feePayer = newAddress()
    const accept = [
      { chain: 'base', token: 'USDC', amount: '1', payTo: `0x${'11'.repeat(20)}` },
      { chain: ' Solana ', token: 'usdc', amount: '$1' },
    ]
    const onBoth = { chain: undefined, token: undefined, amount: undefined, accept }
    const named = { exact: { settle: { facilitator: solana.facilitator.url, feePayer } } }
    for (const [options, offers] of [
      [{}, [SIGNED]],
      [{ relayer: relayer.key, token: 'SOL' }, [SIGNED]],
      [{ relayer: relayer.key, onchainProof: true }, [relayer.address, SIGNED]],
      [named, [feePayer]],
      [{ ...onBoth, relayer: [relayer.key, EVM_KEY] }, ['exact', relayer.address]],
      [
        { ...onBoth, relayer: relayer.key, facilitator: { settle() {} } },
        ['exact', relayer.address],
      ],
    ]) {
      const { accepts } = (await create(options).challenge()).challenge
      const found = accepts.map(({ scheme, extra }) => extra.feePayer ?? scheme)
      assert.deepEqual(found, offers)
    }
  })

  test('a mistake is named, and no key is quoted', () => {
    const { key, address, bytes } = relayer
    for (const [options, message] of [
      [{ payTo: `0x${'11'.repeat(20)}` }, /`payTo` is an EVM address/],
      [{ payTo: key }, /`payTo` must be a Solana address/],
      [{ chain: 'solana-devnet', payTo: USDC }, /token's own mint/],
      [{ chain: 'solana-testnet' }, /not a known Solana cluster/],
      [{ token: 'BONK' }, /not a known token/],
      [{ token: 'SOL', amount: '$1' }, /in dollars/],
      [{ relayer: EVM_KEY }, /must be a Solana secret key/],
      [{ relayer: address }, /must be a Solana secret key/],
      [{ relayer: key.slice(0, 60), facilitator: solana.facilitator.url }, /Solana secret key/],
      [{ relayer: bytes.with(40, bytes[40] ^ 1) }, /halves do not match/],
      [{ facilitator: { settle() {} } }, /needs a `supported` function/],
      [{ relayer: key, upto: true }, /EVM chains only/],
    ]) {
      const isNamed = (error) => message.test(error.message) && !error.message.includes(key)
      assert.throws(() => create(options), isNamed)
    }
  })
})
