// Refunds on litesvm. Each test audits balances, and not only what the gate says.

import assert from 'node:assert/strict'
import { after, beforeEach, test } from 'node:test'
import { getCloseAccountInstruction } from '@solana-program/token-2022'
import * as farebox from 'farebox'
import { SIGNED } from '../rig/proof.mjs'
import { troubleOf } from '../rig/shop.mjs'
import { startSolana, TOKEN } from '../rig/solana/index.mjs'
import { openSolanaShop } from '../seller/solana/solana-seller.mjs'

const solana = await startSolana()
after(solana.stop)
beforeEach(solana.reset)
const SOL = 10n ** 9n
const official = { facilitator: solana.facilitator.url }
const newWallet = (funds) => solana.newBuyer({ lamports: SOL, ...funds })

/** A shop that has made one sale, and refunds from `wallet`. `twin` opens another gate on its store. */
async function sold(wallet, { refunds, ...given }, prepare) {
  const options = { store: farebox.memoryStore(), lamports: SOL, ...given }
  const open = (key, more) =>
    openSolanaShop(farebox, solana, { ...options, refunds: { key, ...refunds }, ...more })
  const shop = await open(wallet.key)
  await prepare?.(shop)
  const payment = await (given.exact === false
    ? solana.payByProof(shop.buyer, await shop.offer(SIGNED))
    : shop.pay())
  await shop.call(payment)
  const [{ id }] = (await shop.gate.sales()).sales
  const balance = () =>
    given.token === 'SOL'
      ? solana.svm.getBalance(shop.buyer.address)
      : solana.balanceOf(shop.buyer.address, given.token?.address)
  const before = await balance()
  return {
    ...shop,
    id,
    payment,
    twin: (key) => open(key, { payTo: shop.options.payTo }),
    repaid: async () => (await balance()) - before,
  }
}

const mint = await solana.newMint()
const RAILS = {
  'exact, by a facilitator': [official],
  'exact, by a relayer, in Token-2022': [
    { relayer: (await solana.newFunded()).key, token: { address: mint, decimals: 6 } },
    { mint },
  ],
  'a proof in tokens': [{ exact: false }],
  'a proof in SOL': [{ exact: false, token: 'SOL' }],
}
for (const [name, [options, funds]] of Object.entries(RAILS)) {
  test(`${name}: two equal parts are two transfers, and the rest makes it whole`, async () => {
    const shop = await sold(await newWallet(funds), options)
    await shop.gate.refund(shop.id, { amount: '0.01' })
    await shop.gate.refund(shop.id, { amount: '0.01' })
    const { state, amount, refund } = await shop.gate.refund(shop.id)
    assert.equal(state, 'refunded')
    assert.equal(await shop.repaid(), BigInt(amount))
    assert.equal(new Set(refund.parts.map((part) => solana.find(part.transaction).id)).size, 3)
    assert.deepEqual(shop.seen.errors, [])
  })
}

test('a debt waits for tokens and for SOL, and two gates then repay it once', async () => {
  const wallet = await solana.newFunded(0n)
  const fulfill = () => Promise.reject(new Error('The tool is broken'))
  const shop = await sold(wallet, { ...official, fulfill })
  shop.skip(3601)
  for (const [lack, mend] of [
    [/holds 0 USDC/, () => solana.fund(wallet.address, 50_000n)],
    [/too little SOL/, () => solana.svm.airdrop(wallet.address, SOL)],
  ]) {
    assert.ok((await shop.gate.selfTest()).error.includes(wallet.address))
    await shop.gate.reconcile()
    assert.equal(shop.seen.errors.at(-1).code, 'refund_wallet_empty')
    assert.match(shop.seen.errors.at(-1).message, lack)
    assert.equal((await shop.gate.sales()).sales[0].state, 'owed')
    await mend()
  }
  const twin = await shop.twin(wallet.key)
  twin.skip(3601)
  await Promise.all([shop.gate.reconcile(), twin.gate.reconcile()])
  assert.equal(await shop.repaid(), 50_000n)
  assert.equal(troubleOf(await shop.call(shop.payment)), 'payment_refunded')
})

test('a token account that the buyer has closed is opened again, but never unasked', async () => {
  const owing = { ...official, fulfill: assert.fail, refunds: { afterSeconds: 60 } }
  let skipped = 0
  const shop = await sold(await newWallet(), { ...owing, now: () => Date.now() + skipped })
  const { address, signer } = shop.buyer
  const account = await solana.accountOf(address)
  const rest = { ...(await shop.offer()), amount: await solana.balanceOf(address) }
  const closing = { account, destination: address, owner: signer }
  await solana.send(
    shop.buyer,
    await solana.transferFor(shop.buyer, rest),
    getCloseAccountInstruction(closing, { programAddress: TOKEN }),
  )
  skipped = 61_000
  await shop.gate.reconcile()
  assert.equal(shop.seen.errors.at(-1).code, 'refund_refused')
  assert.equal(solana.tokenBalance(account), undefined)
  await shop.gate.refund(shop.id)
  assert.equal(await solana.balanceOf(address), 50_000n)
})

for (const fate of ['lands late', 'expires']) {
  test(`a refund that ${fate} after its gate is cut off is paid once, though the key has changed`, async () => {
    const [old, next] = [await newWallet(), await newWallet()]
    const shop = await sold(old, official)
    solana.state.dropsTransactions = true
    shop.node.before = (method) => {
      shop.node.down = method === 'sendTransaction'
    }
    assert.equal((await shop.gate.refund(shop.id)).state, 'refunding')
    if (fate === 'lands late') solana.landDropped()
    solana.state.dropsTransactions = false
    solana.expire()

    const { state, refund } = await (await shop.twin(next.key)).gate.refund(shop.id)
    solana.landDropped()
    assert.deepEqual([state, await shop.repaid()], ['refunded', 50_000n])
    const [feePayer] = solana.find(refund.transaction).accounts
    assert.equal(feePayer, (fate === 'expires' ? next : old).address)
  })
}

test('a success that names another transaction is not refunded', async () => {
  const wallet = await newWallet()
  const first = await sold(wallet, official)
  const [{ transaction }] = (await first.gate.sales()).sales
  const lie = () =>
    solana.facilitator.inject({ answer: { status: 200, body: { success: true, transaction } } })
  const shop = await sold(wallet, { ...official, payTo: first.options.payTo }, lie)
  await assert.rejects(shop.gate.refund(shop.id), { code: 'refund_refused' })
  assert.equal(await shop.repaid(), 0n)
})
