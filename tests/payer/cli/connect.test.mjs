import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { before, describe, test } from 'node:test'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { createPaymentGate, paid } from 'farebox'
import { freePort, listen, until } from '../../rig/index.mjs'
import { sellerHandler } from './mcp-seller.mjs'
import { APPROVE, atEnd, gateOptions, newUser, textOf } from './support.mjs'

const SELLER = ['--', process.execPath, join(import.meta.dirname, 'mcp-seller.mjs')]
const OSLO = { city: 'Oslo' }

async function serve(handler) {
  const { url, stop } = await listen(handler)
  atEnd(stop)
  return `${url}/mcp`
}

for (const [name, modern, overHttp] of [
  ['the 1.x client, to a command', false, false],
  ['the 2.x client, to a URL', true, true],
]) {
  describe(`connect: ${name}`, () => {
    const person = { answer: () => assert.fail('Nothing was to be asked.') }
    let user, client, call

    before(async () => {
      const server = overHttp ? [await serve(sellerHandler(gateOptions()))] : SELLER
      const variables = { GATE: JSON.stringify(gateOptions()) }
      user = await newUser()
      const args = ['connect', '--ask-above', '$0.05', ...server]
      ;({ client, call } = await user.host(args, { modern, person, variables }))
    })

    test('a client with no x402 code gets a paid result, and its receipt', async () => {
      const spent = await user.spending(async () => {
        const result = await call('forecast', { city: 'Tromsø' })
        assert.equal(textOf(result), 'Clear in Tromsø.')
        assert.deepEqual(result.structuredContent, { sky: 'clear' })
        assert.equal(result._meta['x402/payment-response'].payer, user.address)
      })
      assert.deepEqual(spent, [50_000n])
    })

    test("resources, prompts, errors and the server's own name pass through", async () => {
      assert.equal(client.getServerVersion().name, 'weather')
      assert.equal(client.getInstructions(), 'Ask nicely.')
      const [{ uri }] = (await client.listResources()).resources
      assert.equal((await client.readResource({ uri })).contents[0].text, 'Isobars.')
      const { messages } = await client.getPrompt({ name: 'brief', arguments: OSLO })
      assert.equal(messages[0].content.text, 'Brief me on Oslo.')
      await assert.rejects(client.getPrompt({ name: 'absent' }), { code: -32602 })
      await assert.rejects(call('absent'), { code: -32602 })
    })

    test('progress and cancellation pass through, and the repeated call costs nothing', async () => {
      const spent = await user.spending(async () => {
        const abort = new AbortController()
        const onprogress = (progress) => abort.abort(progress)
        await assert.rejects(call('slow', {}, { onprogress, signal: abort.signal }))
        assert.deepEqual(abort.signal.reason, { progress: 1, total: 2 })
        await until(async () => textOf(await call('cancellations')) === '1')
        assert.equal(textOf(await call('slow')), 'finished')
      })
      assert.deepEqual(spent, [50_000n])
    })

    test('above the threshold the person is asked, and only a yes pays', async () => {
      const noes = [{ action: 'decline' }, { action: 'accept', content: { approve: false } }]
      for (const answer of [...noes, APPROVE, { action: 'cancel' }]) {
        const asked = []
        person.answer = ({ message }) => asked.push(message) && answer
        const isYes = answer === APPROVE
        const spent = await user.spending(async () => {
          assert.match(textOf(await call('almanac')), isYes ? /wet year/ : /did not approve 0.08/)
        })
        assert.deepEqual(spent, isYes ? [80_000n] : [])
        assert.match(asked.join('|'), /^Pay 0.08 USDC on base-sepolia .* for "almanac" at [^|]+$/)
      }
    })

    test("the server's own question reaches the person, and the call is paid once", async () => {
      person.answer = ({ message }) => message === 'Sure?' && { action: 'accept', content: {} }
      const confirm = async () => assert.equal(textOf(await call('confirm')), 'confirmed')
      assert.deepEqual(await user.spending(confirm), [50_000n])
    })

    test('no approval passes a limit', async () => {
      person.answer = () => APPROVE
      const result = await call('satellite')
      assert.match(textOf(result), /5 USDC is more than --max-amount, which is 0.1 USD/)
      assert.deepEqual([result.isError, result._meta['farebox/error'].rule], [true, 'MAX_AMOUNT'])
    })

    if (overHttp) return

    test('the command gets its own variables, and not the key', async () => {
      const variables = textOf(await call('variables'))
      assert.match(variables, /GATE/)
      assert.doesNotMatch(variables, /FAREBOX/)
    })

    test('when the command exits, so does the proxy', () => assert.rejects(call('exit'), /closed/))
  })
}

describe('connect: a 1.x server with sessions', () => {
  const sessions = new Map()
  const tokens = new Set()
  let [runs, losesReply] = [0, false]
  let user, url, call

  before(async () => {
    const gate = createPaymentGate(gateOptions())
    const run = () => ({ content: [{ type: 'text', text: `run ${++runs}` }] })
    url = await serve(async (request, response) => {
      tokens.add(request.headers.authorization)
      const id = request.headers['mcp-session-id']
      if (id && !sessions.has(id)) return response.writeHead(404).end()
      if (id) return sessions.get(id).handleRequest(request, response)
      const transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
      })
      const send = transport.send.bind(transport)
      transport.send = async (message, options) => {
        if (!losesReply || !message.result?._meta?.['x402/payment-response']) {
          return send(message, options)
        }
        losesReply = false
        transport.closeSSEStream(message.id)
      }
      const server = new McpServer({ name: 'seller', version: '1' })
      server.registerTool('count', {}, paid(gate, run, { name: 'count' }))
      server.registerTool('dear', {}, paid(gate, run, { name: 'dear', price: '0.06' }))
      await server.connect(transport)
      await transport.handleRequest(request, response)
    })
    user = await newUser()
    const args = ['connect', url, '--header', 'Authorization: Bearer a:b', '--ask-above', '0.05']
    ;({ call } = await user.host(args, { variables: { FAREBOX_MAX_TOTAL: ' 0.12 USDC\r\n' } }))
  })

  test('a host that cannot ask pays nothing above the threshold', async () => {
    const refused = async () => assert.match(textOf(await call('dear')), /--ask-above.*cannot ask/)
    assert.deepEqual(await user.spending(refused), [])
  })

  test('a lost reply ends with one transfer and the result', async () => {
    losesReply = true
    const collect = async () => assert.equal(textOf(await call('count')), 'run 1')
    assert.deepEqual([await user.spending(collect), losesReply], [[50_000n], false])
  })

  test('a session that the server has forgotten is renewed', async () => {
    sessions.clear()
    assert.equal(textOf(await call('count')), 'run 2')
    assert.deepEqual([...tokens], ['Bearer a:b'])
  })

  test('the budget outlasts the process, and `history` needs no key to show it', async () => {
    const again = await user.host(['connect', '--max-total', '0.12', url])
    assert.match(textOf(await again.call('count')), /--max-total: 0.02 of 0.12 USD left/)
    const variables = { FAREBOX_KEY: '' }
    const [heading, ...rows] = (await user.run(['history'], { variables })).stdout
      .trim()
      .split('\n')
    assert.match(heading, /^# +Time \(UTC\) +Amount +Status +For +Seller +Network +Transaction$/)
    assert.equal(rows.length, 2)
    assert.match(rows[0], /^2 .* 0.05 USDC +paid +count +http:\S+\/mcp +base-sepolia.* 0x\w{64}$/)
    const onWasm = { variables: { NODE_OPTIONS: '--no-addons' } }
    const page = await user.run(['history', '--json', '--limit', '1', '--before', '2'], onWasm)
    const entries = JSON.parse(page.stdout).map(({ number, amount }) => [number, amount])
    assert.deepEqual(entries, [[1, '50000']])
    const withTokens = await user.run(['history', '--json', '--tokens', 'usdc'])
    assert.equal(JSON.parse(withTokens.stdout).length, 2)
    const unknown = await user.run(['history', '--tokens', 'usdc, NOPE'])
    assert.match(unknown.stderr, /--tokens is not a known token/)
  })
})

test('connect: a server that is down is named as the cause', async () => {
  const user = await newUser()
  const connecting = user.host(['connect', `http://127.0.0.1:${await freePort()}/mcp`])
  await assert.rejects(connecting, /The server failed: .*ECONNREFUSED/)
})
