import type { Resend } from '../boundary.generated.js'
import { toJson, toText } from '../driver/json.js'
import { badOption } from '../errors.js'
import { type PayerService, sendAndPay, within } from './exchange.js'
import type { PayOptions, SellerOption } from './options.js'

const EXTENSION_URIS = [
  'https://github.com/google-a2a/a2a-x402/v0.1',
  'https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2',
]

/** The official client, or anything with a `sendMessage({ message })` that gives the task. */
export interface A2AClient {
  sendMessage(params: never, options?: never): PromiseLike<unknown>
}

/** Any other member goes to the client. */
export interface SendMessageOptions extends PayOptions, SellerOption {
  serviceParameters?: Record<string, string> | undefined
  [requestOption: string]: unknown
}

interface Internals {
  sendMessage(params: object, options: object): Promise<unknown>
  transport?: { endpoint?: string }
}

export async function sendMessage(
  service: PayerService,
  given: A2AClient,
  params: { message: object | undefined },
  options: SendMessageOptions = {},
): Promise<unknown> {
  if (typeof given?.sendMessage !== 'function') {
    throw badOption('client', 'must be an A2A client, with a `sendMessage` method')
  }
  const client = given as unknown as Internals
  const { idempotencyKey, onBeforePay, seller = client.transport?.endpoint, ...own } = options
  // The header has lost its prefix in A2A 1.0.
  const extensions = ['A2A-Extensions', 'X-A2A-Extensions'].map((name) => [
    name,
    [own.serviceParameters?.[name], ...EXTENSION_URIS].filter(Boolean).join(','),
  ])
  const serviceParameters = { ...own.serviceParameters, ...Object.fromEntries(extensions) }

  const send = (resend?: Resend) =>
    within(resend?.timeoutMs, own.signal, async (signal) => {
      const sent = { ...params, message: { ...params.message, ...resend?.attach } }
      const value = await client.sendMessage(sent, { ...own, serviceParameters, signal })
      // The artifacts can be large, and say nothing of the payment.
      const brief = { ...Object(value), artifacts: undefined, history: undefined }
      return { value, reply: { result: toText(brief) } }
    })
  const request = { a2a: { message: toJson(params.message) } }
  const call = { idempotencyKey, onBeforePay, seller, signal: own.signal }
  return (await sendAndPay(service, { request, send }, call)).value
}
