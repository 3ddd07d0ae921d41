// A paid route whose buyer says how its run ends. It serves Node and workerd.

import { createPaymentGate, withPayment } from 'farebox'

export function openSeller(options, store) {
  const gate = createPaymentGate({ ...options, store, onError() {} })
  const work = withPayment(gate, async (request) => {
    const ending = new URL(request.url).searchParams.get('ending')
    await new Promise((resolve) => setTimeout(resolve, 30))
    if (ending === 'throw') throw new Error('The tool failed.')
    return new Response('Clear skies.', { status: ending === 'error' ? 500 : 200 })
  })
  async function fetch(request, ...rest) {
    const [, method] = new URL(request.url).pathname.split('/')
    if (method === 'work') return work(request, ...rest)
    return Response.json(await gate[method](await request.json()))
  }
  return { gate, fetch }
}
