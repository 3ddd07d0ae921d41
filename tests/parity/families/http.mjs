import { outcomesAfter } from '../altered.mjs'
import { ends, makes } from '../expect.mjs'
import { json, mutation, text } from '../random.mjs'
import { base64, noWallet, sale } from '../sale.mjs'

export const count = 60

const BROWSER = { accept: 'text/html,*/*' }

/** Text, or bytes that are not UTF-8. */
const bytes = (random) =>
  random.oneIn(3) ? Buffer.from(random.hex(9).slice(2), 'hex') : Buffer.from(text(random))

function response(random, status) {
  const body = bytes(random)
  // In the order in which JavaScript lists them, since a stored response keeps its handler's.
  const headers = [
    ['access-control-expose-headers', 'X-Own'],
    ['cache-control', random.pick(['public, max-age=60', 'no-transform'])],
    ['content-length', `${body.length}`],
    ['set-cookie', 'a=1'],
    ['set-cookie', 'b=2'],
  ]
  return { value: { status, headers, body: body.toString('base64') } }
}

/** The buyer sees the status of a run that failed. */
const failed = (failure) => `"status":${{ throw: 500, moved: 30 }[failure] ?? failure}`

export async function generate(random) {
  const { scene, payment, settled } = await sale(random)
  const { amount, chain } = scene.options
  const failure = random.pick([undefined, undefined, 500, 404, 429, 'throw', 'moved'])
  scene.replies.price = [{ value: amount }]
  scene.replies.run = [response(random, random.pick([200, 201, 302]))]

  const method = random.pick(['GET', 'POST', 'PUT'])
  const request = {
    method,
    url: `https://shop.example/forecast${random.pick(['', '/a,b', '?city=Z%C3%BCrich&x'])}`,
    body: method === 'GET' ? undefined : bytes(random).toString('base64'),
    options: {
      price: random.pick([undefined, amount, { $call: 'price' }]),
      origin: random.pick([undefined, ' https://public.example/ ']),
      discovery: random.pick([undefined, true, { output: { example: [json(random)] } }]),
    },
  }
  const twin = request.url.replace(/\?|$/, '/$&')
  const FAILURES = {
    throw: { throws: true },
    moved: { value: { status: 301, headers: [['location', twin]], body: '' } },
  }
  if (failure) scene.replies.run.unshift(FAILURES[failure] ?? response(random, failure))
  const step = (headers, expect, changes) => ({
    operation: 'http',
    input: { ...request, headers, ...changes },
    expect,
  })
  const v1 = { x402Version: 1, scheme: 'exact', network: chain, payload: payment.payload }
  const paid = random.oneIn(4)
    ? { 'X-PAYMENT': base64(v1) }
    : { 'Payment-Signature': base64(payment) }
  const { transaction, network, payer } = settled
  const receipt = base64({ success: true, transaction, network, payer })
  // A v1 payment has no ticket, so it collects once.
  const collects = paid['X-PAYMENT'] ? ends('tx_already_used') : receipt
  const change = mutation(random, payment)
  const steps = [
    step(
      ...random.pick([
        [{}, '"status":402'],
        [BROWSER, 'text/html'],
      ]),
    ),
    step(paid, failure ? failed(failure) : receipt),
    step(paid, failure ? receipt : collects, failure === 'moved' ? { url: twin } : {}),
    step(
      { ...paid, range: `bytes=${random.pick(['0-0', '1-', '-2', '900-', '1-2,4-5'])}` },
      collects,
    ),
    step(paid, '"status":402', { method: 'HEAD', body: undefined }),
    step(paid, '"status":402', { url: 'https://shop.example/other' }),
    step(
      { 'payment-signature': base64(change.value) },
      ends(outcomesAfter(change, ['served', 'tx_already_used'])),
    ),
    step(paid, '"status":413', { method: 'POST', body: 'AAAA', options: { maxBodyBytes: 2 } }),
  ]
  Object.assign(scene.replies, noWallet())
  return { ...scene, steps, check: makes(1, failure ? 2 : 1) }
}
