import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { cpSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import * as farebox from 'farebox'
import { createPublicClient, erc20Abi, http } from 'viem'
import { privateKeyToAccount } from 'viem/accounts'
import { channelBuyer } from '../../rig/channels/index.mjs'
import { openDoc } from '../../rig/docs.mjs'
import { cli, listen, sign, startChild, until } from '../../rig/index.mjs'
import { newBuyer, receiptOf } from '../../rig/shop.mjs'
import { charging } from './chain-shop.mjs'

const FREE_PORTS = ['--port', '0', '--rpc-port', '0']
const doc = openDoc('docs/sandbox.md')

async function start(t, args, ready) {
  const child = await startChild(process.execPath, [cli, 'sandbox', ...FREE_PORTS, ...args], {
    ready,
  })
  t.after(child.stop)
  return child
}

async function failure(args, { script = cli, ...options } = {}) {
  const running = promisify(execFile)(process.execPath, [script, 'sandbox', ...args], options)
  const { code, stdout, stderr } = await running.then(assert.fail, (error) => error)
  assert.deepEqual([code, stdout], [1, ''])
  return stderr
}

test('--json gives all that a script needs to sell and buy, and a signal ends the chain', async (t) => {
  const friend = newBuyer()
  const child = await start(
    t,
    ['--json', '--fund', friend.address.slice(2).toUpperCase()],
    /^{.*}\n/,
  )
  const { chain, network, token, asset, payTo, facilitator, rpcUrl, ...keys } = JSON.parse(
    child.output(),
  )
  const buyer = { account: privateKeyToAccount(keys.buyer.privateKey) }
  for (const [payer, options] of [
    [buyer, { facilitator }],
    [friend, { facilitator, upto: true, fulfill: charging('0.01') }],
    [buyer, { relayer: keys.relayer.privateKey, exact: { method: 'permit2' } }],
  ]) {
    const price = { chain, token, amount: '0.05', payTo, rpcUrl }
    const tool = farebox.createMcpPaymentTool({ ...price, fulfill: () => [], ...options })
    const payment = await sign(payer, (await tool.handleToolCall({})).structuredContent)
    const result = await tool.handleToolCall({ _meta: { 'x402/payment': payment } })
    assert.equal(receiptOf(result)?.payer, payer.account.address, JSON.stringify(result))
  }
  const client = createPublicClient({ transport: http(rpcUrl, { retryCount: 0 }) })
  const question = { address: asset, abi: erc20Abi, functionName: 'balanceOf', args: [payTo] }
  assert.equal(await client.readContract(question), 110_000n)

  const printed = { chain, token, amount: '0.05', payTo, facilitator, rpcUrl }
  const shop = farebox.createMcpPaymentTool({ ...printed, channels: true, fulfill: () => [] })
  const regular = channelBuyer({ network, client }, buyer)
  for (const hasTransaction of [true, false]) {
    const result = await regular.callTool({ callTool: shop.handleToolCall }, { name: 'forecast' })
    assert.equal(receiptOf(result)?.transaction !== '', hasTransaction, JSON.stringify(result))
  }
  await shop.gate.claimChannels()
  assert.equal(await client.readContract(question), 210_000n)

  const source = doc
    .example('Try a payment', 'ts')
    .replace('http://127.0.0.1:4020', facilitator)
    .replace('http://127.0.0.1:8545', rpcUrl)
  assert.match(await doc.output(doc.save('mjs', source)), /Clear skies.*0x[0-9a-f]{64}/s)

  process.kill(child.pid, 'SIGTERM')
  assert.equal(await child.exited, 0)
  await until(() =>
    client.getChainId().then(
      () => false,
      () => true,
    ),
  )
})

test('what it prints can be pasted into either language', async (t) => {
  const printed = (await start(t, [], /on another chain\.\n/)).output()
  const [typescript] = printed.match(/const gate.*?}\)/s)
  const python = printed.match(/gate = create_payment_gate.*?\)/s)[0]
  const outputs = await Promise.all([
    doc.output(
      doc.save(
        'mjs',
        "import { createPaymentGate } from 'farebox'",
        typescript,
        'console.log((await gate.selfTest()).ok)',
      ),
    ),
    doc.output(
      doc.save(
        'py',
        'from farebox import create_payment_gate',
        python,
        "print(gate.self_test_sync()['ok'])",
      ),
    ),
  ])
  assert.deepEqual(outputs, ['true', 'True'])
})

test('without anvil, it says what to install', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
  t.after(() => rmSync(folder, { recursive: true }))
  const lib = dirname(dirname(cli))
  for (const part of ['cjs', 'native'])
    cpSync(join(lib, part), join(folder, part), { recursive: true })
  const elsewhere = { script: join(folder, 'cjs/cli.js'), cwd: folder, env: { PATH: folder } }
  assert.match(await failure(FREE_PORTS, elsewhere), /npm install --save-dev @foundry-rs\/anvil/)
})

test('a busy port and a bad argument are named', async (t) => {
  const { port, stop } = await listen()
  t.after(stop)
  const key = `0x${'ab'.repeat(32)}`
  const [rpc, own, fund, bad] = await Promise.all([
    failure([...FREE_PORTS, '--rpc-port', `${port}`]),
    failure([...FREE_PORTS, '--port', `${port}`]),
    failure([...FREE_PORTS, '--fund', key]),
    failure([...FREE_PORTS, '--port', '70000']),
  ])
  assert.match(rpc, /is in use.*--rpc-port/)
  assert.match(own, /is in use.*--port/)
  assert.equal(fund, 'farebox: --fund takes an address: 0x and 40 hex digits.\n')
  assert.match(bad, /up to 65535/)
})
