// Builds the npm package into bindings-js/lib.
// Usage: node bindings-js/build.mjs [--release] [--only native|wasm|ts]

import { parseArgs } from 'node:util'
import { ROOT } from './build/common.mjs'
import { buildAddon, buildWasm, hasWasmTarget } from './build/engines.mjs'
import { buildTypeScript } from './build/typescript.mjs'

/** The wasm builds, and the cargo features of each. */
const WASM_VARIANTS = {
  seller: ['seller'],
  full: ['full'],
  checkout: ['checkout'],
  // The `farebox` command runs on this one where the addon is missing.
  cli: ['cli'],
}

/**
 * The entry points that load an engine, and the wasm variant that each loads in each runtime.
 * `source` is in src/, and `addon` makes Node try the addon first. `bundled` is Node behind a
 * bundler. package.json exports them.
 */
const ENTRIES = {
  index: {
    source: 'index',
    addon: true,
    node: 'full',
    bundled: 'full',
    workerd: 'seller',
    browser: 'full',
  },
  runtime: { source: 'runtime', addon: true, node: 'cli' },
  wasm: { source: 'index', addon: false, node: 'full', workerd: 'full', browser: 'full' },
  testing: { source: 'testing', addon: true, node: 'full', workerd: 'full', browser: 'full' },
  checkout: {
    source: 'checkout',
    addon: true,
    node: 'checkout',
    bundled: 'checkout',
    workerd: 'checkout',
    browser: 'checkout',
  },
}

const { release, only } = parseArgs({
  options: { release: { type: 'boolean', default: false }, only: { type: 'string' } },
}).values

const parts = {
  native: () => buildAddon(release),
  wasm: () => buildWasm(WASM_VARIANTS, release),
  ts: () => buildTypeScript(ENTRIES, release),
}

// npm runs `prepare` for a git install, where it must build, and also when it installs a
// checkout's own tools, where minutes of release build would be unwelcome.
const { npm_lifecycle_event: script, npm_command: command, INIT_CWD: startedIn } = process.env
const isOwnInstall = script === 'prepare' && startedIn === ROOT && /^(install|ci)$/.test(command)

if (only !== undefined && !Object.hasOwn(parts, only)) {
  console.error(`--only takes one of: ${Object.keys(parts).join(', ')}.`)
  process.exit(2)
} else if (isOwnInstall) {
  console.error('To build the package, run `npm run build`.')
} else if (only) {
  await parts[only]()
} else {
  await parts.native()
  if (hasWasmTarget()) await parts.wasm()
  else console.error('Rust has no wasm32-unknown-unknown target, so this build is for Node alone.')
  await parts.ts()
}
