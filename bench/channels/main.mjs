// Payment channels: a voucher's latency and CPU time, and the transactions that 10,000 calls take.

import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { createPaymentGate, requirePayment } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { channelBuyer } from '../../tests/rig/channels/index.mjs'
import { listen, sign, startRig } from '../../tests/rig/index.mjs'
import { BATCH, median, PAYMENTS_NEEDED, ROUNDS } from '../timing.mjs'
import { env, printTable, python, round, script, verdict } from '../tools.mjs'
import { cpuInNode } from './cpu.mjs'

const CALLS = 10_000
const BLOCK_MS = 2000
const EXACT_CALLS = 15

async function openShop(rig, path) {
  const { key: relayer } = await rig.chain.newBuyer({ units: 0, ether: '1' })
  const options = rig.gateOptions({ amount: '0.0005', channels: true, relayer })
  const gate = createPaymentGate({ ...options, store: sqliteStore(path) })
  const middleware = requirePayment({ gate })
  const server = await listen((request, response) =>
    middleware(request, response, () => response.end('Clear skies.')),
  )
  return { ...server, gate, payTo: options.payTo }
}

/** A `fetch` that notes how long each paid request takes, to the end of its body. */
const timing = (times) => async (input, init) => {
  const [request, began] = [new Request(input, init), performance.now()]
  const response = await fetch(request)
  const body = await response.arrayBuffer()
  if (request.headers.has('payment-signature')) {
    if (!response.ok) throw new Error(`A paid call was answered with ${response.status}.`)
    times.push(performance.now() - began)
  }
  return new Response(body, response)
}

async function sellMany(rig, scratch) {
  const { chain } = rig
  const [shop, account] = [await openShop(rig, join(scratch, 'shop.db')), await chain.newBuyer()]
  const [vouchers, exact] = [[], []]
  const since = await chain.client.getBlockNumber({ cacheTime: 0 })
  await chain.client.setAutomine(false)
  await chain.client.setIntervalMining({ interval: BLOCK_MS / 1000 })

  const buyer = channelBuyer(chain, account, { fetch: timing(vouchers) })
  for (let call = 0; call < CALLS; call++) await buyer.fetch(shop.url)
  await shop.gate.claimChannels()
  const sent = await chain.channels.transactions({ since })
  const earned = await chain.balanceOf(shop.payTo)

  for (let call = 0; call < EXACT_CALLS; call++) {
    const challenge = JSON.parse(atob((await fetch(shop.url)).headers.get('payment-required')))
    const headers = { 'payment-signature': btoa(JSON.stringify(await sign(account, challenge))) }
    // Calls that followed one another would each wait a whole block.
    await sleep((call * BLOCK_MS) / EXACT_CALLS)
    await timing(exact)(shop.url, { headers })
  }
  await chain.client.setIntervalMining({ interval: 0 })
  await chain.client.setAutomine(true)
  await shop.stop()
  return { voucher: median(vouchers), exact: median(exact), sent, earned }
}

async function cpuInPython({ chain, gateOptions }) {
  const { key } = await chain.newBuyer()
  const sale = { key, network: chain.network, options: gateOptions({ amount: '0.0005' }) }
  const args = [JSON.stringify(sale), PAYMENTS_NEEDED, BATCH, ROUNDS].map(String)
  const command = [script('channels/cpu.py'), ...args]
  return JSON.parse((await promisify(execFile)(python, command, { env })).stdout)
}

function cpuRow(where, { ours, peer }, share) {
  const [ratio, target] = [`${Math.round((100 * ours) / peer)}%`, `${100 * share}%`]
  return [
    where,
    `${round(ours)} µs`,
    `${round(peer)} µs`,
    ratio,
    verdict(target, ours <= share * peer),
  ]
}

export async function measureChannels(scratch) {
  const rig = await startRig()
  try {
    const [node, py] = [await cpuInNode(rig), await cpuInPython(rig)]
    printTable(
      ["A voucher's CPU time", 'Farebox', 'Peer', 'Ratio', 'Target'],
      [cpuRow('Node', node, 0.1), cpuRow('Python', py, 0.5)],
    )
    const { voucher, exact, sent, earned } = await sellMany(rig, scratch)
    const times = [voucher, exact].map((ms) => `${round(ms)} ms`)
    const target = verdict('200×', exact >= 200 * voucher)
    printTable(
      ['Latency', 'Voucher', '`exact`', 'Ratio', 'Target'],
      [['SQLite, 2 s blocks', ...times, `${round(exact / voucher)}× lower`, target]],
    )
    const gas = sent.reduce((sum, { gasUsed }) => sum + Number(gasUsed), 0)
    const isMet = earned === 5_000_000n && sent.length <= 10
    printTable(
      ['Calls at $0.0005', 'Units earned', 'Transactions', 'Gas', 'Target'],
      [
        [
          round(CALLS),
          round(Number(earned)),
          sent.length,
          round(gas),
          verdict('$5.00 in 10', isMet),
        ],
      ],
    )
  } finally {
    await rig.stop()
  }
}
