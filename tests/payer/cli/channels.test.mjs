import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { requirePayment } from 'farebox'
import { run as runProgram } from '../../books/command-support.mjs'
import { listen, python } from '../../rig/index.mjs'
import { sellerHandler } from './mcp-seller.mjs'
import { atEnd, chain, gateOptions, newUser, textOf } from './support.mjs'

const seller = await listen(sellerHandler(gateOptions({ amount: '0.01', channels: true })))
atEnd(seller.stop)
const charge = requirePayment(gateOptions({ amount: '0.01', channels: true }))
const route = await listen((request, response) => charge(request, response, () => response.end()))
atEnd(route.stop)

function closer(command, user, variables) {
  const node = { FAREBOX_CHAINS: chain.preset, FAREBOX_RPC_URL: chain.rpcUrl }
  const env = { ...variables, ...node, FAREBOX_KEY: user.key }
  return (...args) =>
    command === 'npm'
      ? user.run(['close-channels', ...args], { variables })
      : runProgram([python, '-m', 'farebox'], ['close-channels', ...args], { env })
}

for (const command of ['npm', 'wheel']) {
  test(`connect pays on a channel, which the ${command} command closes`, async () => {
    const user = await newUser()
    const before = await chain.balanceOf(user.address)
    const variables = { FAREBOX_DATA_DIR: join(user.home, 'data') }
    const flags = ['--channels', '--deposit', '$0.05']
    const { call } = await user.host(['connect', seller.url, ...flags], { variables })
    const paid = await user.spending(async () => {
      for (const city of ['Oslo', 'Lima']) {
        assert.equal(textOf(await call('forecast', { city })), `Clear in ${city}.`)
      }
    })
    assert.deepEqual(paid, [50_000n])

    assert.match((await user.run(['history'], { variables })).stdout, /0.03 USD more is locked/)

    const close = closer(command, user, variables)
    const unasked = await close()
    assert.match(unasked.stdout, /withdrawing 0.03 USDC takes a transaction.* needs [\d.]+ ETH/)
    assert.match(unasked.stdout, /add --tool and --data/)
    assert.equal(unasked.status, 2)
    const invalid = await close(seller.url, '--tool', 'forecast')
    assert.match(invalid.stderr, /nothing was withdrawn. Its answer was the error ".*city/)
    assert.doesNotMatch(invalid.stderr, /did not answer/)
    const asked = await close(seller.url, '--tool', 'forecast', '--data', '{"city":"Oslo"}')
    assert.match(
      asked.stdout,
      /It is closed. 0.03 USDC came back, and 0.02 USDC was spent./,
      asked.stderr,
    )
    assert.deepEqual([asked.status, before - (await chain.balanceOf(user.address))], [0, 20_000n])
  })

  test(`the ${command} command does not withdraw from a seller that it may not reach`, async () => {
    const user = await newUser()
    const variables = { FAREBOX_DATA_DIR: join(user.home, 'data') }
    const allow = ['--allow-private', route.url]
    const { call } = await user.host(['wallet', '--channels', ...allow], { variables })
    await call('pay_url', { url: route.url })
    const close = closer(command, user, variables)
    const [{ state, message }] = JSON.parse((await close('--json')).stdout)
    assert.equal(state, 'failed')
    assert.match(message, /was not asked.* private address.* --allow-private.$/)
    assert.match((await close(...allow)).stdout, /It is closed/)
  })
}
