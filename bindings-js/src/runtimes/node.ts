import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { newGlue } from '#glue'
import type { Engine, Runtime } from '../engine.js'
import { FareboxError } from '../errors.js'

function load(): Runtime {
  const failures: unknown[] = []
  try {
    if (PREFER_ADDON) {
      const addon = join(__dirname, '..', 'native', `${process.platform}-${process.arch}.node`)
      return { name: 'node', backend: 'native', engine: require(addon) as Engine }
    }
  } catch (error) {
    // It is absent, built for another libc, or forbidden by --no-addons. The wasm does the same job.
    failures.push(error)
  }
  try {
    const module = new WebAssembly.Module(readFileSync(join(__dirname, WASM_PATH)))
    const { wasmEngine }: typeof import('../wasm-engine.js') = require('../wasm-engine.js')
    const engine = wasmEngine(() => {
      const glue = newGlue()
      glue.initSync({ module })
      return glue
    })
    return { name: 'node', backend: 'wasm', engine }
  } catch (error) {
    throw new FareboxError(
      'ENGINE_MISSING',
      'Farebox could not load its engine. If a bundler built this file, add "module" to its ' +
        'export conditions, or mark "farebox" as external. An install from git holds the wasm ' +
        'only if Rust had the wasm32-unknown-unknown target.',
      { cause: new AggregateError([...failures, error]) },
    )
  }
}

const dataFiles = (): typeof import('../stores/data-folder.js') =>
  require('../stores/data-folder.js')

export const runtime: Runtime = {
  ...load(),
  // Loaded on first use: Node's HTTP modules take several times as long to start as all the rest.
  publicFetch:
    (isPublic) =>
    (...request) => {
      const guarded: typeof import('../driver/public-fetch.js') = require('../driver/public-fetch.js')
      return guarded.publicFetch(isPublic)(...request)
    },
  openDataFile: (name) => dataFiles().openDataFile(name),
  missingDataFile: (name) => dataFiles().missingDataFile(name),
}
