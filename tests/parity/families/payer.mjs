import assert from 'node:assert/strict'
import { getAddress, parseUnits, toHex } from 'viem'
import { assertAmong } from '../expect.mjs'
import { json, mutation, text } from '../random.mjs'
import { NOW, ORIGIN, ok, rpc } from '../sale.mjs'

export const count = 120

const USDC = '0x036CbD53842c5426634e7929541eC2318f3dCF7e'
const word = (number) => toHex(number, { size: 32 })

const units = (amount) => parseUnits(amount, 6)

function outcomeOf({ value, error }) {
  const [code, text] = [(error ?? value).code, JSON.stringify(value)]
  if (code) return code
  if (text.includes('Clear skies')) return 'served'
  // The seller's own reply: its challenge, or the empty body of its 502.
  if (value === '' || /x402Version|accepts/.test(text)) return 'passed on'
}

export function generate(random) {
  const ticket = random.hex(16).slice(2)
  const [scheme, extra] = random.pick([
    ['exact', { name: 'USDC', version: '2', ticket }],
    ['exact', { note: json(random) }],
    ['exact', { assetTransferMethod: 'permit2' }],
    ['upto', { facilitatorAddress: getAddress(random.hex(20)) }],
    ['onchain-proof-signed', { ticket }],
    ['onchain-proof', { nonce: ticket }],
  ])
  const terms = {
    scheme,
    asset: USDC,
    payTo: getAddress(random.hex(20)),
    maxTimeoutSeconds: 300,
    extra,
  }
  const whole = random.oneIn(5)
    ? {
        x402Version: 1,
        accepts: [{ ...terms, network: 'base-sepolia', maxAmountRequired: '50000' }],
      }
    : {
        x402Version: 2,
        resource: { url: 'mcp://forecast', description: text(random) },
        accepts: [{ ...terms, network: 'eip155:84532', amount: '50000' }],
        extensions: random.oneIn(3) ? { 'payment-identifier': { info: {} } } : undefined,
      }
  const isDamaged = random.oneIn(4)
  const change = isDamaged && mutation(random, whole)
  const challenge = change ? change.value : whole

  const operation = random.pick(['callTool', 'callTool', 'fetch', 'sendMessage'])
  const { key, asks, serves, loses } = repliesFor(operation, random)
  const answers = [serves, serves, loses, asks({ ...whole, error: text(random) })]
  const first = random.pick(answers)
  const input = { url: `${ORIGIN}/forecast`, arguments: { city: json(random, true) } }
  const call = () => ({
    operation,
    input: { ...input, idempotencyKey: random.pick([undefined, 'order']) },
    advanceMs: random.pick([0, 0, 400_000]),
  })
  const limit = random.pick([
    {},
    { maxTotal: '0.10' },
    { maxPayments: 1 },
    { windowSeconds: 60, windowTotal: '0.05' },
  ])
  const [second, approvesAgain] = [random.pick(answers), !random.oneIn(6)]
  const calls = [call(), call(), call()]
  const isIntact = !change || change.isSame
  // A proof's money has left before the seller is asked.
  const unserved = [
    'PAYMENT_PENDING',
    scheme.includes('proof') ? 'PAID_UNDELIVERED' : 'PAYMENT_REJECTED',
  ]
  // Over HTTP one list of replies answers paid and unpaid requests, so a later call may find the route free.
  const free = (earlier) => (operation === 'fetch' && earlier > 0 ? ['served', 'passed on'] : [])

  /** `earlier` calls have been made. */
  const expectCall =
    (earlier) =>
    (result, { results }) => {
      const outcome = outcomeOf(result)
      const quote = results[0].value
      // What is not a challenge passes through, and what cannot be paid is declined.
      if (!quote?.payable && free(earlier).length === 0) {
        return assertAmong(outcome, [quote ? 'PAYMENT_DECLINED' : 'passed on'])
      }
      if (earlier === 0) return assertAmong(outcome, first === serves ? ['served'] : unserved)
      const isKeyed = calls[earlier].input.idempotencyKey
      assertAmong(outcome, [
        'served',
        ...free(earlier),
        ...(first === serves && second === serves ? [] : unserved),
        ...(second === serves || !isKeyed ? [] : ['ALREADY_DELIVERED', 'PAID_UNDELIVERED']),
        ...(approvesAgain && quote?.payable && Object.keys(limit).length === 0
          ? []
          : ['PAYMENT_DECLINED']),
      ])
    }

  function expectHistory({ value: history }, { results }) {
    const asked = [results[0].value?.offer, { ...terms, amount: '50000' }]
    for (const { payTo, amount } of history) {
      assert.ok(
        asked.some((offer) => offer?.payTo === payTo && offer.amount === amount),
        'it paid other terms',
      )
    }
    const live = history.filter(({ status }) => status !== 'released')
    const keys = calls.map(({ input }, index) => input.idempotencyKey ?? index)
    assert.ok(
      live.length <= Math.min(new Set(keys).size, limit.maxPayments ?? 3),
      'it paid too often',
    )
    const served = results.slice(1, 4).map((result) => outcomeOf(result) === 'served')
    const isDelivered = history.some(({ delivered }) => delivered)
    assert.ok(
      isDelivered ? served.includes(true) : !served.some((is, index) => is && !free(index).length),
      'delivered',
    )
  }

  /** The budget is the sum of the history, and within the policy. */
  function expectBudget({ value: { spent, reserved, remaining } }, { results }) {
    const live = results.at(-1).value.filter(({ status }) => status !== 'released')
    const total = live.reduce((sum, { amount }) => sum + BigInt(amount), 0n)
    assert.equal(units(spent) + units(reserved), total)
    assert.ok(total + units(remaining) <= units(limit.maxTotal ?? '1'), 'it is over the limit')
  }

  function expectQuote({ value: quote }) {
    if (!isIntact && (quote === null || quote.payable === false))
      return assert.match(change.path, /^(x402Version|accepts|extensions)/)
    const asked = challenge.accepts[0]
    const { payTo, asset, amount } = quote.offer
    const plain = (...terms) => terms.map((term) => `${term}`.trim().toLowerCase())
    assert.equal(quote.payable, true)
    assert.deepEqual(
      [...plain(payTo, asset), BigInt(amount)],
      [...plain(asked.payTo, USDC), BigInt(asked.amount ?? asked.maxAmountRequired)],
    )
    assert.ok(BigInt(amount) <= units('0.10'), 'it is over the default maxAmount')
  }

  return {
    service: 'payer',
    store: 'shared',
    options: {
      key: random.hex(),
      policy: { chains: ['base-sepolia'], ...limit },
      rpcUrl: ORIGIN,
      onchainProof: { allowUnsigned: true },
      approvePermit2: true,
      // Pauses and renewals follow the real clock, so none may fall due within a case.
      maxRetries: 0,
      leaseSeconds: 600,
      onPaid: { $observe: 'onPaid' },
    },
    replies: {
      ...chainReplies(random),
      [key]: [asks(challenge)],
      [operation === 'fetch' ? key : 'paid']: [first, second, serves].flatMap((answer) =>
        operation === 'fetch' ? [asks(challenge), answer] : [answer],
      ),
      approve: [{ value: true }, { value: approvesAgain }],
    },
    steps: [
      { operation: 'quote', input: { challenge }, expect: expectQuote },
      ...calls.map((step, index) => ({ ...step, expect: expectCall(index) })),
      { operation: 'budget', input: {}, expect: expectBudget },
      { operation: 'history', input: {}, expect: expectHistory },
    ],
  }
}

function repliesFor(operation, random) {
  const receipt = { success: true, transaction: random.hex() }
  if (operation === 'fetch') {
    const asks = (challenge) => ({ ...ok(challenge), status: 402 })
    return { key: '/forecast', asks, serves: ok('Clear skies'), loses: { status: 502, body: '' } }
  }
  const result = (text, rest) => ({ value: { content: [{ type: 'text', text }], ...rest } })
  const task = (status, rest) => {
    const metadata = { 'x402.payment.status': status, ...rest }
    return { value: { id: 'task', status: { message: { metadata } } } }
  }
  const [asks, serves] =
    operation === 'callTool'
      ? [
          (challenge) => result(JSON.stringify(challenge), { isError: true }),
          result('Clear skies', { _meta: { 'x402/payment-response': receipt } }),
        ]
      : [
          (challenge) => task('payment-required', { 'x402.payment.required': challenge }),
          task('payment-completed', { 'x402.payment.receipts': [receipt], text: 'Clear skies' }),
        ]
  return { key: 'unpaid', asks, serves, loses: { throws: true } }
}

/** A chain on which every transaction is mined at once, and no authorization has been used. */
function chainReplies(random) {
  const timestamp = toHex(NOW / 1000 + random.pick([0, 100_000]))
  const results = {
    eth_chainId: toHex(84532),
    eth_getBlockByNumber: { number: '0x9', timestamp, baseFeePerGas: '0x64' },
    eth_call: word(0),
    eth_estimateGas: toHex(50_000),
    eth_maxPriorityFeePerGas: '0x1',
    eth_getTransactionCount: toHex(random.below(9)),
    eth_getBalance: toHex(10n ** 18n),
    eth_sendRawTransaction: random.hex(),
    eth_getTransactionReceipt: { status: '0x1', blockNumber: '0x9', logs: [] },
  }
  return Object.fromEntries(
    Object.entries(results).map(([method, result]) => [method, [rpc(result)]]),
  )
}
