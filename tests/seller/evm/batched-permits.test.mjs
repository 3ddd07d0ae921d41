// Permits that reach x402's proxy through another contract, where no event names their nonce.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { PERMIT2_ADDRESS, x402ExactPermit2ProxyAddress } from '@x402/evm'
import * as farebox from 'farebox'
import { encodeFunctionData, parseAbi } from 'viem'
import { contract, sign, startChain } from '../../rig/index.mjs'
import { receiptOf, troubleOf } from '../../rig/shop.mjs'
import { newPermitBuyer, openOn } from './chain-shop.mjs'

const chain = await startChain()
after(chain.stop)
const multicall = await chain.deploy('Multicall')
const { abi } = await contract('ExactProxy')

/** A shop whose facilitator never answers, and `count` of one buyer's payments, all pending. */
async function pending(count) {
  const settle = () => Promise.reject(new Error('No answer'))
  const shop = openOn(chain, farebox, { exact: { method: 'permit2' }, facilitator: { settle } })
  const buyer = await newPermitBuyer(chain)
  const pay = async () => {
    const payment = await sign(buyer, await shop.challenge())
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    return payment
  }
  return { shop, buyer, payments: await Promise.all(Array.from({ length: count }, pay)) }
}

function settling({ payload: { permit2Authorization: permit, signature } }) {
  const args = [permit, permit.from, permit.witness, signature]
  const callData = encodeFunctionData({ abi, functionName: 'settle', args })
  return { target: x402ExactPermit2ProxyAddress, allowFailure: true, callData }
}

function invalidating({ payload }) {
  const nonce = BigInt(payload.permit2Authorization.nonce)
  return {
    address: PERMIT2_ADDRESS,
    abi: parseAbi(['function invalidateUnorderedNonces(uint256, uint256)']),
    args: [nonce >> 8n, 1n << (nonce & 255n)],
  }
}

const send = async (...calls) => (await multicall.write('aggregate3', calls)).transactionHash

async function states({ gate }) {
  await gate.reconcile()
  return (await gate.sales()).sales.map(({ state }) => state).sort()
}

test('equal permits in one multicall are each paid, with no buyer to ask', async () => {
  const { shop, payments } = await pending(2)
  const transaction = await send(...payments.map(settling))
  assert.deepEqual(await states(shop), ['owed', 'owed'])
  assert.equal(receiptOf(await shop.call(payments[0])).transaction, transaction)
})

test('a permit that failed in a multicall does not take the transfer of the one beside it', async () => {
  const { shop, buyer, payments } = await pending(2)
  const [canceled, paid] = payments
  await chain.sendAs(buyer.address, invalidating(canceled))
  const transaction = await send(settling(canceled), settling(paid))
  assert.deepEqual(await states(shop), ['failed', 'owed'])
  assert.equal(receiptOf(await shop.call(paid)).transaction, transaction)
})

test('one transfer never passes for two permits whose nonces were spent in its block', async (t) => {
  const { shop, buyer, payments } = await pending(2)
  const { address: to, ...call } = invalidating(payments[0])
  await chain.client.impersonateAccount(buyer)
  await chain.client.setAutomine(false)
  t.after(() => chain.client.setAutomine(true))
  const sent = { account: buyer.address, gas: 500_000n }
  await chain.client.sendTransaction({ ...sent, to, data: encodeFunctionData(call) })
  const args = [payments.map(settling)]
  await chain.client.writeContract({ ...sent, ...multicall, functionName: 'aggregate3', args })
  await chain.mine()
  assert.equal((await shop.transfers()).length, 1)
  assert.deepEqual(await states(shop), ['pending', 'pending'])
})
