import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { run as runProgram } from '../../books/command-support.mjs'
import { listen, python } from '../../rig/index.mjs'
import { sellerHandler } from './mcp-seller.mjs'
import { atEnd, chain, gateOptions, newUser, textOf } from './support.mjs'

const seller = await listen(sellerHandler(gateOptions({ amount: '0.01', channels: true })))
atEnd(seller.stop)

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

    const node = { FAREBOX_CHAINS: chain.preset, FAREBOX_RPC_URL: chain.rpcUrl }
    const env = { ...variables, ...node, FAREBOX_KEY: user.key }
    const close = (...args) =>
      command === 'npm'
        ? user.run(['close-channels', ...args], { variables })
        : runProgram([python, '-m', 'farebox'], ['close-channels', ...args], { env })
    const unasked = await close()
    assert.match(unasked.stdout, /withdrawing 0.03 USDC takes a transaction.* needs [\d.]+ ETH/)
    assert.equal(unasked.status, 2)
    const asked = await close(seller.url, '--tool', 'forecast', '--data', '{"city":"Oslo"}')
    assert.match(
      asked.stdout,
      /It is closed. 0.03 USDC came back, and 0.02 USDC was spent./,
      asked.stderr,
    )
    assert.deepEqual([asked.status, before - (await chain.balanceOf(user.address))], [0, 20_000n])
  })
}
