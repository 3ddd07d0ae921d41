// Runs the examples in docs/mcp.md and docs/facilitators.md, with the rig's addresses added.

import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { after, describe, test } from 'node:test'
import { openDoc } from '../../rig/docs.mjs'
import { python, sign, startRig } from '../../rig/index.mjs'
import { challengeOf, connect, textOf } from './runtimes.mjs'

const { chain, facilitator, gateOptions, stop } = await startRig()
after(stop)
const buyer = await chain.newBuyer()
const { payTo, rpcUrl } = gateOptions()
const mcp = openDoc('docs/mcp.md')
const facilitators = openDoc('docs/facilitators.md')

const LANGUAGES = {
  ts: {
    extension: 'ts',
    command: process.execPath,
    constant: (name, value) => `const ${name} = ${JSON.stringify(value)}`,
    start: `const payTo = '${payTo}', url = '${facilitator.url}', tokenFor = (name) => name`,
    onRig: ['payTo }', `payTo, rpcUrl: '${rpcUrl}', facilitator }`],
    redirect: 'facilitator.url = url',
    serve: `import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
      await server.connect(new StdioServerTransport())`,
    print: 'console.log(JSON.stringify(result))',
  },
  python: {
    extension: 'py',
    command: python,
    constant: (name, value) => `${name} = ${JSON.stringify(value)}`,
    start: `import json, os\npay_to, url, token_for = "${payTo}", "${facilitator.url}", str`,
    onRig: ['pay_to=pay_to', `pay_to=pay_to, rpc_url="${rpcUrl}", facilitator=facilitator`],
    redirect: 'facilitator["url"] = url',
    serve: 'server.run()',
    print: 'print(json.dumps(result))',
  },
}

for (const [language, { extension, command, constant, ...code }] of Object.entries(LANGUAGES)) {
  const first = mcp.example('', language).replace(...code.onRig)
  assert.ok(first.includes(rpcUrl))
  const program = (choice, ...rest) => mcp.save(extension, code.start, choice, first, ...rest)
  const plain = constant('facilitator', facilitator.url)

  describe(language, () => {
    test('the tools sell at their prices', async (t) => {
      const args = [program(plain, mcp.example('Prices', language), code.serve)]
      const client = await connect({ command, args })
      t.after(() => client.close())
      const sales = [
        ['forecast', { city: 'Oslo' }, '50000', 'Clear skies in Oslo.'],
        ['outlook', { days: 5 }, '200000', `5 dry days for ${buyer.address}.`],
      ]
      for (const [name, args, amount, text] of sales) {
        const call = (_meta) => client.callTool({ name, arguments: args, _meta })
        const challenge = challengeOf(await call())
        assert.equal(challenge.accepts[0].amount, amount)
        assert.equal(textOf(await call({ 'x402/payment': await sign(buyer, challenge) })), text)
      }
    })

    test('a payment tool answers without `paid`', async () => {
      const request = ['params', 'headers'].map((name) => constant(name, {}))
      const path = program(plain, ...request, mcp.example('Without', language), code.print)
      assert.equal(challengeOf(JSON.parse(await mcp.output(path))).accepts[0].payTo, payTo)
    })

    const authorizations = { Coinbase: /^Bearer ey/, Headers: /^supported$/ }
    for (const [heading, authorization] of Object.entries(authorizations)) {
      test(`the facilitator under "${heading}" passes the self-test`, async () => {
        facilitator.reset()
        const choice = `${facilitators.example(heading, language)}${code.redirect}`
        const key = { CDP_API_KEY_ID: 'id', CDP_API_KEY_SECRET: randomBytes(64).toString('base64') }
        await mcp.output(program(choice, facilitators.example('Self-test', language)), key)
        assert.match(facilitator.requestsTo('supported')[0].headers.authorization, authorization)
      })
    }
  })
}
