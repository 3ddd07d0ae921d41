// A user's project: a folder outside the checkout, which can see only what it installs.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { cpSync, globSync, mkdtempSync, rmSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after } from 'node:test'
import { promisify } from 'node:util'
import { listen } from '../rig/http.mjs'
import { python, root } from '../rig/paths.mjs'
import { newBuyer, offline } from '../rig/shop.mjs'
import { sign } from '../rig/sign.mjs'

const HERE = import.meta.dirname
/** The checkout's own build, which this folder's package.json hides from `import`. */
const farebox = createRequire(join(root, 'package.json'))('farebox')

export const tool = (name) => join(HERE, 'node_modules/.bin', name)

export function packed(pattern) {
  const found = globSync(join(root, process.env.FAREBOX_DIST ?? 'dist', pattern))
  assert.equal(found.length, 1, `There should be one ${pattern}. Run ./dev pack.`)
  return found[0]
}

const noChain = await listen((_request, response) => response.writeHead(500).end())
after(noChain.stop)

/** A gate's options, and a payment for it from the official client. */
export async function newSale() {
  const options = offline(farebox)
  const { challenge } = await farebox.createPaymentGate(options).challenge()
  const { chain, token, amount, payTo } = options
  const payment = await sign(newBuyer(), challenge)
  return { options: { chain, token, amount, payTo, rpcUrl: noChain.url }, payment }
}

export const soldBy = (backend) => ({ backend, texts: ['run 1', 'run 1'] })

export function newProject(variables = {}, template = 'programs') {
  const folder = mkdtempSync(join(tmpdir(), 'farebox-project-'))
  after(() => rmSync(folder, { recursive: true }))
  cpSync(join(HERE, template), folder, { recursive: true })
  const env = { ...process.env, PYTHONPATH: '', WRANGLER_SEND_METRICS: 'false', ...variables }

  async function run(command, ...args) {
    const running = promisify(execFile)(command, args, { cwd: folder, env, maxBuffer: 1 << 26 })
    const { stdout } = await running.catch((error) => assert.fail(error.message + error.stdout))
    return stdout
  }

  const sell = async (...command) =>
    JSON.parse(await run(...command, JSON.stringify(await newSale())))

  return {
    folder,
    run,
    sell,
    npmInstall: (specifier) => run('npm', 'install', '--no-audit', '--no-fund', specifier),
    /** This folder's packages, as links where it can: Turbopack follows no symlink out of a project. */
    borrowTools() {
      const tools = join(HERE, 'node_modules')
      const flags = statSync(tools).dev === statSync(folder).dev ? '-RPl' : '-RP'
      return run('cp', flags, ...globSync(join(tools, '*')), 'node_modules')
    },
    async sellInFreshVenv(requirement) {
      await run(python, '-m', 'venv', '--without-pip', 'venv')
      await run(python, '-m', 'pip', '--python', 'venv', 'install', '--quiet', requirement)
      return sell(join(folder, 'venv/bin/python'), 'sell.py')
    },
  }
}
