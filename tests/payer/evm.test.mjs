import assert from 'node:assert/strict'
import { test } from 'node:test'
import { PERMIT2_ADDRESS } from '@x402/evm'
import * as native from 'farebox'
import { parseAbi, parseEther } from 'viem'
import { onEachEngine } from '../rig/engines.mjs'
import { faults, newAddress } from '../rig/index.mjs'
import { openMarket, textOf } from './market.mjs'
import { asking, CALL, challenge, declined, failed, SERVED, standing } from './scripted.mjs'

const { chain, facilitator, shop, buyer } = await openMarket()
const funds = { ether: '1' }
const refusal = asking({ ...challenge(), error: 'no' })
const nonceOf = ({ wallet }) => chain.client.getTransactionCount({ address: wallet.address })
const statuses = async (payer) => (await payer.history()).map((it) => it.reason ?? it.status)

onEachEngine((farebox) => {
  test('exact is paid with a key, a viem account or a key service', async () => {
    const { options, wallet, paid } = await buyer(farebox)
    const { address, account } = wallet
    const service = { address, sign: async (request) => (await account.sign(request)).slice(0, -2) }
    for (const key of [wallet.key.slice(2), account, service]) {
      const payer = farebox.createPayer({ ...options, key })
      const { transaction } = farebox.receiptOf(await payer.callTool(shop(farebox), CALL))
      assert.equal((await chain.transfers({ from: address })).at(-1).transaction, transaction)
      assert.equal((await payer.history())[0].transaction, transaction)
    }
    assert.deepEqual(await paid(), [50_000n, 50_000n, 50_000n])
  })

  test('Permit2 is approved only on request, once, and for no more than the budget', async () => {
    const client = shop(farebox, { exact: { method: 'permit2' } })
    const payer = await buyer(farebox, { funds })
    await declined(payer.callTool(client, CALL), 'GAS_NOT_ALLOWED')
    const willing = farebox.createPayer({ ...payer.options, approvePermit2: true })
    await Promise.all([willing.callTool(client, CALL), willing.callTool(client, CALL)])
    await payer.callTool(client, CALL)
    assert.deepEqual([await payer.paid(), await nonceOf(payer)], [[50_000n, 50_000n, 50_000n], 1])
    assert.equal(
      await chain.token.read('allowance', payer.wallet.address, PERMIT2_ADDRESS),
      850_000n,
    )
  })

  test('upto reserves its ceiling, and keeps only what the chain shows was taken', async () => {
    const payer = await buyer(farebox, { funds, approvePermit2: true })
    let during
    async function relay(send) {
      const result = await send()
      during = await standing(payer)
      return result
    }
    const fulfill = ({ charge }) => charge('0.001858')
    await payer.callTool(shop(farebox, { upto: true, fulfill, relay }), CALL)
    assert.deepEqual(during, ['0', '0.05', '0.95'])
    assert.deepEqual(
      [await payer.paid(), await standing(payer)],
      [[1858n], ['0.001858', '0', '0.998142']],
    )
  })

  test('proofs are paid only on request, side by side, and signed where they can be', async () => {
    const client = shop(farebox, { exact: false, onchainProof: { allowUnsigned: true } })
    const payer = await buyer(farebox, { funds })
    await declined(payer.callTool(client, CALL), 'GAS_NOT_ALLOWED')
    const key = payer.wallet.account
    const willing = farebox.createPayer({
      ...payer.options,
      key,
      onchainProof: { allowUnsigned: true },
    })
    await Promise.all([1, 2, 3].map(() => willing.callTool(client, CALL)))
    assert.deepEqual(await payer.paid(), [50_000n, 50_000n, 50_000n])
    assert.deepEqual(
      client.runs.map(({ receipt }) => receipt.scheme),
      Array(3).fill('onchain-proof-signed'),
    )
  })

  test('a lost reply ends with one transfer, one run and the result', async () => {
    let sends = 0
    const relay = async (send) => {
      const result = await send()
      return ++sends === 1 ? Promise.reject(new Error('lost')) : result
    }
    const [payer, client] = [await buyer(farebox), shop(farebox, { relay })]
    assert.equal(textOf(await payer.callTool(client, CALL)), 'run 1')
    assert.deepEqual(
      [sends, await payer.paid(), await standing(payer)],
      [2, [50_000n], ['0.05', '0', '0.95']],
    )
  })
})

test('a seller with its own relayer is paid', async () => {
  const [payer, { key }] = [await buyer(native), await chain.newBuyer(funds)]
  await payer.callTool(shop(native, { facilitator: undefined, relayer: key }), CALL)
  assert.deepEqual(await payer.paid(), [50_000n])
})

test("the chain's own coin is paid, under limits of its own", async () => {
  const payTo = newAddress()
  const policy = { tokens: ['ETH'], maxAmount: '0.01', maxTotal: '0.015 ETH' }
  const payer = await buyer(native, { funds, policy, onchainProof: true })
  const client = shop(native, {
    token: 'native',
    amount: '0.01',
    payTo,
    onchainProof: true,
    facilitator: undefined,
  })
  await payer.callTool(client, CALL)
  await declined(payer.callTool(client, CALL), 'MAX_TOTAL', { remaining: '0.005' })
  assert.equal(await chain.client.getBalance({ address: payTo }), parseEther('0.01'))
})

test('an unsigned proof needs its own permission', async () => {
  const whole = shop(native, { onchainProof: { allowUnsigned: true } })
  async function callTool(params) {
    const result = await whole.callTool(params)
    const { accepts, ...rest } = result.structuredContent ?? {}
    return accepts
      ? asking({ ...rest, accepts: accepts.filter((it) => it.scheme === 'onchain-proof') })
      : result
  }
  const payer = await buyer(native, { funds, onchainProof: true })
  await declined(payer.callTool({ callTool }, CALL), 'GAS_NOT_ALLOWED', {
    message: /allowUnsigned/,
  })
  await native
    .createPayer({ ...payer.options, onchainProof: { allowUnsigned: true } })
    .callTool({ callTool }, CALL)
  assert.deepEqual([await payer.paid(), whole.runs[0].receipt.scheme], [[50_000n], 'onchain-proof'])
})

test('a transfer that is too dear or unfunded is not sent, and costs no budget', async () => {
  const client = shop(native, { exact: false, onchainProof: true })
  const thrifty = await buyer(native, {
    funds,
    onchainProof: true,
    policy: { maxGasFee: '0.000000001' },
  })
  await declined(thrifty.callTool(client, CALL), 'MAX_GAS_FEE')
  const penniless = await buyer(native, { onchainProof: true })
  await failed(penniless.callTool(client, CALL), 'INSUFFICIENT_FUNDS')
  for (const payer of [thrifty, penniless]) {
    assert.deepEqual([await nonceOf(payer), await standing(payer)], [0, ['0', '0', '1']])
  }
})

test("a facilitator's lost answer costs one signature and one transfer", async () => {
  for (const fault of [faults.paidThen500, faults.paidThenDrop]) {
    const payer = await buyer(native)
    facilitator.inject(fault)
    assert.equal(textOf(await payer.callTool(shop(native), CALL)), 'run 1')
    assert.deepEqual([await payer.paid(), await statuses(payer)], [[50_000n], ['paid']])
  }
})

test('a seller that takes the money and asks again is not paid again', async () => {
  const payer = await buyer(native)
  const relay = (_, { payload }) => chain.submit(payload).then(() => refusal)
  await failed(payer.callTool(shop(native, { relay }), CALL), 'PAID_UNDELIVERED', {
    retryable: false,
  })
  assert.deepEqual([await payer.paid(), await standing(payer)], [[50_000n], ['0.05', '0', '0.95']])
})

test("an upto seller cannot shrink a charge by naming a cheaper payment's transaction", async () => {
  const payer = await buyer(native, { funds, approvePermit2: true })
  const cheap = await payer.callTool(
    shop(native, { upto: true, fulfill: (run) => run.charge(1n) }),
    CALL,
  )
  await payer.callTool(
    shop(native, { upto: true, relay: (send) => send().then(() => cheap) }),
    CALL,
  )
  assert.equal((await standing(payer))[0], '0.050001')
})

test('a cancellation on chain gives the budget back', async () => {
  const payer = await buyer(native, { funds, approvePermit2: true })
  const payloads = []
  const relay = (_, { payload }) => payloads.push(payload) && refusal
  for (const method of ['eip3009', 'permit2']) {
    await failed(
      payer.callTool(shop(native, { exact: { method }, relay }), CALL),
      'PAYMENT_REJECTED',
    )
  }
  assert.deepEqual(await standing(payer), ['0', '0.1', '0.9'])
  await chain.cancel(payer.wallet, payloads[0].authorization.nonce)
  const nonce = BigInt(payloads[1].permit2Authorization.nonce)
  await chain.sendAs(payer.wallet.address, {
    address: PERMIT2_ADDRESS,
    abi: parseAbi(['function invalidateUnorderedNonces(uint256 word, uint256 mask)']),
    args: [nonce >> 8n, 1n << (nonce & 255n)],
  })
  assert.deepEqual(
    [await standing(payer), await statuses(payer)],
    [
      ['0', '0', '1'],
      ['canceled', 'canceled'],
    ],
  )
})

// It moves the chain's clock, so it comes last.
test('expiry on chain gives the budget back, to the call that needs it', async () => {
  const payer = await buyer(native, { funds, approvePermit2: true, policy: { maxTotal: '0.10' } })
  await failed(payer.callTool(shop(native, { relay: () => refusal }), CALL), 'PAYMENT_REJECTED')
  await payer.callTool(shop(native, { upto: true, fulfill: (run) => run.charge(0n) }), CALL)
  const next = shop(native, { amount: '0.10', relay: () => SERVED })
  await declined(payer.callTool(next, CALL), 'MAX_TOTAL')
  await chain.client.increaseTime({ seconds: 3600 })
  await chain.mine()
  await payer.callTool(next, CALL)
  assert.deepEqual(await statuses(payer), ['paid', 'expired', 'expired'])
})
