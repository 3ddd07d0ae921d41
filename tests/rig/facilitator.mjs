import { json } from 'node:stream/consumers'
import { x402Facilitator } from '@x402/core/facilitator'
import { BatchSettlementEvmScheme } from '@x402/evm/batch-settlement/facilitator'
import { registerExactEvmScheme } from '@x402/evm/exact/facilitator'
import { UptoEvmScheme } from '@x402/evm/upto/facilitator'
import { concat, encodeFunctionData } from 'viem'
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts'
import { listen, sendJson } from './http.mjs'

const serverError = { status: 500, body: { error: 'Internal Server Error' } }

/** Faults for `facilitator.inject`. Those that start with `paidThen` move the money first. */
export const faults = {
  paidThen500: { perform: true, answer: serverError },
  paidThenHang: { perform: true, answer: 'hang' },
  paidThenDrop: { perform: true, answer: 'drop' },
  error500: { answer: serverError },
  hang: { answer: 'hang' },
  drop: { answer: 'drop' },
  refuse: (errorReason, status = 200) => ({
    answer: { status, body: { success: false, errorReason, transaction: '' } },
  }),
}

/**
 * Serves the official facilitator on loopback, for `exact` (v2 and v1), `upto` and channels. With
 * `authorizer: true` it has a key of its own, and signs claims and refunds for sellers.
 */
export async function startFacilitator(chain, options = {}) {
  const authorizer = options.authorizer ? privateKeyToAccount(generatePrivateKey()) : undefined
  const signer = signerFor(chain)
  const official = new x402Facilitator()
  registerExactEvmScheme(official, { signer, networks: chain.network, simulateInSettle: true })
  official.register(chain.network, new UptoEvmScheme(signer))
  official.register(chain.network, new BatchSettlementEvmScheme(signer, authorizer))
  return { ...(await serveFacilitator(official)), signer, authorizer }
}

/** Serves an `x402Facilitator` on loopback, with faults to inject. */
export async function serveFacilitator(official) {
  const endpoints = {
    supported: () => official.getSupported(),
    verify: (body) => official.verify(body.paymentPayload, body.paymentRequirements),
    settle: (body) => official.settle(body.paymentPayload, body.paymentRequirements),
  }
  const requests = []
  let planned = []

  function inject(fault, { endpoint = 'settle', times = 1 } = {}) {
    planned.push({ ...fault, endpoint, times })
  }

  function hold({ answer, ...options } = {}) {
    const handle = {}
    const released = new Promise((resolve) => {
      handle.release = resolve
    })
    handle.arrived = new Promise((arrive) => {
      const before = () => {
        arrive()
        return released
      }
      inject({ before, perform: true, answer }, options)
    })
    return handle
  }

  function takeFault(endpoint) {
    const fault = planned.find((plan) => plan.endpoint === endpoint && plan.times > 0)
    if (fault) fault.times -= 1
    return fault ?? { perform: true }
  }

  async function handle(request, response) {
    const endpoint = request.url.slice(1)
    if (!Object.hasOwn(endpoints, endpoint)) return sendJson(response, 404, { error: 'Not Found' })
    const body = request.method === 'POST' ? await json(request) : undefined
    const seen = { endpoint, headers: request.headers, body }
    requests.push(seen)

    const { before, perform, answer } = takeFault(endpoint)
    await before?.()
    if (perform) seen.result = await endpoints[endpoint](body)
    if (answer === 'drop') request.socket.destroy()
    else if (answer !== 'hang')
      sendJson(response, answer?.status ?? 200, answer?.body ?? seen.result)
  }

  const { url, stop } = await listen((request, response) => {
    handle(request, response).catch((error) => sendJson(response, 500, { error: error.message }))
  })
  return {
    url,
    stop,
    official,
    requests,
    requestsTo: (endpoint) => requests.filter((seen) => seen.endpoint === endpoint),
    inject,
    hold,
    reset() {
      planned = []
      requests.length = 0
    },
  }
}

function signerFor({ client, operator, broadcast, receipt }) {
  return {
    getAddresses: () => [operator],
    getCode: client.getCode,
    verifyTypedData: client.verifyTypedData,
    readContract: (call) => client.readContract({ account: operator, ...call }),
    writeContract: ({ address, dataSuffix = '0x', ...call }) =>
      broadcast({ to: address, data: concat([encodeFunctionData(call), dataSuffix]) }),
    sendTransaction: broadcast,
    waitForTransactionReceipt: ({ hash }) => receipt(hash),
  }
}
