import assert from 'node:assert/strict'
import { mkdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { openDoc } from '../../rig/docs.mjs'
import { listen } from '../../rig/index.mjs'
import { sellerHandler } from './mcp-seller.mjs'
import { atEnd, gateOptions, newUser, textOf } from './support.mjs'

const { example } = openDoc('docs/cli.md')

describe('settings', () => {
  test("the manual's host configuration pays, with a key file as people save one", async () => {
    const user = await newUser()
    const { url, stop } = await listen(sellerHandler(gateOptions()))
    atEnd(stop)
    mkdirSync(user.home)
    writeFileSync(join(user.home, 'farebox.key'), `\ufeff${user.key.slice(2).toUpperCase()}\r\n`)
    const text = example('Give a host', 'json').replace(/https:[^"]+/, url)
    const { command, args, env } = JSON.parse(text).mcpServers.weather
    assert.equal(command, 'farebox')
    const variables = { FAREBOX_KEY: '', XDG_DATA_HOME: 'relative', ...env }
    const { call } = await user.host(args, { variables })
    assert.equal(textOf(await call('forecast', { city: 'Oslo' })), 'Clear in Oslo.')
    const data = process.platform === 'darwin' ? 'Library/Application Support' : '.local/share'
    await user.run(['checkout', 'keys', 'list'])
    for (const file of ['ledger.db', 'checkout.db']) {
      assert.equal(statSync(join(user.home, data, 'farebox', file)).mode & 0o777, 0o600)
    }
  })

  test("a flag comes before its variable, and that before the manual's policy file", async () => {
    const user = await newUser()
    mkdirSync(user.home)
    writeFileSync(join(user.home, 'policy.json'), example('Settings', 'json'))
    const variables = {
      FAREBOX_POLICY: '~/policy.json',
      FAREBOX_TOKENS: 'usdc, ',
      FAREBOX_MAX_AMOUNT: '0.02',
      FAREBOX_MAX_TOTAL: '3',
      FAREBOX_ONCHAIN_PROOF: 'False',
    }
    const args = JSON.parse(example('Give an agent', 'json')).mcpServers.wallet.args
    const { call } = await user.host([...args, '--max-amount', '0.01'], { variables })
    const { limits, expiresAt } = (await call('get_budget')).structuredContent
    const maxima = Object.fromEntries(limits.map(({ rule, max }) => [rule, max]))
    assert.deepEqual(maxima, {
      MAX_AMOUNT: '0.01',
      MAX_TOTAL: '3',
      MAX_PAYMENTS: '500',
      WINDOW_TOTAL: '1',
    })
    assert.equal(expiresAt, '2099-01-31T00:00:00.000Z')
  })

  test('a bad setting stops the command, is named as typed, and shows no key', async () => {
    const user = await newUser()
    for (const [args, variables, message] of [
      [['wallet'], { FAREBOX_KEY: '' }, /FAREBOX_KEY or --key-file must give/],
      [['wallet'], { FAREBOX_KEY: `${user.key}0` }, /FAREBOX_KEY or --key-file/],
      [['wallet', `--key=${user.key}`], {}, /--key would show the key/],
      [['wallet', '--key-file', user.key], { FAREBOX_KEY: '' }, /--key-file .*ENOENT/],
      [['wallet', '--max-total', '1,50'], {}, /--max-total has a comma/],
      [['wallet', '--expires-at', '01/02/2099'], {}, /--expires-at must be a date/],
      [['wallet', '--expires-at', '2099-02-31'], {}, /--expires-at must be a date/],
      [['wallet'], { FAREBOX_HOST: 'a.example' }, /FAREBOX_HOST is not a setting. Use \w+_HOSTS/],
      [['connect', 'weather.example/mcp'], {}, /did not start \(ENOENT\). Give a URL/],
    ]) {
      const { status, stdout, stderr } = await user.run(args, { variables })
      assert.match(stderr, message)
      assert.deepEqual([status, stdout, stderr.includes(user.key.slice(2))], [1, '', false])
    }
  })

  test('a damaged ledger stops spending, and is left as it is', async () => {
    const user = await newUser()
    mkdirSync(user.home)
    const ledger = join(user.home, 'ledger.db')
    writeFileSync(ledger, 'x'.repeat(4096))
    const { status, stderr } = await user.run(['wallet', '--data-dir', user.home])
    assert.match(stderr, /The ledger could not be opened/)
    assert.deepEqual([status, statSync(ledger).size], [1, 4096])
  })
})
