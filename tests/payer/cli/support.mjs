// Runs the `farebox` command as a person or an MCP host would, against a local chain.

import { execFile } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after } from 'node:test'
import * as v2 from '@modelcontextprotocol/client'
import * as v2Stdio from '@modelcontextprotocol/client/stdio'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js'
import { cli, startRig } from '../../rig/index.mjs'

export const { chain, facilitator, gateOptions, stop } = await startRig()
export const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
const cleanups = []
export const atEnd = (cleanup) => cleanups.push(cleanup)
after(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup()
  await stop()
  rmSync(folder, { recursive: true })
})

export const PATIENT = { timeout: 300_000 }
export const APPROVE = { action: 'accept', content: { approve: true } }
export const textOf = (result) => result.content[0].text

/** A funded key with a home folder of its own. */
export async function newUser() {
  const { key, address } = await chain.newBuyer()
  const home = join(folder, address)
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    FAREBOX_KEY: key,
    FAREBOX_CHAINS: chain.preset,
    FAREBOX_RPC_URL: chain.rpcUrl,
  }

  /** The amounts that left the wallet while `act` ran. */
  async function spending(act) {
    const before = (await chain.transfers({ from: address })).length
    await act()
    return (await chain.transfers({ from: address })).slice(before).map(({ value }) => value)
  }

  const run = (args, { input = '', variables } = {}) =>
    new Promise((resolve) => {
      const options = { env: { ...env, ...variables } }
      const child = execFile(process.execPath, [cli, ...args], options, (_, stdout, stderr) =>
        resolve({ status: child.exitCode, stdout, stderr }),
      )
      child.stdin.on('error', () => {}).end(input)
    })

  /**
   * An official client with no x402 code: 1.x, or 2.x on the stateless protocol. With `person`,
   * it shows forms, and `person.answer(params)` fills them in.
   */
  async function host(args, { modern, person, variables } = {}) {
    const info = { name: 'host', version: '1' }
    const capabilities = person ? { elicitation: {} } : {}
    const versionNegotiation = { mode: { pin: '2026-07-28' } }
    const client = modern
      ? new v2.Client(info, { capabilities, versionNegotiation })
      : new Client(info, { capabilities })
    if (person) {
      const method = modern ? 'elicitation/create' : ElicitRequestSchema
      client.setRequestHandler(method, ({ params }) => person.answer(params))
    }
    const Stdio = modern ? v2Stdio.StdioClientTransport : StdioClientTransport
    const program = { command: process.execPath, args: [cli, ...args], stderr: 'ignore' }
    await client.connect(new Stdio({ ...program, env: { ...env, ...variables } }), PATIENT)
    atEnd(() => client.close())
    await client.listTools()
    const call = (name, given = {}, options) => {
      const rest = [...(modern ? [] : [undefined]), { ...PATIENT, ...options }]
      return client.callTool({ name, arguments: given }, ...rest)
    }
    return { client, call }
  }

  return { key, address, home, spending, run, host }
}
