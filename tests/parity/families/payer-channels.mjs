// The payer on a channel: a deposit, and then a receipt, a lost reply or a refusal.

import { getAddress, toHex } from 'viem'
import { payerCase, rpc } from '../sale.mjs'

export const count = 20

export function generate(random) {
  const offer = {
    scheme: 'batch-settlement',
    network: 'eip155:84532',
    amount: '50000',
    asset: '0x036CbD53842c5426634e7929541eC2318f3dCF7e',
    payTo: getAddress(random.hex(20)),
    maxTimeoutSeconds: 300,
    extra: { receiverAuthorizer: getAddress(random.hex(20)), withdrawDelay: 900 },
  }
  const asks = { value: { isError: true, structuredContent: { x402Version: 2, accepts: [offer] } } }
  const serves = (chargedAmount) => {
    const _meta = { 'x402/payment-response': { success: true, extra: { chargedAmount } } }
    return { value: { content: [{ type: 'text', text: 'Clear skies' }], _meta } }
  }
  const [second, outcome, spent, locked] = random.pick([
    [serves('10000'), 'Clear skies', '0.06', '0.14'],
    [serves('900000'), 'Clear skies', '0.1', '0.1'],
    [{ throws: true }, 'PAYMENT_PENDING', '0.05', '0.15'],
    [{ value: { isError: true, content: [] } }, 'isError', '0.05', '0.15'],
  ])
  const call = (expect) => ({ operation: 'callTool', input: { arguments: {} }, expect })
  return {
    ...payerCase(random, { channels: { deposit: '0.2' } }),
    replies: {
      eth_chainId: [rpc(toHex(84532))],
      eth_getCode: [rpc('0x60')],
      eth_call: [rpc(toHex(10 ** 9, { size: 32 }))],
      eth_getBlockByNumber: [rpc({ number: '0x9', timestamp: '0x1' })],
      unpaid: [asks],
      paid: [serves('50000'), second],
      approve: [{ value: true }],
    },
    steps: [
      call('Clear skies'),
      call(outcome),
      {
        operation: 'budget',
        input: {},
        expect: `"spent":"${spent}","reserved":"0","locked":"${locked}"`,
      },
    ],
  }
}
