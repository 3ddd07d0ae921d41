import { x402Client } from '@x402/core/client'
import { toClientEvmSigner } from '@x402/evm'
import { BatchSettlementEvmScheme } from '@x402/evm/batch-settlement/client'
import { wrapFetchWithPayment } from '@x402/fetch'

/**
 * The official TypeScript buyer, paying by channel alone and with no cap on price. `deposit` fixes
 * the units of each deposit, `fetch` replaces the global one, and other options go to the scheme.
 */
export function channelBuyer(chain, buyer, { deposit, fetch: send = fetch, ...options } = {}) {
  // It takes a correction only if it can read the chain.
  const signer = toClientEvmSigner(buyer.account, chain.client)
  const depositStrategy = deposit ? () => BigInt(deposit) : undefined
  const scheme = new BatchSettlementEvmScheme(signer, { depositStrategy, ...options })
  const client = new x402Client().setSpendControls(false).register(chain.network, scheme)
  const payments = []
  client.onAfterPaymentCreation(async ({ paymentPayload }) => {
    payments.push(paymentPayload)
  })
  const sign = (challenge) => client.createPaymentPayload(challenge)

  /** Tells the buyer how a payment ended. True means that it took a correction, and would retry. */
  async function hear(payment, { receipt, challenge }) {
    const outcome = await client.handlePaymentResponse({
      paymentPayload: payment,
      requirements: payment.accepted,
      settleResponse: receipt,
      paymentRequired: challenge,
    })
    return outcome?.recovered === true
  }

  // Cloudflare's MCP buyer knows only `exact`, so this takes the steps of the official `fetch`.
  async function callTool(mcp, params) {
    const challengeIn = ({ isError, structuredContent }) =>
      isError && structuredContent?.accepts ? structuredContent : undefined
    let result = await mcp.callTool(params)
    const challenge = challengeIn(result)
    for (let attempt = 0; challenge && attempt < 2; attempt++) {
      const payment = await sign(challenge)
      result = await mcp.callTool({
        ...params,
        _meta: { ...params._meta, 'x402/payment': payment },
      })
      const receipt = result._meta?.['x402/payment-response']
      if (!(await hear(payment, { receipt, challenge: challengeIn(result) }))) break
    }
    return result
  }

  return {
    client,
    scheme,
    payments,
    sign,
    hear,
    callTool,
    fetch: wrapFetchWithPayment(send, client),
    refund: (url, units) => scheme.refund(url, { fetch: send, amount: units?.toString() }),
    /** The config of the channel that it last paid by. */
    config: () => payments.at(-1).payload.channelConfig,
  }
}
