import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { x402ExactPermit2ProxyAddress } from '@x402/evm'
import * as farebox from 'farebox'
import {
  concat,
  parseSignature,
  serializeCompactSignature,
  signatureToCompactSignature,
  toHex,
} from 'viem'
import { openDoc } from '../../rig/docs.mjs'
import { onEachEngine } from '../../rig/engines.mjs'
import { faults, newAddress, sign, startRig } from '../../rig/index.mjs'
import { offline, receiptOf, refusalOf, text, troubleOf } from '../../rig/shop.mjs'
import {
  charging,
  meddling,
  newPermitBuyer,
  newRelayer,
  openOn,
  sharedStore,
} from './chain-shop.mjs'

const { chain, facilitator, stop } = await startRig()
after(stop)
const doc = openDoc('docs/rails.md')

const plain = await chain.deploy('PlainToken')
const PLAIN = { token: { address: plain.address, decimals: 18 } }
const buyer = await newPermitBuyer(chain)
await plain.write('mint', buyer.address, 10n ** 20n)
await chain.approvePermit2(buyer, { token: plain.address })
const relayer = await newRelayer(chain)
const SETTLERS = {
  facilitator: { facilitator: facilitator.url },
  relayer: { relayer: relayer.key },
}

const buy = async (shop, payer = buyer) => shop.call(await sign(payer, await shop.challenge()))
const sentByRelayer = () => chain.client.getTransactionCount({ address: relayer.address })

const RAILS = [
  ['exact by EIP-3009', {}, 'eip3009', 50_000n],
  ['exact by Permit2', { exact: { method: 'permit2' } }, 'permit2', 50_000n],
  ['a token without EIP-3009', PLAIN, 'permit2', 5n * 10n ** 16n],
  ['upto', { upto: true, amount: '0.02', fulfill: charging(1858) }, 'permit2', 1858n],
]

onEachEngine((engine) => {
  for (const [settler, settling] of Object.entries(SETTLERS)) {
    for (const [rail, options, method, value] of RAILS) {
      test(`the official client pays ${rail} through a ${settler}, and its copies collect`, async () => {
        const shop = openOn(chain, engine, { ...settling, ...options })
        const payment = await sign(buyer, await shop.challenge())
        assert.equal(payment.accepted.extra.assetTransferMethod, method)
        const result = await shop.call(payment)
        assert.deepEqual(await shop.call(payment), result)
        assert.equal(refusalOf(await shop.call(payment, { city: 'Rome' })), 'tx_already_used')
        await shop.assertPaid(result, buyer, value)
        const token = options.token ? plain : chain.token
        assert.equal(await token.read('balanceOf', shop.options.payTo), value)
      })
    }
  }
})

const open = (options) => openOn(chain, farebox, options)

for (const [settler, settling] of Object.entries(SETTLERS)) {
  describe(`through a ${settler}`, () => {
    const metered = (options) => open({ ...settling, upto: true, amount: '0.02', ...options })

    test('a charge of zero is served and sends nothing, and its permit buys nothing more', async () => {
      const shop = metered({ fulfill: charging('0') })
      const [payment, block] = [
        await sign(buyer, await shop.challenge()),
        await chain.client.getBlockNumber(),
      ]
      const result = await shop.call(payment)
      assert.deepEqual(result.content, text('metered'))
      assert.deepEqual([receiptOf(result).transaction, receiptOf(result).amount], ['', '0'])
      assert.equal(await chain.client.getBlockNumber(), block)
      assert.equal(refusalOf(await shop.call(payment, { city: 'Rome' })), 'tx_already_used')
    })

    test('a charge over the ceiling takes nothing and gives nothing', async () => {
      const shop = metered({ fulfill: charging(20_001) })
      const result = await buy(shop)
      assert.equal(troubleOf(result), 'upto_settle_exceeds_max')
      assert.doesNotMatch(JSON.stringify(result), /metered/)
      assert.deepEqual(await shop.transfers(), [])
    })

    test('a run that reports nothing is charged the ceiling', async () => {
      const shop = metered()
      const result = await buy(shop)
      await shop.assertPaid(result, buyer, 20_000n)
      assert.deepEqual([shop.seen.runs[0].maxAmount, receiptOf(result).amount], ['20000', '20000'])
    })

    test('nothing runs for a buyer who has not approved Permit2, until they do', async () => {
      const [shop, newcomer] = [metered(), await chain.newBuyer()]
      const payment = await sign(newcomer, await shop.challenge())
      assert.equal(refusalOf(await shop.call(payment)), 'permit2_allowance_required')
      assert.deepEqual(shop.seen.runs, [])
      await chain.approvePermit2(newcomer)
      await shop.assertPaid(await shop.call(payment), newcomer, 20_000n)
    })

    test('a token that takes a fee has not paid the price', async (t) => {
      await plain.write('setFee', 1n)
      t.after(() => plain.write('setFee', 0n))
      const shop = open({ ...settling, ...PLAIN })
      assert.equal(troubleOf(await buy(shop)), 'transfer_event_mismatch')
      assert.deepEqual(shop.seen.runs, [])
    })

    test('a v of 0 or 1 settles, and the high-s twin runs nothing', async () => {
      const shop = open(settling)
      const payment = await sign(buyer, await shop.challenge())
      const { r, s, yParity } = parseSignature(payment.payload.signature)
      const signed = (s, v) => ({
        ...payment,
        payload: { ...payment.payload, signature: concat([r, s, toHex(v, { size: 1 })]) },
      })
      const order = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n
      const twin = signed(toHex(order - BigInt(s), { size: 32 }), 28 - yParity)
      assert.equal(refusalOf(await shop.call(twin)), 'signature_invalid')
      await shop.assertPaid(await shop.call(signed(s, yParity)), buyer)
    })
  })
}

test('a successful receipt without the right Transfer is no payment', async (t) => {
  const address = x402ExactPermit2ProxyAddress
  const permit = { ...SETTLERS.relayer, exact: { method: 'permit2' } }
  const bytecode = await chain.client.getCode({ address })
  t.after(() => chain.client.setCode({ address, bytecode }))

  const fetch = meddling(async ({ method }, forward) => {
    if (method !== 'eth_getTransactionReceipt') return undefined
    const { result } = await forward()
    for (const log of result?.logs ?? []) log.address = plain.address
    return { result }
  })
  const otherToken = open({ ...permit, fetch })
  assert.equal(troubleOf(await buy(otherToken)), 'transfer_event_mismatch')

  await chain.client.setCode({ address, bytecode: '0x00' })
  const idleProxy = open(permit)
  assert.equal(troubleOf(await buy(idleProxy)), 'transfer_event_mismatch')

  await chain.client.setCode({ address, bytecode: '0x' })
  const [noProxy, sent] = [open(permit), await sentByRelayer()]
  assert.equal(troubleOf(await noProxy.call()), 'chain_unavailable')
  assert.deepEqual([noProxy.errorCodes(), await sentByRelayer()], [['contract_missing'], sent])
  assert.match((await noProxy.gate.selfTest()).error, new RegExp(`No contract .* ${address}`))
  for (const shop of [otherToken, idleProxy, noProxy]) assert.deepEqual(shop.seen.runs, [])
})

test("a permit whose facilitator's answer is lost is found on the chain", async () => {
  for (const [, options, , value] of RAILS.slice(2)) {
    const shop = open({ ...SETTLERS.facilitator, ...options })
    facilitator.inject(faults.paidThenDrop)
    await shop.assertPaid(await buy(shop), buyer, value)
  }
})

test('a transfer that only the chain shows to be short is not called a failure', async (t) => {
  await plain.write('setFee', 1n)
  t.after(() => plain.write('setFee', 0n))
  const shop = open({ ...SETTLERS.facilitator, ...PLAIN })
  facilitator.inject(faults.paidThenDrop)
  assert.equal(troubleOf(await buy(shop)), 'transfer_event_mismatch')
  assert.deepEqual(shop.seen.runs, [])
})

test('a permit is one payment however it is spelt, and is held to the offer', async () => {
  const shop = open({ ...SETTLERS.relayer, upto: true })
  const challenge = await shop.challenge()
  const [offer] = challenge.accepts
  for (const [reason, altered] of [
    ['upto_facilitator_mismatch', { extra: { ...offer.extra, facilitatorAddress: newAddress() } }],
    ['wrong_recipient', { payTo: newAddress() }],
    ['amount_too_low', { amount: '49999' }],
    ['wrong_asset', { asset: plain.address }],
  ]) {
    const { payload } = await sign(buyer, { ...challenge, accepts: [{ ...offer, ...altered }] })
    assert.equal(refusalOf(await shop.call({ x402Version: 2, accepted: offer, payload })), reason)
  }
  const payment = await sign(buyer, challenge)
  assert.equal((await shop.gate.verifyObject(payment)).error, 'unsupported_scheme')
  const compact = structuredClone(payment)
  const signature = signatureToCompactSignature(parseSignature(payment.payload.signature))
  compact.payload.signature = serializeCompactSignature(signature)
  compact.payload.permit2Authorization.from = buyer.address.toLowerCase()
  const result = await shop.call(compact)
  assert.equal(refusalOf(await shop.call(payment, { city: 'Rome' })), 'tx_already_used')
  await shop.assertPaid(result, buyer)
})

test("a permit's claim cannot be resumed under another token's offer, and metered in its decimals", async () => {
  const accept = [PLAIN.token, 'USDC'].map((token) => ({
    chain: chain.preset,
    token,
    amount: '0.02',
  }))
  const prices = { chain: undefined, token: undefined, amount: undefined, accept }
  const shop = open({ ...SETTLERS.relayer, ...prices, upto: true, fulfill: charging('0.01') })
  const [challenge, newcomer] = [await shop.challenge(), await chain.newBuyer()]
  const [dear, cheap] = challenge.accepts
  const payment = await sign(newcomer, { ...challenge, accepts: [dear] })
  assert.equal(refusalOf(await shop.call(payment)), 'insufficient_funds')
  await plain.write('mint', newcomer.address, 10n ** 18n)
  await chain.approvePermit2(newcomer, { token: plain.address })
  const accepted = { ...payment.accepted, asset: cheap.asset }
  assert.equal(refusalOf(await shop.call({ ...payment, accepted })), 'tx_already_used')
  assert.ok(receiptOf(await shop.call(payment)))
  assert.equal(await plain.read('balanceOf', shop.options.payTo), 10n ** 16n)
})

test("PipRail's spellings say who settles, and how", async () => {
  const own = open({ exact: { settle: 'self', relayer: { key: relayer.key } } })
  await own.assertPaid(await buy(own), buyer)

  const authHeaders = async () => ({ authorization: 'Bearer 1' })
  const settle = { facilitator: facilitator.url, authHeaders }
  const hosted = open({ exact: { settle, method: 'permit2' } })
  await hosted.assertPaid(await buy(hosted), buyer)
  assert.equal(facilitator.requestsTo('settle').at(-1).headers.authorization, 'Bearer 1')

  for (const settleAmount of [({ maxAmount }) => maxAmount / 4n, () => '25%', () => '$0.0125009']) {
    const shop = open({ upto: { relayer: { privateKey: relayer.key }, settleAmount } })
    await shop.assertPaid(await buy(shop), buyer, 12_500n)
  }
})

test('with both schemes on offer, exact pays the whole price', async () => {
  const shop = open({ ...SETTLERS.relayer, exact: true, upto: true, fulfill: charging(1) })
  const challenge = await shop.challenge()
  assert.deepEqual(
    challenge.accepts.map(({ scheme }) => scheme),
    ['exact', 'upto'],
  )
  const payment = await sign(buyer, { ...challenge, accepts: challenge.accepts.slice(0, 1) })
  await shop.assertPaid(await shop.call(payment), buyer)
})

test("the manual's metered tool charges by the word, in both languages", async () => {
  const { options, challenge } = open({ ...SETTLERS.relayer, upto: true, amount: '0.02' })
  const given = {
    chain: chain.preset,
    token: 'USDC',
    relayer: relayer.key,
    payTo: options.payTo,
    rpcUrl: chain.rpcUrl,
  }
  const scripts = {
    ts: [
      'mjs',
      'const [options, params] = JSON.parse(process.env.GIVEN)',
      'console.log((await tool.handleToolCall(params)).content[0].text)',
    ],
    python: [
      'py',
      'import json, os\noptions, params = json.loads(os.environ["GIVEN"])',
      'print(tool.handle_tool_call_sync(params)["content"][0]["text"])',
    ],
  }
  for (const [language, [extension, before, after]] of Object.entries(scripts)) {
    const _meta = { 'x402/payment': await sign(buyer, await challenge()) }
    const GIVEN = JSON.stringify([given, { name: 'flip', arguments: { text: 'a b c' }, _meta }])
    const path = doc.save(extension, before, doc.example('Charging for use', language), after)
    assert.equal(await doc.output(path, { GIVEN }), 'c b a')
  }
  assert.equal(await chain.balanceOf(options.payTo), 600n)
})

test('prices convert exactly, and options that cannot work are refused at creation', async () => {
  const create = (options) => farebox.createPaymentGate(offline(farebox, options))
  assert.equal(
    (await create({ amount: '$4.02' }).challenge()).challenge.accepts[0].amount,
    '4020000',
  )
  const address = '0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913'
  for (const [options, message] of [
    [{ amount: '$0.0000001' }, /`amount`.*6 decimal/],
    [
      { chain: 'base', token: { address, decimals: 6, name: 'USDC' } },
      /`token.name` must be "USD Coin"/,
    ],
    [{ relayer: relayer.address }, /`relayer` is an address/],
    [{ exact: { settle: 'self' } }, /`relayer` is needed/],
    [{ chain: 'base', facilitator: undefined, exact: { settle: 'keyless' } }, /Set `facilitator`/],
    [{ chain: 'base', facilitator: undefined, upto: true }, /`upto` needs a `facilitator`/],
    [{ upto: true }, /needs a `verify` function/],
    [{ chain: 'kaia', token: 'USDT', exact: { method: 'eip3009' } }, /this token lacks/],
    [{ walletFactories: [address] }, /no effect without `relayer`/],
    [{ relayer: relayer.key, relaying: { maxFeeGwei: 0 } }, /`relaying.maxFeeGwei`/],
  ]) {
    assert.throws(() => create(options), { name: 'ConfigError', message })
  }
})

test('a permit with a made-up authorization beside it does not buy a second run', async () => {
  const shop = open({ facilitator: facilitator.url, ...PLAIN, store: sharedStore() })
  const payment = await sign(buyer, await shop.challenge())
  const result = await shop.call(payment)
  const authorization = {
    from: buyer.address,
    to: shop.options.payTo,
    value: '1',
    validAfter: '0',
    validBefore: '1',
    nonce: toHex(1, { size: 32 }),
  }
  const twoForms = { ...payment, payload: { ...payment.payload, authorization } }
  const second = await shop.call(twoForms, { city: 'Rome' })
  assert.equal(shop.seen.runs.length, 1)
  assert.equal(refusalOf(second), 'unsupported_scheme')
  await shop.assertPaid(result, buyer, 5n * 10n ** 16n)
})
