// The packed tarball in a Next app that sells on a mainnet's chain id, with the default store.

import assert from 'node:assert/strict'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { wrapFetchWithPayment } from '@x402/fetch'
import { openDoc } from '../rig/docs.mjs'
import * as rig from '../rig/index.mjs'
import { challengeOf, paying, receiptOf, refusalOf, troubleOf } from '../seller/http/buyer.mjs'
import { newProject, packed } from './project.mjs'

const { chain, gateOptions, stop } = await rig.startRig({ chainId: 8453 })
after(stop)
const buyer = await chain.newBuyer()
const pay = wrapFetchWithPayment(fetch, rig.officialClient(buyer))
const options = gateOptions()
const env = {
  GATE: JSON.stringify(options),
  FAREBOX_DATA_DIR: rig.newDataFolder(),
  NEXT_TELEMETRY_DISABLED: '1',
  // Next would mend the lock file from a registry, since it does not list Next.
  NEXT_IGNORE_INCORRECT_LOCKFILE: '1',
}

const project = newProject(env, 'next-app')
await project.npmInstall(packed('farebox-*.tgz'))
await project.borrowTools()
const example = join(project.folder, 'app/forecast/[city]')
mkdirSync(example, { recursive: true })
const source = openDoc('docs/frameworks.md').example('Next', 'ts')
writeFileSync(join(example, 'route.ts'), `import { gate } from '../../../gate'\n${source}`)

const NEXT = 'node_modules/next/dist/bin/next'
const report = await project.run(process.execPath, NEXT, 'build')

const port = await rig.freePort()

function start() {
  const args = [NEXT, 'start', '--hostname', '127.0.0.1', '--port', `${port}`]
  const ready = /(http:\/\/127\.0\.0\.1:\d+).*Ready/s
  return rig.startServer(process.execPath, args, { cwd: project.folder, env, ready })
}

let server = await start()
after(() => server.stop())

async function paymentFor(path, init) {
  const challenge = challengeOf(await fetch(server.url + path, init))
  return paying(await rig.sign(buyer, challenge))
}

async function latestSale() {
  const listed = await project.run('node_modules/.bin/farebox', 'sales', '--json')
  return JSON.parse(listed).sales[0]
}

test('the build checks the types, and prerenders no paid route', async () => {
  assert.match(report, /TypeScript/)
  const manifest = readFileSync(join(project.folder, '.next/prerender-manifest.json'), 'utf8')
  assert.equal(JSON.parse(manifest).routes['/cached'], undefined)
  const bought = [await pay(`${server.url}/cached`), await pay(`${server.url}/cached`)]
  assert.notEqual(await bought[0].text(), await bought[1].text())
  assert.equal((await fetch(`${server.url}/cached`)).status, 402)
})

test("the manual's route is paid, and named by its pattern", async () => {
  const url = `${server.url}/forecast/Z%C3%BCrich`
  assert.equal(challengeOf(await fetch(url)).resource.url, url)
  assert.equal((await fetch(url, { method: 'HEAD' })).status, 402)
  const response = await pay(url)
  assert.equal(await response.text(), `Clear skies in Zürich for ${buyer.address}.`)
  const { transaction } = (await chain.transfers({ to: options.payTo })).at(-1)
  assert.equal(receiptOf(response).transaction, transaction)
  assert.equal((await latestSale()).tool, 'GET /forecast/[city]')
})

test('`notFound` is a failed run, and `redirect` a result', async () => {
  const init = { headers: await paymentFor('/moved'), redirect: 'manual' }
  const failed = await fetch(`${server.url}/moved`, init)
  assert.deepEqual([failed.status, troubleOf(failed)], [404, 'fulfill_failed'])
  const { status, headers } = await fetch(`${server.url}/moved`, init)
  assert.deepEqual([status, headers.get('location')], [307, '/goods;signed'])
})

test('a route that is forced to be static fails, and says why', async () => {
  assert.equal((await fetch(`${server.url}/static/monday`)).status, 500)
  await rig.until(() => /force-static.*Remove it/.test(server.output()))
})

test("a handler has Next's request, and its result outlasts the server", async () => {
  const [path, post] = ['/files/a/b?day=1', { method: 'POST', body: 'Oslo' }]
  const headers = { ...(await paymentFor(path, post)), 'content-type': 'text/csv' }
  const sold = { backend: 'wasm', path: ['a', 'b'], day: '1', body: 'Oslo', type: 'text/csv' }
  const send = () => fetch(server.url + path, { ...post, headers })
  assert.deepEqual(await (await send()).json(), { ...sold, attempt: 1 })
  assert.equal((await latestSale()).tool, 'POST /files/[...path]')
  assert.equal(refusalOf(await fetch(`${server.url}/cached`, { headers })), 'tx_already_used')

  await server.stop()
  server = await start()
  assert.deepEqual(await (await send()).json(), { ...sold, attempt: 1 })
})
