// The official MCP client pays each example server, with payments signed by the official x402
// client, on a local chain with test USDC.

import { fromMcpPaymentRequired, fromMcpPaymentResponse, MCP_PAYMENT_META_KEY } from 'farebox'
import { formatUnits } from 'viem'
import { sign, startRig } from '../../tests/rig/index.mjs'
import { showBooks } from './books.mjs'
import { spendBudget } from './budget.mjs'
import { connect, servers } from './servers.mjs'

const show = (label, text) => console.log(`  ${label.padEnd(13)}${text}`)

export async function payEachServer() {
  const rig = await startRig()
  try {
    console.log(
      `A local chain is at ${rig.chain.rpcUrl}, its facilitator at ${rig.facilitator.url}`,
    )
    const buyer = await rig.chain.newBuyer({ units: 1_000_000n })
    for (const name of Object.keys(servers)) {
      console.log(`\n${name}`)
      const seller = rig.gateOptions()
      const { client, close } = await connect(name, seller)
      await buyForecast(rig.chain, client, buyer, seller.payTo).finally(close)
    }
    await spendBudget(rig)
    await showBooks(rig)
  } finally {
    await rig.stop()
  }
}

async function buyForecast(chain, client, buyer, payTo) {
  const usdc = (units) => `${formatUnits(BigInt(units), chain.token.decimals)} USDC`
  const balances = async () =>
    `buyer ${usdc(await chain.balanceOf(buyer.address))}, seller ${usdc(await chain.balanceOf(payTo))}`
  const call = { name: 'forecast', arguments: { city: 'Lisbon' } }
  show('Balances', await balances())

  const challenge = fromMcpPaymentRequired(await client.callTool(call))
  const [offer] = challenge.accepts
  show('Challenge', `${usdc(offer.amount)} to ${offer.payTo} (${offer.scheme}, ${offer.network})`)

  const paidCall = { ...call, _meta: { [MCP_PAYMENT_META_KEY]: await sign(buyer, challenge) } }
  const result = await client.callTool(paidCall)
  const receipt = fromMcpPaymentResponse(result)
  if (!receipt?.success) throw new Error(`The payment failed: ${result.content[0].text}`)
  show('Result', result.content[0].text)
  show('Receipt', `transaction ${receipt.transaction}`)
  show('Balances', await balances())

  const again = await client.callTool(paidCall)
  show('Sent again', again.content[0].text)
  const reused = await client.callTool({ ...paidCall, arguments: { city: 'Oslo' } })
  show('Other city', fromMcpPaymentRequired(reused).error)
  show('Balances', await balances())
}
