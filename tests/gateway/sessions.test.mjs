// A command that has sessions: who shares a process, and how many there can be.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { createPayer } from 'farebox'
import { startRig, until } from '../rig/index.mjs'
import { connect, EVERYTHING, receiptOf, rules, saved, startGateway, textOf } from './gateway.mjs'

const rig = await startRig()
after(rig.stop)
const [buyer, other] = [await rig.chain.newBuyer(), await rig.chain.newBuyer()]

const SERVER = ['--', process.execPath, join(import.meta.dirname, 'servers/sessions.mjs')]
const shown = (result) => JSON.parse(textOf(result))

function isRunning(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

test('what a server remembers, logs or asks of one buyer never reaches another', async () => {
  const { url } = await startGateway(rig, [
    ...rules('free', 'gossip'),
    '--price',
    'remember=0.01',
    ...SERVER,
  ])
  for (const stateless of [false, true]) {
    const [ann, bob] = [
      await connect(url, { stateless, name: 'Ann' }),
      await connect(url, { stateless, name: 'Bob' }),
    ]
    assert.equal(shown(await ann.call('gossip', { word: 'of Ann' })).content.name, 'Ann')
    assert.equal(shown(await bob.call('gossip', { word: 'of Bob' })).content.name, 'Bob')
    await ann.buy(buyer, 'remember', { word: 'first' })
    assert.equal(shown(await bob.buy(other, 'remember', { word: 'his' })).includes('first'), false)
    assert.deepEqual(shown(await ann.buy(buyer, 'remember', { word: 'second' })).slice(-2), [
      'first',
      'second',
    ])
    assert.equal(
      ann.heard.some(({ params }) => params.data === 'of Ann'),
      !stateless,
    )
    assert.doesNotMatch(JSON.stringify(bob.heard), /of Ann/)
  }
})

test('with --shared there is one process, which can ask and tell nobody', async () => {
  const { url } = await startGateway(rig, [
    '--shared',
    ...rules('free', 'gossip', 'show'),
    ...SERVER,
  ])
  const [ann, bob] = [await connect(url, { name: 'Ann' }), await connect(url, { name: 'Bob' })]
  assert.equal(shown(await ann.call('show')).pid, shown(await bob.call('show')).pid)
  await ann.call('gossip', { word: 'of Ann' })
  assert.equal(shown(await bob.call('gossip', { word: 'of Bob' })), 'unasked')
  assert.deepEqual([...ann.heard, ...bob.heard], [])
})

test('anonymous clients fill only their own places, and a handshake or a challenge takes none', async () => {
  const config = {
    maxSessions: 1,
    maxFreeSessions: 2,
    prices: { show: '0.01' },
    free: ['peek', 'wait-free'],
  }
  const gateway = await startGateway(rig, SERVER, { config })
  const crowd = await Promise.all(Array.from({ length: 6 }, () => connect(gateway.url)))
  await Promise.all(crowd.flatMap((mcp) => [mcp.call('show'), mcp.client.setLoggingLevel('info')]))
  assert.equal(await gateway.gauge('upstream_sessions'), 0)

  const stop = new AbortController()
  const waits = crowd.map((mcp) =>
    assert.rejects(mcp.call('wait-free', { word: 'x' }, { signal: stop.signal })),
  )
  await until(() => crowd.filter(({ heard }) => heard.length > 0).length === 2)
  const [first, second] = [await connect(gateway.url), await connect(gateway.url)]
  const { pid } = shown(await first.buy(buyer, 'show'))
  assert.equal(await gateway.gauge('upstream_sessions'), 3)
  stop.abort()
  await Promise.all(waits)

  for (const mcp of crowd.slice(0, 3)) await mcp.call('peek')
  assert.equal(shown(await first.call('peek')).pid, pid)
  const next = shown(await second.buy(other, 'show')).pid
  assert.equal(isRunning(pid), false)
  await second.transport.terminateSession()
  await until(() => !isRunning(next))
})

test('an idle process ends, and its session goes on in another', async () => {
  const { url } = await startGateway(rig, ['--free', 'peek', ...SERVER], {
    config: { idleSeconds: 1 },
  })
  const mcp = await connect(url)
  const { pid } = shown(await mcp.call('peek'))
  await until(() => !isRunning(pid))
  assert.notEqual(shown(await mcp.call('peek')).pid, pid)
})

test("a command gets the environment, but none of the gate's secrets", async () => {
  const { key } = await rig.chain.newBuyer()
  const config = saved(
    'farebox.mjs',
    'export default { refunds: { key: process.env.WALLET.trim() }, free: ["environment"] }',
  )
  const env = {
    WALLET: `${key}\n`,
    FAREBOX_STORE: saved('books.db', ''),
    farebox_key: key,
    ITS_OWN_TOKEN: 'sesame',
  }
  const { url, output } = await startGateway(rig, ['--config', config, ...SERVER], { env })
  const seen = shown(await (await connect(url)).call('environment'))
  assert.equal(seen.ITS_OWN_TOKEN, 'sesame')
  assert.deepEqual(
    Object.keys(seen).filter((name) => /^(farebox_|wallet)/i.test(name)),
    [],
  )
  assert.match(output(), /does not get the gate's WALLET\./)
  assert.ok(!output().includes(key.slice(2)))
})

test('a price function, a pass and a metered charge work for tools', async () => {
  await rig.chain.approvePermit2(buyer)
  const config = saved(
    'farebox.mjs',
    `export default { prices: {
      '*': (_, { headers, context }) => (headers['x-api-key'] === context.tool ? '0' : '0.02'),
      show: { price: '0.05', pass: { seconds: 600 } },
    } }`,
  )
  const gateway = await startGateway(rig, ['--shared', '--config', config, ...SERVER])
  const mcp = await connect(gateway.url, { headers: { 'x-api-key': 'peek' } })
  assert.equal(shown(await mcp.call('peek')).meta['farebox/payment'].payer, undefined)
  await assert.rejects(mcp.call('PEEK'), /No tool of that name/)

  const payer = createPayer({
    key: buyer.key,
    rpcUrl: rig.chain.rpcUrl,
    policy: { chains: ['base-sepolia'] },
  })
  await payer.callTool(mcp.client, { name: 'show', arguments: {} })
  const { meta } = shown(
    await payer.callTool(mcp.client, { name: 'show', arguments: { word: 'again' } }),
  )
  assert.deepEqual([meta['farebox/payment'].pass, await gateway.earned()], [true, 50_000])

  const metered = await startGateway(rig, ['--shared', '--price', 'meter=0.02', ...SERVER], {
    config: { upto: true },
  })
  const result = await (await connect(metered.url)).buy(buyer, 'meter', { word: '0.003' })
  assert.deepEqual(Object.keys(result._meta), ['own', 'x402/payment-response'])
  assert.deepEqual([receiptOf(result).amount, await metered.earned()], ['3000', 3000])
})

test('server-everything: a task is charged at its result, and roots are asked for only if allowed', async () => {
  const args = [
    ...rules('price', 'simulate-research-query=0.01', 'trigger-sampling-request=0.01'),
    ...rules('free', 'get-roots-list', 'prompts'),
    ...['--', process.execPath, EVERYTHING],
  ]
  const [usual, rooted] = await Promise.all([
    startGateway(rig, args),
    startGateway(rig, ['--roots', ...args]),
  ])
  const mcp = await connect(usual.url, { name: 'Ann' })
  assert.equal(mcp.client.getServerCapabilities().tasks, undefined)
  const research = mcp.send({
    ...(await mcp.withPayment(buyer, 'simulate-research-query', { topic: 'tides' })),
    task: {},
  })

  assert.match(usual.output(), /"get-roots-list" names no tool of the upstream/)
  assert.match(
    textOf(await (await connect(rooted.url, { name: 'Bob' })).call('get-roots-list')),
    /file:\/\/\/Bob/,
  )
  const stateless = await connect(usual.url, { stateless: true, name: 'Cy' })
  assert.match(
    textOf(await stateless.buy(other, 'trigger-sampling-request', { prompt: 'Who?' })),
    /"Cy"/,
  )
  assert.ok((await stateless.client.getPrompt({ name: 'simple-prompt' })).messages.length > 0)

  assert.match(textOf(await research), /^# Research Report: tides/)
  assert.equal(await usual.earned(), 20_000)
  assert.ok(!mcp.heard.some(({ method }) => method === 'roots/list'))
})
