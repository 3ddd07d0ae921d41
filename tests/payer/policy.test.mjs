import assert from 'node:assert/strict'
import { test } from 'node:test'
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts'
import { onEachEngine } from '../rig/engines.mjs'
import {
  asking,
  base64,
  CALL,
  challenge,
  charging,
  declined,
  failed,
  offer,
  offlinePayer,
  PAY_TO,
  SERVED,
  seller,
  standing,
} from './scripted.mjs'

const STRANGER = `0x${'12'.repeat(20)}`
const ON_BASE = { network: 'eip155:8453', asset: '0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913' }
const EURC = { network: 'eip155:8453', asset: '0x60a3E35Cc302bFA44Cb288Bc5a4F316Fdb1adb42' }

onEachEngine((farebox) => {
  const open = (policy, overrides) => offlinePayer(farebox, policy, overrides)

  test('with no policy, a payment is at most $0.10 and all of them $1', async () => {
    const payer = open()
    await declined(payer.callTool(charging(offer({ amount: '100001' })), CALL), 'MAX_AMOUNT')
    const client = charging(offer({ amount: '100000' }))
    for (let call = 0; call < 10; call++) await payer.callTool(client, CALL)
    await declined(payer.callTool(client, CALL), 'MAX_TOTAL', { remaining: '0' })
    assert.equal(client.payments.length, 10)
    assert.deepEqual(await standing(payer), ['1', '0', '0'])
  })

  for (const [rule, policy, terms] of [
    ['SESSION_EXPIRED', { expiresAt: new Date(Date.now() - 1) }],
    ['CHAIN', { chains: ['base'] }],
    ['HOST', { hosts: ['*.example.com'] }],
    ['UNKNOWN_TOKEN', {}, { asset: STRANGER }],
    ['TOKEN', {}, EURC],
    ['RECIPIENT', { recipients: [STRANGER] }],
    ['UNSUPPORTED', {}, { scheme: 'batch-settlement' }],
    ['UNSUPPORTED', {}, { extra: { paymentFlow: 'escrow' } }],
    ['UNSUPPORTED', {}, { payTo: `0x${'0'.repeat(40)}` }],
    ['UNSUPPORTED', {}, { amount: '-1' }],
    ['UNSUPPORTED', {}, { extra: { padding: 'x'.repeat(70_000) } }],
    ['GAS_NOT_ALLOWED', {}, { scheme: 'onchain-proof-signed' }],
    ['MAX_AMOUNT', { maxAmount: '0.049999' }],
    ['MAX_AMOUNT', {}, { amount: '9'.repeat(70) }],
    // The seller's decimals would make this a trillionth of a dollar.
    ['MAX_AMOUNT', {}, { amount: '1000000', extra: { decimals: 18 } }],
    ['MAX_TOTAL', { maxTotal: '$0.04' }],
    ['MAX_TOTAL_DENOM', { maxTotalPerDenom: { usd: '0.04' } }],
    ['MAX_PAYMENTS', { maxPayments: 0 }],
    ['NOT_APPROVED', { onBeforePay() {} }],
    ['NOT_APPROVED', { onBeforePay: () => Promise.reject(new Error('no screen')) }],
  ]) {
    test(`${rule} refuses ${JSON.stringify([policy, terms]).slice(0, 70)}`, async () => {
      const [payer, client] = [open(policy), charging(offer(terms))]
      await declined(payer.callTool(client, CALL, { seller: 'https://example.org/mcp' }), rule)
      assert.deepEqual([client.payments, await payer.history()], [[], []])
    })
  }

  test('hosts and recipients match in any spelling, and an unknown host is refused', async () => {
    const payer = open({ hosts: ['*.Example.com'], recipients: [` ${PAY_TO.toLowerCase()}\r\n`] })
    await payer.callTool(seller(), CALL, { seller: 'https://API.example.com/mcp?key=secret' })
    await declined(payer.callTool(seller(), CALL), 'HOST')
    assert.equal((await payer.history())[0].seller, 'https://api.example.com/mcp')
  })

  test('a rolling window refills, and a permission ends', async () => {
    const client = seller()
    for (const [rule, limit] of [
      ['WINDOW_TOTAL', { windowTotal: '0.12' }],
      ['WINDOW_COUNT', { maxPaymentsPerWindow: 2 }],
    ]) {
      const payer = open({ ...limit, windowSeconds: 3600, ttlSeconds: 7000 })
      await payer.callTool(client, CALL)
      await payer.callTool(client, CALL)
      await declined(payer.callTool(client, CALL), rule)
      payer.skip(3601)
      await payer.callTool(client, CALL)
      payer.skip(3601)
      await declined(payer.callTool(client, CALL), 'SESSION_EXPIRED')
    }
  })

  test('one total covers every chain, and each currency has its own', async () => {
    const limits = { USD: '0.10', EUR: '0.05' }
    const payer = open({ tokens: ['usdc', 'EURC'], maxAmount: limits, maxTotal: limits })
    for (const terms of [{}, ON_BASE, EURC]) {
      await payer.callTool(charging(offer(terms)), CALL)
    }
    for (const terms of [{}, EURC]) {
      await declined(payer.callTool(charging(offer(terms)), CALL), 'MAX_TOTAL')
    }
  })

  test('of several offers, the first allowed chain and the lowest price win', async () => {
    const offers = [offer({ amount: '1' }), offer(ON_BASE), offer({ ...ON_BASE, amount: '9' })]
    const client = charging(offer({ network: 'ton:mainnet' }), ...offers)
    await open({ chains: ['base', 'base-sepolia'] }).callTool(client, CALL)
    assert.deepEqual(client.payments[0].accepted, offers[2])
  })

  test('a signature is valid for no longer than the policy allows', async () => {
    const client = charging(offer({ maxTimeoutSeconds: 1e12 }))
    await open({ maxValiditySeconds: 60 }, { now: () => 1_800_000_000_000 }).callTool(client, CALL)
    assert.equal(client.payments[0].payload.authorization.validBefore, '1800000060')
  })

  test('both hooks see the quote before anything is signed', async () => {
    const seen = []
    const account = privateKeyToAccount(generatePrivateKey())
    const sign = (request) => seen.push('sign') && account.sign(request)
    const approve = ({ offer, resource }) => seen.push(`${offer.amountFormatted} ${resource}`) > 0
    const payer = open({}, { key: { address: account.address, sign }, onBeforePay: approve })
    await payer.callTool(seller(), CALL, { onBeforePay: approve })
    assert.deepEqual(seen, ['0.05 forecast', '0.05 forecast', 'sign'])
  })

  test('a signer that fails costs no budget', async () => {
    const payer = open({}, { key: { address: PAY_TO, sign: () => `0x${'11'.repeat(65)}` } })
    await failed(payer.callTool(seller(), CALL), 'SIGNER_FAILED')
    assert.deepEqual(await standing(payer), ['0', '0', '1'])
  })

  test('a quote needs no key, reads any form of a challenge, and reserves nothing', async () => {
    const payer = open({ maxAmount: '0.01' }, { key: undefined, readOnly: true })
    const required = challenge()
    const response = new Response('', {
      status: 402,
      headers: { 'payment-required': base64(required) },
    })
    for (const form of [
      required,
      JSON.stringify(required),
      base64(required),
      asking(required),
      response,
    ]) {
      const { payable, offer, refusal } = await payer.quote(form)
      assert.deepEqual(
        [payable, offer.amountFormatted, refusal.rule],
        [false, '0.05', 'MAX_AMOUNT'],
      )
    }
    for (const junk of [SERVED, 'junk', null, 7]) assert.equal(await payer.quote(junk), null)
    await assert.rejects(payer.callTool(seller(), CALL), /`readOnly` is set/)
  })

  test('the history is paged, and holds no signature or ticket', async () => {
    const [payer, client] = [open(), charging(offer({ extra: { ticket: 'the-ticket' } }))]
    for (let call = 0; call < 3; call++) await payer.callTool(client, CALL)
    const numbers = async (page) => (await payer.history(page)).map(({ number }) => number)
    assert.deepEqual([await numbers({ limit: 2 }), await numbers({ before: 2 })], [[3, 2], [1]])
    assert.doesNotMatch(JSON.stringify(await payer.history()), /the-ticket|[0-9a-f]{130}/)
    await assert.rejects(payer.history({ limit: 1001 }), /from 1 to 1000/)
  })

  test('a ledger that is damaged, lost or out of reach stops spending, and is never reset', async () => {
    const memory = farebox.memoryStore()
    let read = (stored) => stored
    const get = (key) => (key.endsWith(':ledger') ? read(memory.get(key)) : memory.get(key))
    const payer = open({}, { store: { get, swap: (...write) => memory.swap(...write) } })
    const client = seller()
    await payer.callTool(client, CALL)
    for (const [code, fault] of [
      ['LEDGER_UNREADABLE', (stored) => ({ ...stored, value: stored.value.slice(0, -9) })],
      [
        'LEDGER_UNREADABLE',
        (stored) => ({ ...stored, value: stored.value.replace('"v":1', '"v":2') }),
      ],
      ['LEDGER_UNREADABLE', () => null],
      ['LEDGER_UNAVAILABLE', () => Promise.reject(new Error('down'))],
    ]) {
      read = fault
      await failed(payer.callTool(client, CALL), code)
      await failed(payer.budget(), code)
    }
    read = (stored) => stored
    assert.deepEqual([client.payments.length, await standing(payer)], [1, ['0.05', '0', '0.95']])
  })

  test('bad options are named, with the fix', () => {
    for (const [policy, overrides, message] of [
      [{}, { key: undefined }, /`key` is missing/],
      [{}, { key: PAY_TO }, /is an address/],
      [{}, { maxTotal: '5' }, /Unknown option "maxTotal"/],
      [{ maxtotal: '5' }, {}, /Did you mean `policy.maxTotal`/],
      [{ maxTotal: 5 }, {}, /must be a string/],
      [{ maxTotal: '1,5' }, {}, /comma/],
      [{ chains: [] }, {}, /is empty/],
      [{ tokens: ['DOGE'] }, {}, /not a known token/],
      [{ tokens: ['ETH'] }, {}, /no default for ETH/],
      [{ hosts: ['example.com/path'] }, {}, /no path/],
      [{ windowTotal: '1' }, {}, /needs `policy.windowSeconds`/],
      [{ expiresAt: 1_800_000_000 }, {}, /milliseconds/],
      [{ expiresAt: new Date('never') }, {}, /milliseconds/],
      [{ allowUnknownTokens: true }, {}, /List the token/],
    ]) {
      assert.throws(() => open(policy, overrides), { name: 'ConfigError', message })
    }
  })
})
