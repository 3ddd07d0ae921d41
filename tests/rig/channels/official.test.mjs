// The official buyers, seller and facilitator on our stand-in for the channels contract.
import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { decodePaymentResponseHeader } from '@x402/core/http'
import { startFacilitator, startRig } from '../index.mjs'
import { channelBuyer, pythonChannelBuyer, startChannelSeller } from './index.mjs'

const { chain, facilitator, stop } = await startRig()
const authorizing = await startFacilitator(chain, { authorizer: true })
after(() => Promise.all([stop(), authorizing.stop()]))
const { channels } = chain
const FUNDS = 100_000_000n

async function openShop(t, { authorizer = true } = {}) {
  const { url } = authorizer ? facilitator : authorizing
  const seller = await startChannelSeller(chain, url, { authorizer })
  t.after(seller.stop)
  return seller
}

async function charged(answer) {
  const response = await answer
  assert.equal(await response.text(), 'goods')
  const { extra } = decodePaymentResponseHeader(response.headers.get('payment-response'))
  return extra.channelState.chargedCumulativeAmount
}

for (const [name, path, authorizer] of [
  ['EIP-3009, with the key at the seller', '/paid', true],
  ['Permit2, with the key at the facilitator', '/permit2', false],
]) {
  test(`the TypeScript buyer deposits, pays and is refunded by ${name}`, async (t) => {
    const [seller, wallet] = [await openShop(t, { authorizer }), await chain.newBuyer()]
    if (path === '/permit2') await chain.approvePermit2(wallet)
    const [buyer, url] = [channelBuyer(chain, wallet), seller.url + path]
    const since = await chain.client.getBlockNumber()

    assert.equal(await charged(buyer.fetch(url)), '1000')
    assert.equal(await charged(buyer.fetch(`${url}?charge=250`)), '1250')
    await seller.manager.claimAndSettle()
    assert.equal(await chain.balanceOf(seller.payTo), 1250n)

    assert.equal(await charged(buyer.fetch(url)), '2250')
    assert.equal((await buyer.refund(url)).amount, '7750')
    await seller.manager.settle()
    assert.equal(await chain.balanceOf(seller.payTo), 2250n)
    assert.equal(await chain.balanceOf(wallet.address), FUNDS - 2250n)
    const { balance, totalClaimed, refundNonce } = await channels.state(buyer.config())
    assert.deepEqual([balance, totalClaimed, refundNonce], [2250n, 2250n, 1n])
    assert.deepEqual(
      (await channels.transactions({ since })).map((sent) => sent.functionName),
      ['deposit', 'claimWithSignature', 'settle', 'multicall', 'settle'],
    )
  })
}

test('a buyer tops up, and one that has lost its records takes a correction', async (t) => {
  const [seller, wallet] = [await openShop(t), await chain.newBuyer()]
  const url = `${seller.url}/paid`
  const buyer = channelBuyer(chain, wallet, { deposit: 2000 })
  for (const total of ['1000', '2000', '3000']) assert.equal(await charged(buyer.fetch(url)), total)
  assert.equal((await channels.state(buyer.config())).balance, 4000n)

  const restarted = channelBuyer(chain, wallet)
  assert.equal(await charged(restarted.fetch(url)), '4000')
  const signed = restarted.payments.map(({ payload }) => payload.voucher.maxClaimableAmount)
  assert.deepEqual(signed, ['1000', '4000'])
})

test('the Python buyer deposits both ways, pays and is refunded', async (t) => {
  const wallet = await chain.newBuyer()
  await chain.approvePermit2(wallet)
  const buyer = pythonChannelBuyer(chain, wallet)
  t.after(buyer.stop)
  for (const path of ['/paid', '/permit2']) {
    const seller = await openShop(t)
    for (const total of ['1000', '2000']) {
      const { body, receipt } = await buyer.fetch(seller.url + path)
      assert.deepEqual([body, receipt.extra.channelState.chargedCumulativeAmount], ['goods', total])
    }
    assert.equal((await buyer.refund(seller.url + path)).amount, '8000')
    await seller.manager.settle()
    assert.equal(await chain.balanceOf(seller.payTo), 2000n)
  }
  assert.equal(await chain.balanceOf(wallet.address), FUNDS - 4000n)
})
