import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openDoc } from '../../rig/docs.mjs'

const { example, save, output } = openDoc('docs/pricing.md')
const testing = openDoc('docs/testing.md')

const TS = `import { createTestBuyer, createTestGate } from 'farebox/testing'
const gate = createTestGate()`
const PYTHON = `from farebox.testing import create_test_buyer, create_test_client, create_test_gate
gate = create_test_gate()`

test('a customer is served free', async () => {
  const use = `const get = (headers) => forecast(new Request('http://shop.test', { headers }))
    console.log((await get({})).status, await (await get({ 'X-Api-Key': 'key-1' })).text())`
  assert.equal(await output(save('ts', TS, example('Customers', 'ts'), use)), '402 On the house.')
})

test('the free tier ends after three calls', async () => {
  const use = `results = [tool.handle_tool_call_sync({}, {"X-Api-Key": "key-1"}) for _ in range(4)]
print(results[2]["content"][0]["text"], results[3]["structuredContent"]["accepts"][0]["amount"])`
  assert.equal(
    await output(save('py', PYTHON, example('Customers', 'python'), use)),
    'Free: True 20000',
  )
})

test('one payment buys a day of calls', async () => {
  const ts = `const buyer = createTestBuyer({ app: archive })
    await buyer.fetch('http://shop.test')
    console.log(JSON.parse((await buyer.fetch('http://shop.test')).headers.get('farebox-pass')).callsLeft + '')`
  const python = `buyer, client = create_test_buyer(), create_test_client(archive)
buyer.call_tool_sync(client, "archive")
print(buyer.call_tool_sync(client, "archive")["_meta"]["farebox/pass"]["callsLeft"])`
  assert.equal(await output(save('ts', TS, example('Passes', 'ts'), ts)), '98')
  assert.equal(await output(save('py', PYTHON, example('Passes', 'python'), python)), '98')
})

test("the testing page's own assertions hold", async () => {
  assert.equal(await output(save('ts', testing.example('', 'ts'), "console.log('done')")), 'done')
  assert.equal(await output(save('py', testing.example('', 'python'))), 'PAYMENT_REJECTED')
})
