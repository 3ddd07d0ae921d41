// Serves the tools on SQLite, and kills itself after a set number of steps. A step is anything
// that outlives the process: a write to the store, a call to the merchant, or a new credential.

import { text } from 'node:stream/consumers'
import { createCheckoutTools } from 'farebox/checkout'
import { sqliteStore } from 'farebox/sqlite'
import { listen, sendJson } from '../../rig/http.mjs'

let { steps, file, options, paysByToken } = JSON.parse(process.argv[2])

const counted =
  (act) =>
  async (...args) => {
    const outcome = await act(...args)
    if (--steps === 0) process.kill(process.pid, 'SIGKILL')
    return outcome
  }

const store = sqliteStore(file)
const createCredential = counted(() => ({ credential: { type: 'token', token: 'tok_good' } }))
const tools = createCheckoutTools({
  ...options,
  store: { get: store.get, swap: counted(store.swap) },
  fetch: counted(fetch),
  paymentHandlers: paysByToken ? [{ name: 'com.example.token', createCredential }] : [],
})

const { url } = await listen(async (request, response) => {
  const { method, headers } = request
  const body = (await text(request)) || null
  if (request.url === '/call') {
    return sendJson(response, 200, await tools.handleToolCall(...JSON.parse(body)))
  }
  const page = await tools.handlePage(new Request(url + request.url, { method, headers, body }))
  response.writeHead(page.status, Object.fromEntries(page.headers)).end(await page.text())
})
console.log(url)
