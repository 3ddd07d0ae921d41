import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { newAddress } from '../../rig/chain.mjs'
import { pythonPath } from '../../rig/paths.mjs'
import { RUNTIMES } from './runtimes.mjs'

const gate = { chain: 'base-sepolia', token: 'USDC', amount: '0.05', payTo: newAddress() }
const GATE = JSON.stringify({ ...gate, facilitator: 'http://127.0.0.1:1' })
const script = join(import.meta.dirname, 'sellers', 'wrong_order.py')

for (const { name, command, args } of RUNTIMES.filter(({ args }) => args[0].endsWith('.py'))) {
  test(`on ${name}, @paid above the server's decorator stops start-up`, async () => {
    const env = { ...process.env, PYTHONPATH: pythonPath, GATE }
    const { stdout } = await promisify(execFile)(command, [script, args[1]], { env })
    const refused = stdout.matchAll(/"(\w+)" is already registered.*Put `@paid` below/g)
    assert.deepEqual(
      [...refused].map(([, tool]) => tool),
      ['plain', 'with_context', 'logged', ...(args[1] === 'mcp1' ? ['low_level'] : [])],
    )
  })
}
