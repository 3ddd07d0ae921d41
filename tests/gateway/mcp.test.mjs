// Both kinds of client, against both kinds of server, over both transports.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { freePort, startRig, until } from '../rig/index.mjs'
import { connect, receiptOf, rules, startGateway, textOf } from './gateway.mjs'

const rig = await startRig()
after(rig.stop)

const RULES = [
  ...rules(
    'price',
    ...['show', 'fail', 'resell', 'crash', 'typed', 'wait', 'ask', 'task'].map(
      (it) => `${it}=0.01`,
    ),
  ),
  ...rules('free', 'peek', 'resell-free', 'wait-free', 'touch', 'Resources'),
]
const shown = (result) => JSON.parse(textOf(result))

for (const [kind, transport] of ['sessions', 'stateless'].flatMap((it) => [
  [it, 'stdio'],
  [it, 'HTTP'],
])) {
  describe(`a ${kind} server over ${transport}`, () => {
    let gateway
    before(async () => {
      const command = ['--', process.execPath, join(import.meta.dirname, `servers/${kind}.mjs`)]
      const port = transport === 'HTTP' && (await freePort())
      const upstream = port ? [`http://127.0.0.1:${port}/mcp`, ...command, `${port}`] : command
      const env = port ? { FAREBOX_UPSTREAM_HEADERS: 'Authorization: Bearer sesame' } : {}
      gateway = await startGateway(rig, [...RULES, ...upstream], { env })
    })
    after(() => gateway.stop())

    for (const stateless of [false, true]) {
      describe(stateless ? 'and a stateless client' : 'and a client with a session', () => {
        let [ann, bob, buyer, other] = []
        const spent = async () => 100_000_000 - Number(await rig.chain.balanceOf(buyer.address))
        before(async () => {
          const headers = { authorization: 'mine', 'farebox-payer': 'me' }
          ann = await connect(gateway.url, { stateless, name: 'Ann', headers })
          bob = await connect(gateway.url, { stateless, name: 'Bob' })
          buyer = await rig.chain.newBuyer()
          other = await rig.chain.newBuyer()
        })
        after(() => Promise.all([ann.client.close(), bob.client.close()]))

        test('only what has a rule is listed or served', async () => {
          assert.ok(!ann.tools.some(({ name }) => name === 'hidden'))
          for (const name of ['hidden', 'Show', 'show '])
            await assert.rejects(ann.call(name), /No tool of that name/)
          assert.equal(
            (await ann.client.readResource({ uri: 'note://1' })).contents[0].text,
            'A note.',
          )
          assert.equal(ann.client.getServerCapabilities().prompts, undefined)
          await assert.rejects(ann.client.getPrompt({ name: 'greet' }), /not found|not support/)
        })

        test('failures cost nothing, and no challenge but ours is shown', async () => {
          assert.equal(textOf(await ann.buy(buyer, 'fail')), '"No."')
          for (const result of [await ann.buy(buyer, 'resell'), await ann.call('resell-free')]) {
            assert.match(textOf(result), /asked for a payment of its own/)
            assert.doesNotMatch(JSON.stringify(result), /x402Version/)
          }
          assert.equal(await spent(), 0)
        })

        test('progress and a cancellation are for one buyer, though both use the same ids', async () => {
          const calls = [ann, bob].map((mcp, at) => {
            const [word, stop, progress] = [`${stateless}-${at}`, new AbortController(), []]
            const options = {
              signal: stop.signal,
              onprogress: ({ message }) => progress.push(message),
            }
            const ended = assert.rejects(mcp.buy([buyer, other][at], 'wait', { word }, options))
            return { word, stop, progress, ended }
          })
          await until(() => calls.every(({ progress }) => progress.length > 0))
          for (const { word, stop, progress, ended } of calls) {
            assert.ok(!gateway.output().includes(`cancelled ${word}`))
            stop.abort()
            await Promise.all([ended, until(() => gateway.output().includes(`cancelled ${word}`))])
            assert.deepEqual(progress, [word])
          }
          assert.doesNotMatch(JSON.stringify(ann.heard), /-1"/)
          assert.doesNotMatch(JSON.stringify(bob.heard), /-0"/)
          assert.equal(await spent(), 0)
        })

        test('one payment buys one run, which is told the payer and nothing forged', async () => {
          const forged = {
            'farebox/payment': { payer: 'me' },
            'FAREBOX/payer': 'me',
            trace: 'kept',
          }
          const params = await ann.withPayment(buyer, 'show', {}, forged)
          const [first, again] = [await ann.send(params), await bob.send(params)]
          const { meta, headers } = shown(first)
          assert.deepEqual(Object.keys(meta).sort(), ['farebox/payment', 'trace'])
          assert.equal(meta['farebox/payment'].payer, buyer.address)
          assert.match(meta['farebox/payment'].idempotencyKey, /^0x[0-9a-f]{64}$/)
          assert.deepEqual(
            [headers?.authorization, headers?.['farebox-payer']],
            [headers && 'Bearer sesame', undefined],
          )
          assert.deepEqual([textOf(again), receiptOf(again)], [textOf(first), receiptOf(first)])
          assert.deepEqual(shown(await ann.send({ ...params, name: 'peek' })).meta, {
            trace: 'kept',
          })
          assert.deepEqual((await ann.buy(buyer, 'typed', { word: 'a' })).structuredContent, {
            word: 'a',
          })
          assert.equal(await spent(), 20_000)
        })

        test("the server's questions reach the buyer whose call it is", async () => {
          const tools = kind === 'stateless' ? ['ask', 'task'] : ['ask']
          const before = await spent()
          for (const tool of tools) {
            const results = await Promise.all([
              ann.buy(buyer, tool, { word: 'for Ann' }),
              bob.buy(other, tool, { word: 'for Bob' }),
            ])
            assert.deepEqual(results.map(shown), [{ name: 'Ann' }, { name: 'Bob' }])
          }
          if (kind === 'stateless')
            assert.match(textOf(await ann.buy(buyer, 'task', { word: 'fail' })), /task failed/)
          const questions = ann.heard.filter(({ method }) => method === 'elicitation/create')
          assert.deepEqual(
            questions.map(({ params }) => params.message),
            tools.map(() => 'for Ann'),
          )
          assert.equal((await spent()) - before, 10_000 * tools.length)
        })

        test('only a subscriber hears that a resource has changed', async () => {
          const toucher = stateless ? await connect(gateway.url, { stateless }) : ann
          if (stateless) await ann.client.listen({ resourceSubscriptions: ['note://1'] })
          else await ann.client.subscribeResource({ uri: 'note://1' })
          await toucher.call('touch')
          const updates = ({ heard }) => heard.filter(({ method }) => method.endsWith('/updated'))
          await until(() => updates(ann).length > 0, { timeoutMs: 20_000 })
          await bob.client.listTools()
          assert.deepEqual(updates(bob), [])
        })
      })
    }

    test('a crash costs nothing, and the server comes back', async () => {
      const [mcp, buyer] = [await connect(gateway.url), await rig.chain.newBuyer()]
      const [{ pid }, earned] = [shown(await mcp.call('peek')), await gateway.earned()]
      assert.match(textOf(await mcp.buy(buyer, 'crash')), /did not answer/)
      assert.equal(await gateway.earned(), earned)
      const back = await until(() => mcp.call('peek').catch(() => undefined))
      assert.notEqual(shown(back).pid, pid)
      assert.ok(receiptOf(await mcp.buy(buyer, 'show')))
    })
  })
}
