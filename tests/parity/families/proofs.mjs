import { encodeEventTopics, encodeFunctionData, erc20Abi, pad, toHex } from 'viem'
import { privateKeyToAccount } from 'viem/accounts'
import { proofOf, SIGNED, UNSIGNED } from '../../rig/proof.mjs'
import { AFTER_ODD_NODE, losesTicket, outcomesOfProof } from '../altered.mjs'
import { ends, repeats, runsAtMostOnce } from '../expect.mjs'
import { mutate, mutation } from '../random.mjs'
import { NOW, present, rpc, sale } from '../sale.mjs'

export const count = 40

const account = privateKeyToAccount(`0x${'02'.repeat(32)}`)

export async function generate(random) {
  const { scene, payment: exact } = await sale(random)
  const offer = { ...exact.accepted, scheme: random.pick([SIGNED, UNSIGNED]) }
  if (random.oneIn(3)) {
    Object.assign(offer, { asset: 'native', amount: `${5n * 10n ** 16n}` })
    Object.assign(scene.options, { token: 'native', amount: '0.05' })
  }
  const txHash = random.hex()
  const payment = await proofOf({ account }, offer, txHash)
  const shown = chain(offer, txHash)
  const [method, result] = random.pick(Object.entries(shown))
  const ending = random.pick(['paid', 'paid', 'outage', 'odd node', 'odd payment'])

  Object.assign(scene.options, { onchainProof: { allowUnsigned: true } })
  for (const [name, value] of Object.entries(shown)) scene.replies[name] = [rpc(value)]
  if (ending === 'outage') scene.replies[method].unshift({ fails: 'dropped' })
  if (ending === 'odd node') scene.replies[method].unshift(rpc(mutate(random, result)))
  const change = ending === 'odd payment' && mutation(random, payment)
  const step = present(random, change ? change.value : payment)
  const altered = change && outcomesOfProof(change, offer.scheme)
  const collects = step.operation === 'mcp' && !(change && losesTicket(change))
  const expected = {
    paid: [txHash, repeats(1, { collects })],
    outage: ['settlement_pending', txHash],
    // The node is odd once, and a refusal on its word does not spend the proof.
    'odd node': [ends(AFTER_ODD_NODE), repeats(1, { collects, otherwise: 'served' })],
    'odd payment': [ends(altered), repeats(1, { collects, otherwise: altered })],
  }[ending]
  const steps = [0, 1].map((index) => ({ ...step, expect: expected[index] }))
  const challenge = { operation: 'challenge', input: {}, expect: UNSIGNED }
  // A memory store would be newer than the transfer.
  return { ...scene, store: 'shared', steps: [challenge, ...steps], check: runsAtMostOnce }
}

function chain({ asset, payTo: to, amount }, transactionHash) {
  const [from, value] = [account.address, BigInt(amount)]
  const topics = encodeEventTopics({ abi: erc20Abi, eventName: 'Transfer', args: { from, to } })
  const log = { address: asset, topics, data: pad(toHex(value)), transactionHash }
  const input = encodeFunctionData({ abi: erc20Abi, functionName: 'transfer', args: [to, value] })
  const call =
    asset === 'native'
      ? { to, value: toHex(value), input: '0x' }
      : { to: asset, value: '0x0', input }
  return {
    eth_getTransactionReceipt: {
      status: '0x1',
      blockNumber: '0x0',
      logs: call.value === '0x0' ? [log] : [],
    },
    eth_getTransactionByHash: { from, ...call },
    eth_getBlockByNumber: { number: '0x0', timestamp: toHex(NOW / 1000) },
  }
}
