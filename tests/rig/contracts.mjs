import { join } from 'node:path'
import { compileFolder, SANDBOX_CONTRACTS } from '../../bindings-js/build/contracts.mjs'
import { root } from './paths.mjs'

const folders = [SANDBOX_CONTRACTS, join(root, 'tests/rig/contracts')]
const compiled = {}

/** The `abi`, `bytecode` and `runtimeCode` of one of the sandbox's contracts, or of the tests'. */
export async function contract(name) {
  for (const folder of folders) {
    compiled[folder] ??= compileFolder(folder)
    const found = (await compiled[folder])[name]
    if (found) return found
  }
  throw new Error(`No contract named ${name} in ${folders.join(' or ')}`)
}
