// A seller, a payer and a checkout, on the store and the clock that each request names. The release
// ran this to write the layouts, and today's code runs it to finish what they hold.

const FIFTY_YEARS_MS = 50 * 365 * 24 * 3_600_000

export function partyOf(farebox, checkout, openStore) {
  const stores = new Map()

  /** Expiry is put off, so that the stores can be committed just as they were written. */
  function storeAt(place) {
    const name = JSON.stringify(place)
    if (!stores.has(name)) stores.set(name, openStore(place))
    const store = stores.get(name)
    if (place.hasBooks) return store
    return {
      get: (key) => store.get(key),
      swap: (key, version, value, end) =>
        store.swap(key, version, value, end && end + FIFTY_YEARS_MS),
    }
  }

  return ({ action, input, options, place, peerUrl, clockOffsetMs }) => {
    const store = storeAt(place)
    const all = { ...options, store, now: () => Date.now() + clockOffsetMs, onError() {} }

    async function ask(path, body) {
      const response = await fetch(peerUrl + path, { method: 'POST', body: JSON.stringify(body) })
      return response.ok ? response.json() : Promise.reject(new Error(await response.text()))
    }
    const work = () => ask('/work', input.arguments)
    const content = async () => ({ content: [{ type: 'text', text: await work() }] })
    const gate = () => farebox.createPaymentGate(all)
    const _meta = { 'x402/payment': input?.payment }

    return {
      get: () => store.get(...input),
      swap: () => store.swap(...input),
      tool: () =>
        farebox
          .createMcpPaymentTool({ gate: gate(), fulfill: content })
          .handleToolCall({ name: 'forecast', arguments: input.arguments, _meta }),
      // The release knows an unnamed tool by its handler's text, so that must stay as it is.
      unnamed: () => farebox.paid(gate(), () => content())(input.arguments, { _meta }),
      async route() {
        const headers = { 'content-type': 'application/json' }
        if (input.payment) headers['payment-signature'] = btoa(JSON.stringify(input.payment))
        const init = { method: 'POST', headers, body: JSON.stringify(input.arguments) }
        const serve = farebox.withPayment(gate(), async () => new Response(await work()))
        const response = await serve(new Request('https://shop.example/report?day=1', init))
        return { headers: Object.fromEntries(response.headers), body: await response.text() }
      },
      buy: () =>
        farebox
          .createPayer(all)
          .callTool({ callTool: (call) => ask('/shop', call) }, input, {
            seller: 'https://shop.example',
          })
          .then(
            ({ content }) => content[0].text,
            (error) => error.rule ?? error.code,
          ),
      reconcile: () => gate().reconcile(),
      sales: () => gate().sales(),
      budget: () => farebox.createPayer(all).budget(),
      checkout: () => checkout.createCheckoutTools(all).handleToolCall(input.call, input.caller),
    }[action]()
  }
}
