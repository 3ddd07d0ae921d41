// Runs the examples in docs/http.md, frameworks.md, a2a.md and discovery.md, with the rig's
// addresses added. Those for Next and Lambda are run in tests/packaging.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { wrapFetchWithPayment } from '@x402/fetch'
import { createPaymentGate } from 'farebox'
import { openDoc } from '../../rig/docs.mjs'
import {
  freePort,
  listen,
  officialClient,
  python,
  sign,
  startRig,
  startServer,
} from '../../rig/index.mjs'
import { message } from './buyer.mjs'

const { chain, facilitator, gateOptions, stop } = await startRig()
after(stop)
const buyer = await chain.newBuyer()
await chain.approvePermit2(buyer)
const pay = wrapFetchWithPayment(fetch, officialClient(buyer))
const options = gateOptions()
const [http, frameworks, a2a, discovery] = ['http', 'frameworks', 'a2a', 'discovery'].map((page) =>
  openDoc(`docs/${page}.md`),
)

const addresses = `"${options.payTo}", facilitator: "${facilitator.url}", rpcUrl: "${chain.rpcUrl}"`
const ON_RIG = {
  ts: [/payTo(?=,?\s+})/, `payTo: ${addresses}`],
  python: [
    'pay_to=pay_to',
    `pay_to=${addresses.replace('rpcUrl', 'rpc_url').replaceAll(': ', '=')}`,
  ],
}

function opening(doc, language) {
  const code = doc.example('', language).replace(...ON_RIG[language])
  assert.ok(code.includes(facilitator.url))
  return code
}

const load = (heading, name, gate = opening(http, 'ts')) =>
  import(http.save('ts', gate, http.example(heading, 'ts'), `export default ${name}`))

const payHandler = (handler) =>
  wrapFetchWithPayment(handler, officialClient(buyer))('http://127.0.0.1/forecast')

const SOLD = `Clear skies for ${buyer.address}.`

test('the TypeScript routes are paid', async (t) => {
  const server = await listen((await load('Express', 'app')).default)
  t.after(server.stop)
  assert.equal(await (await pay(`${server.url}/forecast`)).text(), SOLD)
  assert.equal(await (await payHandler((await load('Workers', 'handler')).default)).text(), SOLD)
})

test('the metered route is charged what it used', async () => {
  const gate = opening(http, 'ts').replace('payTo:', 'upto: true, payTo:')
  assert.equal((await payHandler((await load('Charging', 'handler', gate)).default)).status, 200)
  assert.equal((await chain.transfers({ from: buyer.address })).at(-1).value, 2000n)
})

const SERVE = {
  FastAPI: 'import uvicorn\nuvicorn.run(app, port=PORT)',
  Flask: 'app.run(port=PORT)',
}

for (const [heading, serve] of Object.entries(SERVE)) {
  test(`the ${heading} route is paid`, async (t) => {
    const parts = [http.example(heading, 'python'), serve.replace('PORT', await freePort())]
    const server = await startServer(python, [http.save('py', opening(http, 'python'), ...parts)])
    t.after(server.stop)
    assert.ok((await (await pay(`${server.url}/forecast`)).text()).includes(SOLD))
  })
}

test('the Fastify routes are paid, each at its price', async (t) => {
  const parts = [opening(http, 'ts'), frameworks.example('Fastify', 'ts')]
  const served = await import(http.save('ts', ...parts, 'await app.ready()', 'export { app }'))
  const { url, stop } = await listen(served.app.routing)
  t.after(stop)
  assert.equal(await (await pay(`${url}/forecast`)).text(), SOLD)
  assert.equal(await (await pay(`${url}/outlook`)).text(), 'Clear all week.')
  assert.equal((await chain.transfers({ from: buyer.address })).at(-1).value, 200_000n)
  assert.equal(await (await fetch(`${url}/health`)).text(), 'Up.')
})

test('the Django view is paid, and so is one behind the middleware', async (t) => {
  const examples = ['Django', 'Many views'].map((heading) => frameworks.example(heading, 'python'))
  const serve = `from django.conf import settings
from django.core.management import execute_from_command_line
urlpatterns.append(path("api/outlook", lambda _: HttpResponse("Clear all week.")))
settings.configure(DEBUG=True, ROOT_URLCONF=__name__, MIDDLEWARE=["__main__.charge"])
execute_from_command_line(["manage.py", "runserver", "--noreload", "${await freePort()}"])`
  const program = http.save('py', opening(http, 'python'), ...examples, serve)
  const server = await startServer(python, [program])
  t.after(server.stop)
  assert.equal(await (await pay(`${server.url}forecast`)).text(), SOLD)
  assert.equal((await fetch(`${server.url}api/outlook`)).status, 402)
  assert.equal(await (await pay(`${server.url}api/outlook`)).text(), 'Clear all week.')
})

const LANGUAGES = {
  ts: {
    extension: 'ts',
    constant: (name, value) => `const ${name} = ${JSON.stringify(value)}`,
    print: (names) => `console.log(JSON.stringify([${names}]))`,
  },
  python: {
    extension: 'py',
    constant: (name, value) => `${name} = ${JSON.stringify(value)}`,
    print: (names) => `import json\nprint(json.dumps([${names}]))`,
  },
}

for (const [language, { extension, constant, print }] of Object.entries(LANGUAGES)) {
  const printed = async (doc, constants, names) => {
    const start = Object.entries(constants).map((pair) => constant(...pair))
    const path = doc.save(extension, ...start, opening(doc, language), print(names))
    return JSON.parse(await doc.output(path))
  }

  test(`the ${language} agent is paid`, async () => {
    const payment = await sign(buyer, (await createPaymentGate(options).challenge()).challenge)
    const task = { id: 'task', history: [message('Oslo')] }
    const [answer] = await printed(a2a, { message: message('Paid.', payment), task }, 'answer')
    assert.equal(answer.artifacts[0].parts[0].text, 'Clear skies in Oslo.')
  })

  test(`the ${language} gate describes itself`, async () => {
    const [{ extensions }, html] = await printed(discovery, {}, 'description, html')
    assert.deepEqual(extensions.bazaar.info.input.queryParams, { city: 'Oslo' })
    assert.match(html, /<h2>0\.05 USDC<\/h2>/)
  })
}
