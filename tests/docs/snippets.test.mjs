// Runs the examples of the README and the guides against one sandbox, whose ports they are given.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { createPayer, receiptOf } from 'farebox'
import { openDoc } from '../rig/docs.mjs'
import {
  cli,
  newAddress,
  python,
  root,
  startChild,
  startServer,
  startWorker,
} from '../rig/index.mjs'
import { connect, textOf } from '../seller/mcp/runtimes.mjs'

const args = [cli, 'sandbox', '--json', '--port', '0', '--rpc-port', '0']
const sandbox = await startChild(process.execPath, args, { ready: /^{.*}\n/m })
after(sandbox.stop)
const { payTo, facilitator, rpcUrl, buyer } = JSON.parse(sandbox.match[0])
const key = buyer.privateKey
const constants = (values) => `const { ${Object.keys(values)} } = ${JSON.stringify(values)}`

/** An edit that missed would leave an example reaching for a public service. */
function edited(source, ...edits) {
  return edits.reduce((text, [from, to]) => {
    assert.ok(text.includes(from), `The example has no ${from}`)
    return text.replace(from, to)
  }, source)
}

describe('README.md', () => {
  const { example, save } = openDoc('README.md')
  const programs = {
    ts: () => ({
      command: process.execPath,
      path: save(
        'ts',
        `import { McpServer } from '@modelcontextprotocol/server'
        import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
        import { z } from 'zod'
        const server = new McpServer({ name: 'weather', version: '1' })`,
        constants({ payTo, facilitator, rpcUrl }),
        edited(example('', 'ts'), ['payTo }', 'payTo, facilitator, rpcUrl }']),
        'await server.connect(new StdioServerTransport())',
      ),
    }),
    python: () => ({
      command: python,
      path: save(
        'py',
        'from mcp.server.mcpserver import MCPServer\nserver = MCPServer("weather")',
        edited(example('', 'python'), [
          '=pay_to',
          `="${payTo}", facilitator="${facilitator}", rpc_url="${rpcUrl}"`,
        ]),
        'server.run()',
      ),
    }),
  }

  for (const [language, program] of Object.entries(programs)) {
    test(`the ${language} tool is paid`, async (t) => {
      const { command, path } = program()
      const client = await connect({ command, args: [path] })
      t.after(() => client.close())
      const payer = createPayer({ key, rpcUrl, policy: { chains: ['base-sepolia'] } })
      const result = await payer.callTool(client, { name: 'forecast', arguments: { city: 'Oslo' } })
      assert.equal(textOf(result), 'Clear skies in Oslo.')
      assert.equal(receiptOf(result).payer, buyer.address)
    })
  }
})

describe('docs/getting-started.md', () => {
  const { example, save, output } = openDoc('docs/getting-started.md')
  const chain = ['http://127.0.0.1:8545', rpcUrl]
  const seller = (heading, language, ...edits) =>
    edited(example(heading, language), chain, ['http://127.0.0.1:4020', facilitator], ...edits)

  async function buy(t, server, heading, language, extension) {
    t.after(server.stop)
    const address = ['http://127.0.0.1:8000', new URL(server.url).origin]
    const program = edited(example(heading, language), chain, address)
    const printed = await output(save(extension, program))
    assert.equal(printed.replace(/0x[0-9a-f]{64}/, '0x…'), example('3.', 'text').trim())
  }

  test('Python pays Node', async (t) => {
    const path = save('mjs', seller('Node', 'js', ['8000', '0']))
    await buy(t, await startServer(process.execPath, [path]), 'From Python', 'python', 'py')
  })

  test('Node pays Python', async (t) => {
    const path = save('py', seller('Python', 'python', ['8000', '0']))
    await buy(t, await startServer(python, [path]), 'From Node', 'js', 'mjs')
  })

  test('Node pays the Worker', async (t) => {
    const wrangler = JSON.parse(example('Cloudflare', 'json'))
    const [{ name, class_name }] = wrangler.durable_objects.bindings
    const worker = await startWorker(save('mjs', seller('Cloudflare', 'js')), {
      compatibilityDate: wrangler.compatibility_date,
      durableObjects: { [name]: class_name },
    })
    await buy(t, worker, 'From Node', 'js', 'mjs')
  })
})

describe('docs/mainnet.md', () => {
  const { example, save, output } = openDoc('docs/mainnet.md')
  const env = { PAY_TO: newAddress(), FACILITATOR_URL: facilitator, RPC_URL: rpcUrl }

  for (const [language, extension] of Object.entries({ ts: 'ts', python: 'py' })) {
    test(`the ${language} seller starts only on the chain that it names`, async () => {
      const source = example('A seller', language)
      await assert.rejects(output(save(extension, source), env), { stderr: /serves another chain/ })
      await output(save(extension, source.replace(/\bbase\b/, 'base-sepolia')), env)
    })
  }
})

test('docs/from-x402.md: the buyer gets the same from the seller before and after', async () => {
  const { example, save, output } = openDoc('docs/from-x402.md')
  const withRouter = (name, source) => `${source.match(/^import .*\n/gm).join('')}
    const ${name} = express()
    { const app = ${name}\n${source.replace(/^import .*\n/gm, '')} }`
  const [imports, ...buying] = edited(example('A buyer', 'ts'), ['key,', 'key, rpcUrl,']).split(
    '\n',
  )
  const program = save(
    'ts',
    `import { once } from 'node:events'
    import express from 'express'
    const forecast = (_request, response) => response.send('Clear skies.')`,
    constants({ payTo, facilitator, rpcUrl, key }),
    withRouter('before', example('A seller', 'ts')),
    withRouter('after', edited(example('With', 'ts'), ['facilitator,', 'facilitator, rpcUrl,'])),
    imports,
    `for (const app of [before, after]) {
      const server = app.listen(0, '127.0.0.1')
      await once(server, 'listening')
      const url = 'http://127.0.0.1:' + server.address().port + '/forecast'
      ${buying.join('\n')}
      console.log(await response.text(), (await payer.budget()).spent)
      server.close()
    }`,
  )
  assert.equal(await output(program), 'Clear skies. 0.05\nClear skies. 0.1')
})

test("docs/codec.md: the codec's buyer pays the seller of docs/from-piprail.md", async () => {
  const { example, save, output } = openDoc('docs/codec.md')
  const seller = openDoc('docs/from-piprail.md').example('A seller', 'ts')
  const program = save(
    'ts',
    `import { privateKeyToAccount } from 'viem/accounts'
    import { sign as signAs } from '${root}tests/rig/sign.mjs'
    const sign = (challenge) => signAs({ account: privateKeyToAccount(key) }, challenge)`,
    constants({ payTo, facilitator, rpcUrl, key }),
    edited(seller, ["'base',", "'base-sepolia', rpcUrl,"]),
    example('', 'ts'),
    'console.log(settlement.payer, ...challenge.accepts.map(({ scheme }) => scheme))',
  )
  assert.equal(await output(program), `${buyer.address} exact onchain-proof-signed onchain-proof`)
})
