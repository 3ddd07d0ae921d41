// Runs the examples in docs/ucp.md and the example merchant's README.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { memoryStore } from 'farebox'
import { createCheckoutTools } from 'farebox/checkout'
import { startServer } from '../../rig/child.mjs'
import { openDoc } from '../../rig/docs.mjs'
import { keep, startPlatform, visit } from './support.mjs'

const { example, save } = openDoc('docs/ucp.md')

async function optionsOf(code, before = '') {
  return (await import(pathToFileURL(save('mjs', before, code, 'export default options')))).default
}

test('the key that openssl makes signs requests', async () => {
  const [command, ...args] = example('Signatures', 'sh').trim().split(' ')
  const { ucp } = await visit({}, { signingKey: execFileSync(command, args, { encoding: 'utf8' }) })
  assert.equal((await ucp.create()).status, 'ready_for_complete')
})

test('each merchant gets its credentials, once its origin is allowed', async () => {
  const parties = [
    await visit({ verifySignatures: false }),
    await visit({ verifySignatures: false }),
  ]
  const [first, second] = parties.map(({ merchant }) => merchant.url)
  process.env.SHOP_KEY = 'key'
  const credentials = example('Credentials', 'ts')
    .replace('shop.example', first)
    .replace('other.example', second)
  const allowing = example('Private', 'ts').replace(
    'http://127.0.0.1:8100',
    `${first}', '${second}`,
  )
  const platform = await startPlatform({
    ...(await optionsOf(credentials, 'const tokenFor = (merchant) => merchant')),
    ...(await optionsOf(allowing)),
  })
  for (const url of [first, second]) await platform.at(url).create()
  const [one, other] = parties.map(({ requests }) => requests('create')[0].headers)
  assert.deepEqual([one['x-api-key'], other.authorization], ['key', `Bearer ${second}`])
})

test('the Stripe example turns the handler on', async (t) => {
  const warn = t.mock.method(console, 'warn', () => {})
  const keys = `const secretKey = 'sk_test_1', publishableKey = 'pk_test_1'`
  const options = await optionsOf(example('Stripe', 'ts'), keys)
  createCheckoutTools({ publicUrl: 'https://pay.example', store: memoryStore(), ...options })
  assert.match(warn.mock.calls[0].arguments[0], /experimental/)
})

test("the example merchant's commands start what they describe", async () => {
  const commands = openDoc('examples/merchant/README.md').example('', 'sh').trim().split('\n')
  const platform = await startPlatform()
  const spoken = commands.map(async (command) => {
    const [, ...args] = command.replace('8100', '0').split(' ')
    const { url } = await keep(startServer(process.execPath, args))
    const { version, transport } = (await platform.at(url).check()).protocol
    return `${version} ${transport}`
  })
  const expected = ['2026-08-25 rest', '2026-08-25 mcp', '2026-01-23 rest']
  assert.deepEqual(await Promise.all(spoken), expected)
})
