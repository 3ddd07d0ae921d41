// The CPU time of one voucher's call, in our seller and in the official one. Both keep to memory.

import { HTTPFacilitatorClient, x402ResourceServer } from '@x402/core/server'
import { signVoucher } from '@x402/evm/batch-settlement/client'
import { BatchSettlementEvmScheme } from '@x402/evm/batch-settlement/server'
import { createMcpPaymentTool, memoryStore } from 'farebox'
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts'
import { channelBuyer } from '../../tests/rig/channels/index.mjs'
import { cpuMillis, PAYMENTS_NEEDED, race } from '../timing.mjs'

const PRICE = 500
const call = { name: 'forecast', arguments: { city: 'Oslo' } }

async function openOurs({ gateOptions }) {
  const tool = createMcpPaymentTool({
    ...gateOptions({ amount: '0.0005', channels: true }),
    store: memoryStore(),
    resourceUrl: 'mcp://weather/forecast',
    fulfill: () => [{ type: 'text', text: 'Clear skies in Oslo.' }],
  })
  async function pay(payment) {
    const result = await tool.handleToolCall({ ...call, _meta: { 'x402/payment': payment } })
    if (result.isError) throw new Error(result.content[0].text)
  }
  return { challenge: (await tool.handleToolCall(call)).structuredContent, pay }
}

async function openPeer({ chain: { network }, facilitator, gateOptions }) {
  const { payTo } = gateOptions()
  const receiverAuthorizerSigner = privateKeyToAccount(generatePrivateKey())
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url: facilitator.url }))
  server.register(network, new BatchSettlementEvmScheme(payTo, { receiverAuthorizerSigner }))
  await server.initialize()
  const offer = { scheme: 'batch-settlement', network, payTo, price: '$0.0005' }
  const accepts = await server.buildPaymentRequirements(offer)
  async function pay(payment) {
    const verdict = await server.verifyPayment(payment, accepts[0])
    const receipt = verdict.isValid && (await server.settlePayment(payment, accepts[0]))
    if (!receipt.success) throw new Error(verdict.invalidReason ?? receipt.errorReason)
  }
  const resource = { url: 'mcp://weather/forecast' }
  return { challenge: await server.createPaymentRequiredResponse(accepts, resource), pay }
}

/** Makes the deposit, and gives a function that sends a batch of the vouchers which follow it. */
async function prepare({ chain }, { challenge, pay }) {
  const account = await chain.newBuyer()
  const buyer = channelBuyer(chain, account, { deposit: PRICE * (PAYMENTS_NEEDED + 1) })
  const first = await buyer.sign(challenge)
  await pay(first)
  const { channelConfig, voucher: opening } = first.payload
  const payments = []
  for (let index = 0; index < PAYMENTS_NEEDED; index++) {
    const total = `${PRICE * (index + 2)}`
    const voucher = await signVoucher(account.account, opening.channelId, total, chain.network)
    payments.push({ ...first, payload: { type: 'voucher', channelConfig, voucher } })
  }
  return async (batch) => {
    for (const index of batch) await pay(payments[index])
  }
}

export async function cpuInNode(rig) {
  const ours = await prepare(rig, await openOurs(rig))
  const peer = await prepare(rig, await openPeer(rig))
  return race([...Array(PAYMENTS_NEEDED).keys()], { ours, peer }, cpuMillis)
}
