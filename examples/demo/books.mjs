// A seller reads its books with the `farebox` command, and repays a buyer who got nothing.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createMcpPaymentTool, createPaymentGate, MCP_PAYMENT_META_KEY } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { formatUnits } from 'viem'
import { cli, newDataFolder, sign } from '../../tests/rig/index.mjs'

export async function showBooks({ chain, facilitator, gateOptions }) {
  console.log("\nThe seller's books, after two forecasts and a radar that broke down")
  const path = join(newDataFolder(), 'payments.db')
  const gate = createPaymentGate(gateOptions({ store: sqliteStore(path), onError() {} }))
  const [buyer, refundWallet] = [
    await chain.newBuyer({ units: 1_000_000n }),
    await chain.newBuyer(),
  ]

  const forecast = () => [{ type: 'text', text: 'Clear skies.' }]
  await buy(gate, buyer, 'forecast', forecast)
  await buy(gate, buyer, 'forecast', forecast)
  await buy(gate, buyer, 'radar', () => Promise.reject(new Error('The radar is down.')))

  const env = { ...process.env, FAREBOX_STORE: path, FAREBOX_REFUND_KEY: refundWallet.key }
  async function farebox(line, ...unshown) {
    console.log(`\n$ farebox ${line}`)
    const args = [cli, ...line.split(' '), ...unshown]
    const [status] = await once(spawn(process.execPath, args, { env, stdio: 'inherit' }), 'exit')
    if (status !== 0) throw new Error('The command failed.')
  }

  await farebox('sales')
  const [owed] = (await gate.sales({ state: 'owed' })).sales
  const onThisChain = ['--rpc-url', chain.rpcUrl, '--facilitator', facilitator.url]
  await farebox(`refund ${owed.id} --yes`, ...onThisChain)
  await farebox('sales totals --by tool')
  const left = formatUnits(await chain.balanceOf(buyer.address), chain.token.decimals)
  console.log(`\nThe buyer began with 1 USDC, and has ${left}.`)
}

async function buy(gate, buyer, name, fulfill) {
  const tool = createMcpPaymentTool({ gate, fulfill })
  const { structuredContent: challenge } = await tool.handleToolCall({ name })
  const payment = await sign(buyer, challenge)
  await tool.handleToolCall({ name, _meta: { [MCP_PAYMENT_META_KEY]: payment } })
}
