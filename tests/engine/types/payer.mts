import { Client } from '@modelcontextprotocol/client'
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js'
import { createMcpPayer, createPayer, PaymentDeclinedError, receiptOf } from 'farebox'
import { privateKeyToAccount } from 'viem/accounts'

const payer = createPayer({
  key: process.env.KEY,
  policy: { chains: ['base'], maxTotal: '5', onBeforePay: ({ offer }) => offer?.symbol === 'USDC' },
})
// @ts-expect-error A number cannot hold money exactly.
createPayer({ key: privateKeyToAccount('0x'), policy: { maxTotal: 5 } })

const [identity, call] = [{ name: 'agent', version: '1' }, { name: 'forecast' }]
const { content } = await payer.callTool(new Client(identity), call, { timeout: 1 })
const wrapped: Client1 = createMcpPayer({ client: new Client1(identity), payer })
await createMcpPayer({ client: new Client(identity), payer }).callTool(call, {
  idempotencyKey: 'a',
})
const paying: typeof fetch = payer.fetch

export const used = [content[0]?.type, wrapped, receiptOf(await paying(''))?.transaction]
export const isSpent = (error: unknown) =>
  error instanceof PaymentDeclinedError && error.rule === 'MAX_TOTAL'
