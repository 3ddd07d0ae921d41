import assert from 'node:assert/strict'
import { shown, withChannel } from '../channel.mjs'
import { callsTo, ends } from '../expect.mjs'
import { sale, toolCall } from '../sale.mjs'

export const count = 16

const CODE = 'invalid_batch_settlement_evm_'

const holds = (found, wanted) => assert.deepEqual(found, { ...found, ...wanted })

export async function generate(random) {
  const made = await sale(random)
  const { scene, settled } = made
  const { channelId, voucher, deposit } = withChannel(random, made)
  const price = BigInt(made.payment.accepted.amount)
  const [share, fails, claimsFirst] = [random.pick([100n, 50n]), random.oneIn(2), random.oneIn(2)]
  const [balance, second] = [5n * price, (price * share) / 100n]
  const total = price + second
  scene.replies.run = [
    scene.replies.run[0],
    ...(fails ? [{ throws: true }] : []),
    scene.replies.run[0],
  ]

  // Before and after the deposit, the claim, the payout and the refund. A voucher asks nothing.
  const claimed = { balance, claimed: total }
  const claim = [{ balance }, { ...claimed, paidOut: 0n }, claimed]
  scene.replies.eth_call = [
    {},
    { balance },
    ...(claimsFirst ? [...claim, claimed] : [{ balance }]),
    { balance: total, claimed: total, paidOut: claimsFirst ? total : 0n, refunds: 1n },
    ...(claimsFirst ? [] : [{ balance: total, claimed: total, paidOut: 0n, refunds: 1n }]),
    { balance: total, claimed: total, refunds: 1n },
  ].map(shown)

  const call = (payment, expect, usage) => {
    const { operation, input } = toolCall(random, payment)
    return { operation, input: { ...input, usage }, expect }
  }
  const receipt = (outcome, wanted, chargedAmount, charged) => (result) => {
    ends(outcome)(result)
    const found = result.value._meta['x402/payment-response']
    holds(found, wanted)
    assert.equal(found.extra.chargedAmount, chargedAmount?.toString())
    holds(found.extra.channelState, { channelId, chargedCumulativeAmount: `${charged}` })
  }
  const { transaction } = settled
  const first = await deposit(price, balance)
  const opening = call(
    first,
    receipt('served', { transaction, amount: `${balance}` }, price, price),
  )
  const forged = await voucher(price)
  forged.payload.voucher.maxClaimableAmount = '1'
  const claimAll = {
    operation: 'claimChannels',
    input: {},
    expect: ({ value: [payout] }) => holds(payout, { channels: 1, amount: `${total}` }),
  }
  const rest = { transaction, amount: `${balance - total}` }
  const refund = call(
    await voucher(total, { type: 'refund' }),
    receipt('channel_refunded', rest, undefined, total),
  )

  const steps = [
    opening,
    opening,
    call(await voucher(price), (result) => {
      ends(`${CODE}cumulative_amount_mismatch`)(result)
      const { extra } = result.value._meta['x402/error'].accepts.at(-1)
      holds(extra.channelState, { balance: `${balance}`, chargedCumulativeAmount: `${price}` })
      const { signature } = first.payload.voucher
      assert.deepEqual(extra.voucherState, { signedMaxClaimable: `${price}`, signature })
    }),
    call(forged, (result) => {
      ends(`${CODE}voucher_signature`)(result)
      assert.doesNotMatch(JSON.stringify(result), /channelState/)
    }),
    ...(fails ? [call(await voucher(2n * price), ends('fulfill_failed'))] : []),
    call(
      await voucher(2n * price),
      receipt('served', { transaction: '', amount: '' }, second, total),
      `${share}%`,
    ),
    ...(claimsFirst ? [claimAll, refund] : [refund, claimAll]),
    call(await voucher(total, { type: 'refund' }), ends(`${CODE}refund_no_balance`)),
  ]

  function check(trace) {
    const posted = trace.requests.filter(({ url }) => url.endsWith('/settle'))
    const called = trace.calls.filter(([name]) => name === 'settle')
    const bodies = [
      ...posted.map(({ body }) => JSON.parse(body)),
      ...called.map(([, body]) => body),
    ]
    const sent = bodies.map((body) => body.paymentPayload.payload)
    const order = claimsFirst ? 'deposit claim settle refund' : 'deposit refund settle'
    assert.equal(sent.map(({ type }) => type).join(' '), order)
    const claims = sent.flatMap((it) => it.claims ?? []).map((it) => it.totalClaimed)
    assert.deepEqual(claims, [`${total}`])
    assert.equal(sent.find(({ type }) => type === 'refund').amount, rest.amount)
    assert.equal(callsTo(trace, 'run'), fails ? 3 : 2)
  }
  return { ...scene, steps, check }
}
