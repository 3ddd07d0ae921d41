// Refunds on anvil. Each test audits the chain, and not only what the gate says.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import * as farebox from 'farebox'
import { keccak256, parseEther } from 'viem'
import { faults, newAddress, sign, startChain, startRig, until } from '../rig/index.mjs'
import { offerOf, payByProof, sendFrom } from '../rig/proof.mjs'
import { receiptOf, statusOf, troubleOf } from '../rig/shop.mjs'
import { storeWithFaults } from '../rig/store-with-faults.mjs'
import {
  charging,
  meddling,
  newPermitBuyer,
  newRelayer,
  openOn,
} from '../seller/evm/chain-shop.mjs'

const { chain, facilitator, stop } = await startRig()
after(stop)
const plain = await chain.deploy('PlainToken')
const lenient = await chain.deploy('LenientToken', 'Global Dollar')
const PLAIN = { token: { address: plain.address, decimals: 18 } }
const PROOFS = { exact: false, onchainProof: true }
const official = { facilitator: facilitator.url }
const failing = () => Promise.reject(new Error('The tool is broken'))
const UNREACHABLE = { error: { code: -32000, message: 'unavailable' } }

async function newWallet({ ether, units, token } = {}) {
  const wallet = await chain.newBuyer({ ether, units })
  await token?.write('mint', wallet.address, 10n ** 18n)
  return wallet
}

/** A shop that refunds from `wallet`. `twin` opens another gate on its store. */
function open(wallet, { refunds, ...given }, on = chain) {
  const shared = { store: farebox.memoryStore(), payTo: newAddress(), ...given }
  const twin = (key = wallet.key, more = {}) =>
    openOn(on, farebox, { ...shared, refunds: { key, ...refunds }, ...more })
  const shop = twin()
  const sales = async () => (await shop.gate.sales()).sales
  return {
    ...shop,
    twin,
    sales,
    states: async () => (await sales()).map(({ state }) => state).sort(),
    async sell(buyer) {
      const challenge = await shop.challenge()
      const payment = await (given.onchainProof
        ? payByProof(on, buyer, offerOf(challenge))
        : sign(buyer, challenge))
      const before = new Set((await sales()).map(({ id }) => id))
      await shop.call(payment)
      return { ...(await sales()).find(({ id }) => !before.has(id)), payment }
    },
  }
}

/** What the buyer has had back. */
async function repaid(buyer, token) {
  const transfers = await chain.transfers({ to: buyer.address, token: token?.address })
  return transfers.map(({ value }) => value)
}

/** Runs the reconciler, on a clock that is past each of its pauses. */
async function finish(shop, id) {
  await until(async () => {
    shop.skip(61)
    await shop.gate.reconcile()
    return (await shop.gate.sales()).sales.find((sale) => sale.id === id).state === 'refunded'
  })
}

/** A `fetch` that fails from the first call of `method` on, which still arrives if it `forwards`. */
function dyingAt(method, { forwards }) {
  let isDead = false
  return meddling(async (call, forward) => {
    if (call.method === method && !isDead) {
      isDead = true
      if (forwards) await forward()
    }
    return isDead ? UNREACHABLE : undefined
  })
}

const quickly = { relaying: { timeoutSeconds: 1 }, relayer: (await newRelayer(chain)).key }

describe('a sale is repaid in parts, and never above its price', { concurrency: true }, () => {
  const relayer = async () => ({ relayer: (await newRelayer(chain)).key })
  const ETHER = { ether: '1' }
  const usdg = { token: { address: lenient.address, decimals: 6 } }
  const RAILS = {
    'EIP-3009, at the cost of the facilitator': [() => official],
    'EIP-3009, at the cost of the relayer': [relayer],
    'a token that passes over a used nonce': [() => ({ ...official, ...usdg }), {}, lenient],
    upto: [() => ({ ...official, upto: true, amount: '1', fulfill: charging('0.05') })],
    'Permit2, with a token that has no EIP-3009': [() => ({ ...official, ...PLAIN }), ETHER, plain],
    'a proof, with nobody to settle': [() => PROOFS, ETHER],
  }
  for (const [name, [options, funds, token]] of Object.entries(RAILS)) {
    test(name, async () => {
      const wallet = await newWallet({ ...funds, token })
      const buyer = await newPermitBuyer(chain, token)
      const shop = open(wallet, await options())
      const { id, amount, state } = await shop.sell(buyer)
      assert.equal(state, 'delivered')
      await shop.gate.refund(id, { amount: '0.01' })
      await shop.gate.refund(id, { amount: '0.01' })
      await assert.rejects(shop.gate.refund(id, { amount: '0.04' }), { code: 'refund_too_large' })
      const sale = await shop.gate.refund(id)
      assert.equal(sale.state, 'refunded', JSON.stringify(shop.seen.errors))

      const fifth = BigInt(amount) / 5n
      const sent = await chain.transfers({ from: wallet.address, token: token?.address })
      assert.deepEqual(await repaid(buyer, token), [fifth, fifth, 3n * fifth])
      assert.deepEqual(
        sale.refund.parts.map(({ transaction }) => transaction),
        sent.map(({ transaction }) => transaction),
      )
      assert.deepEqual(shop.errorCodes(), [])
    })
  }

  test("the chain's own coin, from `payTo` itself", async () => {
    const [wallet, buyer] = [await newWallet(ETHER), await newWallet(ETHER)]
    const shop = open(wallet, { ...PROOFS, token: 'ETH', payTo: wallet.address })
    const { id } = await shop.sell(buyer)
    const before = await chain.client.getBalance(buyer)
    await shop.gate.refund(id, { amount: '0.02' })
    assert.equal((await shop.gate.refund(id)).state, 'refunded')
    assert.equal((await chain.client.getBalance(buyer)) - before, parseEther('0.05'))
  })
})

test('an owed sale waits for an empty wallet, is then repaid unasked, and its buyer is told', async () => {
  const [wallet, buyer] = [await newWallet({ units: 0 }), await chain.newBuyer()]
  const shop = open(wallet, { ...official, fulfill: failing })
  const { payment } = await shop.sell(buyer)
  assert.match((await shop.gate.selfTest()).error, new RegExp(`${wallet.address} is empty`))
  shop.skip(3601)
  await shop.gate.reconcile()
  const { message } = shop.seen.errors.find(({ code }) => code === 'refund_wallet_empty')
  assert.match(message, new RegExp(`${wallet.address} holds 0 USDC.* 0.05 more`))
  assert.deepEqual(await shop.states(), ['owed'])

  await chain.token.write('mint', wallet.address, 60_000n)
  assert.equal((await shop.gate.selfTest()).ok, true)
  assert.equal((await shop.gate.reconcile()).refunded, 1)
  const [{ transaction, value }] = await chain.transfers({ to: buyer.address })
  const answer = await shop.call(payment)
  assert.deepEqual([troubleOf(answer), value], ['payment_refunded', 50_000n])
  assert.ok(JSON.stringify(statusOf(answer)).includes(transaction))
  assert.equal(shop.seen.runs.length, 1)
})

test('`maxPerDay` holds back the refund that would pass it', async () => {
  const buyer = await chain.newBuyer()
  const shop = open(await newWallet(), { ...official, refunds: { maxPerDay: '0.08' } })
  const [first, second] = [await shop.sell(buyer), await shop.sell(buyer)]
  await shop.gate.refund(first.id)
  await assert.rejects(shop.gate.refund(second.id), { code: 'refund_limit_reached' })
  await shop.gate.refund(second.id, { amount: '0.03' })
  assert.deepEqual(await repaid(buyer), [50_000n, 30_000n])
})

test("two gates repay equal debts once each, from the relayer's own key", async () => {
  for (const [options, token] of [[{}], [PLAIN, plain]]) {
    const wallet = await newWallet({ ether: '1', token })
    const buyer = await newPermitBuyer(chain, token)
    const shop = open(wallet, { ...options, relayer: wallet.key, fulfill: failing })
    for (let count = 0; count < 5; count++) await shop.sell(buyer)
    const shops = [shop, shop.twin()]
    for (const each of shops) each.skip(3601)
    await Promise.all(shops.map(({ gate }) => gate.reconcile()))
    assert.deepEqual(await shop.states(), Array(5).fill('refunded'))
    assert.equal((await repaid(buyer, token)).length, 5)
    assert.equal(await chain.client.getTransactionCount(wallet), 10)
  }
})

test('a success that the chain does not show is not refunded', async () => {
  const buyer = await chain.newBuyer()
  const shop = open(await newWallet(), official)
  const { transaction } = await shop.sell(buyer)
  facilitator.inject({ answer: { status: 200, body: { success: true, transaction } } })
  const { id } = await shop.sell(buyer)
  await assert.rejects(shop.gate.refund(id), { code: 'refund_refused', message: /does not show/ })
  assert.deepEqual(await repaid(buyer), [])
})

test('a refund that the facilitator refuses waits for the wallet to have gas', async (t) => {
  t.after(facilitator.reset)
  const [wallet, buyer] = [await newWallet(), await chain.newBuyer()]
  const shop = open(wallet, official)
  const { id } = await shop.sell(buyer)
  facilitator.inject(faults.refuse('invalid_exact_evm_payload_recipient_mismatch'), { times: 9 })
  assert.equal((await shop.gate.refund(id)).state, 'refunding')
  assert.match(shop.seen.errors.at(-1).message, new RegExp(`${wallet.address} cannot pay.*ETH`))
  await chain.client.setBalance({ address: wallet.address, value: parseEther('1') })
  await finish(shop, id)
  assert.deepEqual(await repaid(buyer), [50_000n])
})

describe('a refund whose fate is not known', { concurrency: true }, () => {
  /** A refund that a facilitator took and kept. */
  async function kept(on = chain, answer = { success: false }) {
    const [wallet, buyer] = [await on.newBuyer(), await on.newBuyer()]
    const held = []
    const state = { isHonest: true }
    const settle = async ({ paymentPayload: { payload } }) => {
      if (state.isHonest) {
        return { success: true, transaction: (await on.submit(payload)).transactionHash }
      }
      held.push(payload)
      return answer
    }
    const shop = open(wallet, { facilitator: { settle } }, on)
    const { id } = await shop.sell(buyer)
    state.isHonest = false
    assert.equal((await shop.gate.refund(id)).state, 'refunding')
    state.isHonest = true
    return { shop, wallet, buyer, id, payload: held[0] }
  }

  test('an authorization is not taken to have landed on a false success', async () => {
    const { shop, buyer, id } = await kept(chain, { success: true, transaction: keccak256('0x') })
    await finish(shop, id)
    assert.deepEqual(await repaid(buyer), [50_000n])
  })

  test('an authorization is found when it lands late, even by a gate with a new key', async () => {
    const { shop, buyer, id, payload } = await kept()
    const next = shop.twin((await newWallet()).key)
    assert.equal((await next.gate.refund(id)).state, 'refunding')
    const { transactionHash } = await chain.submit(payload)
    assert.equal((await next.gate.refund(id)).refund.transaction, transactionHash)
    assert.deepEqual(await repaid(buyer), [50_000n])
  })

  test('an authorization is made again after the wallet cancels it', async () => {
    const { shop, wallet, buyer, id, payload } = await kept()
    await chain.cancel(wallet, payload.authorization.nonce)
    assert.equal((await shop.gate.refund(id)).state, 'refunded')
    assert.deepEqual(await repaid(buyer), [50_000n])
  })

  test('an authorization is signed again once it expires: with its nonce, or by a new key', async (t) => {
    const own = await startChain()
    t.after(own.stop)
    const [same, changed] = [await kept(own), await kept(own)]
    await own.client.increaseTime({ seconds: 200 })
    await own.mine()
    const next = await own.newBuyer()
    await same.shop.gate.refund(same.id)
    await changed.shop.twin(next.key).gate.refund(changed.id)
    const senders = async ({ buyer }) =>
      (await own.transfers({ to: buyer.address })).map(({ from }) => from)
    assert.deepEqual(await senders(same), [same.wallet.address])
    assert.deepEqual(await senders(changed), [next.address])
    const { from, nonce } = same.payload.authorization
    assert.equal(await own.token.read('authorizationState', from, nonce), true)
  })

  /** A refund by the wallet's own transaction, whose gate lost its node as it sent that. */
  async function cutOff(forwards) {
    const wallet = await newWallet({ ether: '1', token: plain })
    const buyer = await newPermitBuyer(chain, plain)
    const shop = open(wallet, { ...PLAIN, ...quickly, relayer: (await newRelayer(chain)).key })
    const { id } = await shop.sell(buyer)
    const fetch = dyingAt('eth_sendRawTransaction', { forwards })
    assert.equal((await shop.twin(wallet.key, { fetch }).gate.refund(id)).state, 'refunding')
    async function assertRepaidOnce(by) {
      const { state, refund } = await by.gate.refund(id)
      const sent = await chain.transfers({ to: buyer.address, token: plain.address })
      assert.deepEqual(
        [state, ...sent.map(({ transaction }) => transaction)],
        ['refunded', refund.transaction],
      )
    }
    return { shop, wallet, buyer, id, assertRepaidOnce }
  }

  for (const wasSent of [true, false]) {
    test(`a transaction is paid once by a gate with a new key, if it was${wasSent ? '' : ' not'} sent`, async () => {
      const { shop, assertRepaidOnce } = await cutOff(wasSent)
      const { key } = await newWallet({ ether: '1', token: plain })
      await assertRepaidOnce(shop.twin(key))
    })
  }

  test('a transaction is not sent again because a node hides its receipt', async () => {
    const { shop, wallet, id, assertRepaidOnce } = await cutOff(true)
    const hiding = ({ method }) =>
      method === 'eth_getTransactionReceipt' ? { result: null } : undefined
    const lagging = shop.twin(wallet.key, { fetch: meddling(hiding) })
    assert.equal((await lagging.gate.refund(id)).state, 'refunding')
    await assertRepaidOnce(shop)
  })

  test('a transaction is signed again once its owner has used the nonce', async () => {
    const { shop, wallet, assertRepaidOnce } = await cutOff(false)
    await sendFrom(chain, wallet, { to: newAddress(), value: 1n })
    await chain.mine(9)
    await assertRepaidOnce(shop)
  })

  test('a transaction that is stuck is repriced, and found with no record of its new hash', async (t) => {
    const own = await startChain()
    t.after(own.stop)
    const [wallet, buyer] = [await own.newBuyer({ ether: '1' }), await own.newBuyer({ ether: '1' })]
    const [store, sent] = [storeWithFaults(), new Set()]
    const fetch = meddling(({ method, params }) => {
      if (method === 'eth_sendRawTransaction') sent.add(keccak256(params[0]))
    })
    const relaying = { timeoutSeconds: 3, repriceSeconds: 1 }
    const options = { ...PROOFS, token: 'ETH', relayer: wallet.key, relaying, store, fetch }
    const shop = open(wallet, options, own)
    await shop.call(await payByProof(own, buyer, offerOf(await shop.challenge())))
    const [id, before] = [shop.seen.runs[0].idempotencyKey, await own.client.getBalance(buyer)]
    await own.client.setAutomine(false)
    await until(async () => (await shop.gate.refund(id)).state === 'refunding' && sent.size > 1)
    await own.mine(5)
    store.drop('farebox:relayer:')
    assert.equal((await shop.gate.refund(id)).refund.transaction, [...sent].at(-1))
    await own.mine()
    assert.equal((await own.client.getBalance(buyer)) - before, parseEther('0.05'))
  })

  test('a transaction that reverts in its block is signed again', async () => {
    const token = await chain.deploy('PlainToken')
    const wallet = await newWallet({ ether: '1', token })
    const buyer = await newPermitBuyer(chain, token)
    const fee = { value: 10n ** 19n }
    const fetch = meddling(async ({ method }) => {
      if (method === 'eth_sendRawTransaction') await token.write('setFee', fee.value)
    })
    const shop = open(wallet, {
      ...official,
      token: { address: token.address, decimals: 18 },
      fetch,
    })
    const { id } = await shop.sell(buyer)
    assert.equal((await shop.gate.refund(id)).state, 'refunding')
    assert.ok(shop.errorCodes().includes('refund_delayed'))
    fee.value = 0n
    await token.write('setFee', 0n)
    await finish(shop, id)
    assert.equal((await repaid(buyer, token)).length, 1)
  })

  test('it has landed only once it has `minConfirmations`', async (t) => {
    const own = await startChain()
    t.after(own.stop)
    const [wallet, buyer] = [await own.newBuyer({ ether: '1' }), await own.newBuyer({ ether: '1' })]
    const shop = open(wallet, { ...PROOFS, minConfirmations: 2 }, own)
    const payment = await payByProof(own, buyer, offerOf(await shop.challenge()))
    await own.mine()
    await shop.call(payment)
    const [{ id }] = await shop.sales()
    const refund = shop.gate.refund(id)
    await until(async () => (await own.transfers({ to: buyer.address })).length)
    assert.deepEqual(await shop.states(), ['refunding'])
    await own.mine()
    assert.equal((await refund).state, 'refunded')
  })

  test('a transaction is not sent unless the store has recorded it', async () => {
    const wallet = await newWallet({ ether: '1', token: plain })
    const buyer = await newPermitBuyer(chain, plain)
    const [entries, state] = [new Map(), { isDown: false, signed: 0 }]
    const store = {
      get: (key) => entries.get(key) ?? null,
      swap(key, expected, value) {
        if (state.isDown) throw new Error('The store is down')
        if ((entries.get(key)?.version ?? 0) !== expected) return false
        return Boolean(entries.set(key, { value, version: expected + 1 }))
      },
    }
    const signHash = ({ hash }) => {
      state.isDown = ++state.signed === 1
      return wallet.account.sign({ hash })
    }
    const options = { ...PLAIN, ...official, store, leaseSeconds: 1 }
    const shop = open({ key: { address: wallet.address, sign: signHash } }, options)
    await shop.call(await sign(buyer, await shop.challenge()))
    const id = shop.seen.runs[0].idempotencyKey
    assert.equal((await shop.gate.refund(id)).state, 'refunding')
    assert.equal(await chain.client.getTransactionCount({ ...wallet, blockTag: 'pending' }), 0)
    state.isDown = false
    const next = shop.twin()
    next.skip(60)
    assert.equal((await next.gate.refund(id)).state, 'refunded')
    assert.equal((await repaid(buyer, plain)).length, 1)
  })
})

test('of a short transfer, only what arrived is repaid', async () => {
  const token = await chain.deploy('PlainToken')
  const [wallet, buyer] = [
    await newWallet({ ether: '1', token }),
    await newPermitBuyer(chain, token),
  ]
  await token.write('setFee', 10n ** 16n)
  const shop = open(wallet, { ...quickly, token: { address: token.address, decimals: 18 } })
  const { id } = await shop.sell(buyer)
  await token.write('setFee', 0n)
  await shop.gate.reconcile()
  assert.equal((await shop.gate.refund(id)).state, 'refunded')
  assert.deepEqual(await repaid(buyer, token), [4n * 10n ** 16n])
})

test("the reconciler sends a relayer's transaction that the node dropped", async () => {
  let isDropping = true
  const drop = ({ method, params }) =>
    isDropping && method === 'eth_sendRawTransaction' ? { result: keccak256(params[0]) } : undefined
  const shop = open(await newWallet(), { ...quickly, fetch: meddling(drop) })
  const { state, payment } = await shop.sell(await chain.newBuyer())
  assert.equal(state, 'pending')
  isDropping = false
  await until(async () => {
    await shop.gate.reconcile()
    return (await shop.states())[0] === 'owed'
  })
  const [{ transaction }] = await shop.transfers()
  assert.equal(receiptOf(await shop.call(payment)).transaction, transaction)
})

test('a refund key that cannot serve is refused at once, with the fix', async () => {
  const { key, address, account } = await newWallet({ units: 0 })
  const ANVIL = '0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80'
  const typedOnly = { address, signTypedData: account.signTypedData }
  const solana = { chain: 'solana-devnet', payTo: 'Vote111111111111111111111111111111111111111' }
  for (const [given, options, message] of [
    [key, solana, /`refunds.key` has no key for solana:.*add a Solana secret key/],
    [ANVIL, { chain: 'base', rpcUrl: 'https://rpc.invalid' }, /Its key is public/],
    [address, {}, /`refunds.key` is an address/],
    [typedOnly, PROOFS, /needs `signTransaction` or `sign`/],
  ]) {
    const settler = options === PROOFS ? {} : official
    assert.throws(() => open({ key: given }, { ...settler, ...options }), {
      name: 'ConfigError',
      message,
    })
  }
})
