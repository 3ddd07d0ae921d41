import assert from 'node:assert/strict'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { createCheckoutAccess, createCheckoutTools } from 'farebox/checkout'
import { sqliteStore } from 'farebox/sqlite'
import { startMerchant } from '../../../examples/merchant/merchant.mjs'
import { startChild } from '../../rig/child.mjs'
import { openDoc } from '../../rig/docs.mjs'
import { openForm } from '../../rig/form.mjs'
import { freePort } from '../../rig/http.mjs'
import { python } from '../../rig/paths.mjs'
import { until } from '../../rig/wait.mjs'
import { callerOf, newBuyer, PASSWORD, purchase } from './support.mjs'

const { example, save, output } = openDoc('docs/checkout-server.md')

test('the TypeScript and Python servers give the same pages, and take each other’s forms', async (t) => {
  const site = 'https://app.example'
  const files = [
    save('mjs', example('In your own', 'ts')),
    save('py', example('In your own', 'python')),
  ]
  const cwd = dirname(files[0])
  const store = sqliteStore(join(cwd, 'checkout.db'))
  async function start(command, file) {
    const PORT = await freePort()
    t.after((await startChild(command, [file], { ready: /^/, env: { PORT }, cwd })).stop)
    const origin = `http://127.0.0.1:${PORT}`
    await until(() => fetch(origin).catch(() => false), { timeoutMs: 120_000, everyMs: 200 })
    return (request) => fetch(new Request(request.url.replace(site, origin), request))
  }
  const [node, py] = await Promise.all([start(process.execPath, files[0]), start(python, files[1])])
  const merchant = await startMerchant()
  t.after(merchant.stop)
  const allowPrivateAddresses = [merchant.url]
  const checkout = createCheckoutTools({ publicUrl: `${site}/pay`, store, allowPrivateAddresses })
  const call = callerOf(checkout, (await newBuyer(createCheckoutAccess({ store }))).key)

  async function assertSame(url, cookie) {
    const read = async (send) => {
      const response = await send(new Request(url, { headers: { cookie } }))
      const header = (name) => response.headers.get(name)
      const headers = ['content-type', 'content-security-policy', 'set-cookie'].map(header)
      return [response.status, headers, await response.text()]
    }
    const page = await read(node)
    assert.equal(page[0], 200)
    assert.deepEqual(await read(py), page)
  }
  const readHereSendThere = (request) => (request.method === 'GET' ? node : py)(request)

  const { url } = await call('add_payment_method')
  const setup = await openForm(url, readHereSendThere)
  await assertSame(url, setup.cookie)
  assert.equal((await setup.submit({ password: PASSWORD })).headers.get('location'), url)
  await assertSame(url, setup.cookie)

  const [card] = (await call('list_payment_methods')).data
  const { nextAction } = await call('request_transaction', purchase(merchant, card.id))
  await assertSame(nextAction.approvalUrl, setup.cookie)
  await assertSame(`${site}/pay/ucp/2026-04-08.json`, '')
})

test('keys and passwords are managed from code', async () => {
  const before = `import { sqliteStore } from 'farebox/sqlite'
    const [store, password] = [sqliteStore(':memory:'), '${PASSWORD}']`
  const after = 'console.log(JSON.stringify(await access.listKeys()))'
  const [key] = JSON.parse(
    await output(save('mjs', before, example('Keys and passwords from', 'ts'), after)),
  )
  assert.deepEqual([key.buyer, key.enrolled, typeof key.revokedAt], ['ada', true, 'string'])
})
