// The payer's operations. A tool or an agent answers from the replies `unpaid` and `paid`.

function paying(pay) {
  return async (payer, { idempotencyKey, ...input }, script) => {
    const options = { idempotencyKey, onBeforePay: (quote) => script.call('approve', quote) }
    try {
      return await pay(payer, input, options, script)
    } catch (error) {
      const { code, message, rule = null, remaining = null, payment = null } = error
      if (!code) throw error
      return { code, message, rule, remaining, payment }
    }
  }
}

/** A payer whose replies may have `headers`, and a body that `isCut`. */
async function browsingPayer(script) {
  const { createPayer } = await import(process.argv[2])
  async function fetch(url, { method, headers }) {
    const reply = script.http(method, url, [...headers], '')
    const broken = () => new ReadableStream({ pull: (stream) => stream.error(new Error('cut')) })
    return new Response(reply.isCut ? broken() : reply.body, reply)
  }
  const { scene, get, swap, random } = script
  const now = () => script.clock
  return createPayer({ ...scene.options, store: { get, swap }, now, random, fetch })
}

export const PAYER_OPERATIONS = {
  quote: (payer, { challenge }) => payer.quote(challenge),
  budget: (payer) => payer.budget(),
  history: (payer) => payer.history(),
  callTool: paying((payer, input, options, script) => {
    const callTool = ({ _meta = null }) => script.call(_meta ? 'paid' : 'unpaid', _meta)
    return payer.callTool(
      { callTool },
      { name: 'forecast', arguments: input.arguments },
      { ...options, seller: input.seller },
    )
  }),
  fetch: paying(async (payer, { url }, options) => (await payer.fetch(url, options)).text()),
  browse: paying(async (_, { url }, options, script) => {
    const response = await (await browsingPayer(script)).fetch(url, options)
    return `${response.status} ${await response.text().catch(() => 'cut short')}`
  }),
  sendMessage: paying((payer, input, options, script) => {
    const sendMessage = ({ message }) => script.call(message.metadata ? 'paid' : 'unpaid', message)
    const message = { parts: [{ data: input.arguments }] }
    return payer.sendMessage({ sendMessage }, { message }, { ...options, seller: input.url })
  }),
}
