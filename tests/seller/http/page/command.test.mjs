// Runs the 402 page's command in a shell, as a person would who had pasted it.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, writeFileSync } from 'node:fs'
import { get } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { cli, listen, newDataFolder, startRig } from '../../../rig/index.mjs'
import { startSolana } from '../../../rig/solana/index.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)
const ENTITIES = { quot: '"', amp: '&', lt: '<', gt: '>' }

/** Gives `run`, which pastes the page's command and presses Ctrl-D after its answer. */
async function openPage(t, options, { key, rpcUrl, path = '/forecast' }) {
  const charge = farebox.requirePayment({ ...options, amount: '1.5', store: farebox.memoryStore() })
  const server = await listen((request, response) =>
    charge(request, response, () => {
      if (options.upto) farebox.getPayment(request).charge('1.25')
      response.end(request.url)
    }),
  )
  t.after(server.stop)
  const target = { host: '127.0.0.1', port: server.port, path, headers: { accept: 'text/html' } }
  const [page] = await once(get(target), 'response')
  const [, escaped] = /<pre[^>]*>(.*?)<\/pre>/.exec(await text(page))
  const command = escaped.replace(/&(\w+);/g, (_, name) => ENTITIES[name])

  const home = newDataFolder()
  writeFileSync(join(home, 'farebox.key'), key, { mode: 0o600 })
  writeFileSync(join(home, 'farebox'), `#!/bin/sh\nexec '${process.execPath}' '${cli}' "$@"`, {
    mode: 0o700,
  })
  const env = { PATH: `${home}:${process.env.PATH}`, HOME: home, FAREBOX_RPC_URL: rpcUrl }
  async function run() {
    const shell = spawn('sh', ['-c', command], {
      env,
      cwd: home,
      stdio: ['pipe', 'pipe', 'inherit'],
    })
    const closed = once(shell, 'close')
    const answered = once(createInterface(shell.stdout), 'line')
    // `cat` would outlive a command that stops with an error.
    const [line] = await Promise.race([answered, once(shell.stdout, 'end')]).finally(() =>
      shell.stdin.end(),
    )
    assert.deepEqual(await closed, [0, null])
    return JSON.parse(line).result.content[0].text
  }
  return { run, home }
}

test('the command pays once, and its URL stays text', { timeout: 120_000 }, async (t) => {
  const { key, address } = await chain.newBuyer()
  const path = `/a';>ran;'$(>ran)\`>ran\`!%s?b=\\n&c="`
  const { run, home } = await openPage(t, gateOptions(), { key, rpcUrl: chain.rpcUrl, path })
  const { pathname, search } = new URL(`http://shop${path}`)
  assert.equal(await run(), pathname + search)
  assert.match(await run(), /Payment declined.*--max-total/)
  assert.equal(existsSync(join(home, 'ran')), false)
  assert.equal(await chain.balanceOf(address), 98_500_000n)
})

for (const [name, options, left] of [
  ['Permit2', { exact: { method: 'permit2' } }, 98_500_000n],
  ['upto', { upto: true }, 98_750_000n],
  ['a channel', { exact: false, channels: true, onchainProof: false }, 98_500_000n],
  ['a proof', { facilitator: undefined, onchainProof: true, exact: false }, 98_500_000n],
]) {
  test(`the command pays by ${name}`, { timeout: 120_000 }, async (t) => {
    const { key, address } = await chain.newBuyer({ ether: '1' })
    const { run } = await openPage(t, gateOptions(options), { key, rpcUrl: chain.rpcUrl })
    assert.equal(await run(), '/forecast')
    assert.equal(await chain.balanceOf(address), left)
  })
}

test('the command pays on Solana', { timeout: 120_000 }, async (t) => {
  const solana = await startSolana()
  t.after(solana.stop)
  const [{ key }, payTo, { rpcUrl }] = [await solana.newBuyer(), await solana.newSeller(), solana]
  const options = { chain: 'solana-devnet', token: 'USDC', facilitator: solana.facilitator.url }
  const { run } = await openPage(t, { ...options, payTo, rpcUrl }, { key, rpcUrl })
  assert.equal(await run(), '/forecast')
  assert.equal(await solana.balanceOf(payTo), 1_500_000n)
})
