// Facilitators, nodes and stores that fail. The outcomes are those of facilitators.md and guarantees.md.

import assert from 'node:assert/strict'
import { encodeEventTopics, pad, parseAbi, toHex } from 'viem'
import { callsTo, ends, outcomeOf, settlementsIn } from '../expect.mjs'
import { json, mutation, text } from '../random.mjs'
import { NOW, ok, present, rpc, sale } from '../sale.mjs'

export const count = 250

// What an answer to `/settle` means is the outcome that it leads to, or one of these three.
const [DOUBT, SPENT, REVERTED] = ['doubt', 'spent', 'reverted']
const FAILED = 'SETTLEMENT_FAILED'
const SHORT = 'transfer_event_mismatch'

const REASONS = {
  insufficient_funds: 'insufficient_funds',
  invalid_exact_evm_nonce_already_used: SPENT,
  invalid_network: FAILED,
  settlement_pending: DOUBT,
  transaction_failed: DOUBT,
  invalid_exact_evm_failed_to_get_balance: FAILED,
  invalid_exact_evm_transfer_event_mismatch: SHORT,
  'invalid_payload: execution reverted': REVERTED,
  permit2_simulation_failed: 'permit2_simulation_failed',
}

const EVENTS = parseAbi([
  'event AuthorizationUsed(address indexed, bytes32 indexed)',
  'event Transfer(address indexed, address indexed, uint256)',
])

export async function generate(random) {
  const { scene, payment, settled } = await sale(random)
  const { replies, options } = scene
  const { overHttp, ofFunction } = faultsOf(random, settled)
  const endpoint = random.pick(['settle', 'settle', 'settle', 'verify'])
  const faults = []
  for (let times = 1 + random.below(2); times > 0; times--) {
    const [http, own] = [random.pick(overHttp), random.pick(ofFunction)]
    replies[`/${endpoint}`].unshift(http.reply)
    replies[endpoint].unshift(own.reply)
    faults.unshift(options.facilitator.settle ? own : http)
  }
  const headersFail = random.oneIn(10)
  if (headersFail) replies.headers.unshift({ throws: true })
  const hasNode = !random.oneIn(3)
  const isOnChain = hasNode && random.oneIn(2)
  if (hasNode) Object.assign(replies, chain(payment, settled, isOnChain))
  const storeFails = random.oneIn(4)
  if (storeFails) {
    const working = Array.from({ length: random.below(3) }, () => ({}))
    replies[random.pick(['get', 'swap'])] = [...working, { throws: true }, {}]
  }
  const step = present(random, payment)
  const isTool = step.operation === 'mcp'

  const isShared = scene.store === 'shared'
  const verifies = isTool && options.flow === 'authorization'
  const tries = endpoint === 'settle' ? faults.map(({ meanings }) => meanings) : []
  if (endpoint === 'verify' && verifies) tries.push(...faults.map(({ toVerify }) => toVerify))
  if (headersFail && options.facilitator.headers?.$call) tries.unshift([FAILED])
  const world = { tries, isTool, isShared, hasNode, isOnChain, storeFails: storeFails && isShared }

  const firsts = endsOf(world, { tried: 0 })
  function seconds(first) {
    const states = firsts.filter(({ outcome }) => outcome === first)
    return states.flatMap((state) => endsOf(world, state))
  }
  const among = (states) => ends(states.map(({ outcome }) => outcome))
  const steps = [
    { ...step, expect: among(firsts) },
    // Long enough for a lease that a failed write left behind to lapse.
    {
      ...step,
      advanceMs: 250_000,
      expect: (result, { results }) => among(seconds(outcomeOf(results[0])))(result),
    },
  ]

  function check(trace) {
    const isServed = trace.results.some((result) => outcomeOf(result) === 'served')
    assert.ok(!isServed || settlementsIn(trace) > 0, 'it was served with no settlement')
    // In the authorization flow the run comes first, and is repeated if its payment failed.
    if (!verifies) assert.equal(callsTo(trace, 'run'), isServed && isTool ? 1 : 0, 'runs')
  }
  return { ...scene, steps, check }
}

/**
 * The states in which a request may leave a payment: its `outcome`, and how many of the facilitator's
 * faulty answers have been `tried`. After the last of those, it settles.
 */
function endsOf(world, { outcome: before, tried }) {
  const { tries, isTool, isShared, hasNode, isOnChain, storeFails } = world
  const unstored = storeFails ? [{ outcome: 'store_unavailable', tried }] : []
  if (before === 'served') return [{ outcome: isTool ? 'served' : 'tx_already_used' }, ...unstored]
  if (before === SHORT) return [{ outcome: SHORT }, ...unstored]

  function settle(tried, mayHaveMoved) {
    const end = (...outcomes) => outcomes.map((outcome) => ({ outcome, tried: tried + 1 }))
    return (tries[tried] ?? ['served']).flatMap((meaning) => {
      if (meaning === 'served') return end(meaning)
      if (meaning === SHORT) return isOnChain ? end(SHORT, 'served') : end(SHORT)
      if (meaning === SPENT && !isShared && !mayHaveMoved) return end('tx_already_used')
      // Once the money may have moved, no "no" is believed.
      const isDoubt = mayHaveMoved || [DOUBT, SPENT, REVERTED].includes(meaning)
      // If the store took no claim until the second request, the transfer is too old for it.
      const found = before === 'store_unavailable' ? ['served', 'tx_already_used'] : ['served']
      if (isOnChain) return isDoubt ? end(...found) : end(meaning, ...found)
      if (!isDoubt) return end(meaning)
      // This node shows an empty wallet.
      if (hasNode && meaning === REVERTED && !mayHaveMoved) return end('insufficient_funds')
      return [...end('settlement_pending'), ...settle(tried + 1, true)]
    })
  }
  return [...settle(tried, before === 'settlement_pending'), ...unstored]
}

/** Replies that a facilitator might give, each with what it may mean as an answer to `/settle`. */
function faultsOf(random, settled) {
  const errorReason = random.pick([...Object.keys(REASONS), text(random)])
  const refusal = { success: false, errorReason, errorMessage: text(random) }
  const change = mutation(random, settled)
  const answer = random.pick([refusal, change.value, json(random)])
  const status = random.pick([307, 400, 401, 429, 500, 503])

  const reason = answer === refusal && Object.hasOwn(REASONS, errorReason) && REASONS[errorReason]
  const bare = [307, 401, 429].includes(status) ? FAILED : DOUBT
  let [told, withStatus, returned] = [[DOUBT], [bare], [DOUBT]]
  if (reason) [told, withStatus, returned] = [[reason], [reason], [reason]]
  else if (answer === refusal) {
    // The reason is unknown, and only the seller's own function is believed.
    returned = [DOUBT, 'settlement_refused', errorReason]
    withStatus = [DOUBT, bare]
  } else if (answer === change.value) {
    const isWhole = change.isSame || (change.path === 'payer' && typeof change.now !== 'object')
    told = returned = isWhole ? ['served'] : ['served', DOUBT]
    withStatus = ['served', DOUBT]
  }
  const fails = random.pick(['unsent', 'dropped'])
  // None of these says `isValid`, so as an answer to `/verify` each stops the sale.
  const toVerify = [FAILED, 'facilitator_unavailable']
  if (answer === refusal)
    toVerify.push(errorReason.split(':')[0], 'tx_already_used', 'settlement_refused')
  // On a shared store, settling then asks the chain.
  if (reason === SPENT) toVerify.push('served')
  const fault = (reply, meanings) => ({ reply, meanings, toVerify })
  return {
    overHttp: [
      fault(ok(answer), told),
      fault({ ...ok(answer), status }, withStatus),
      fault({ status, body: `<h1>${text(random)}</h1>` }, [bare]),
      fault({ status: 200, body: `\ufeff${JSON.stringify(settled)}` }, ['served']),
      fault({ fails }, [fails === 'unsent' ? FAILED : DOUBT]),
    ],
    ofFunction: [fault({ value: answer }, returned), fault({ throws: true }, [DOUBT])],
  }
}

/** A chain of one block, in which the payment was made or not. */
function chain({ accepted, payload }, { transaction }, paid) {
  const { from, to, value, nonce } = payload.authorization
  const log = (eventName, args, data) => ({
    address: accepted.asset,
    topics: encodeEventTopics({ abi: EVENTS, eventName, args }),
    data,
    blockNumber: '0x0',
    transactionHash: transaction,
  })
  const used = log('AuthorizationUsed', [from, nonce], '0x')
  const moved = log('Transfer', [from, to], pad(toHex(BigInt(value))))
  return {
    eth_blockNumber: [rpc('0x0')],
    eth_getBlockByNumber: [rpc({ number: '0x0', timestamp: toHex(NOW / 1000) })],
    eth_call: [rpc(pad(paid ? '0x1' : '0x0'))],
    eth_getLogs: [rpc([used])],
    eth_getTransactionReceipt: [rpc({ status: '0x1', blockNumber: '0x0', logs: [used, moved] })],
  }
}
