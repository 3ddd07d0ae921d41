// Node, in a bundle that may be run far from this package's files. Bundlers choose it by the export
// condition "module", which Node does not have.

import { Buffer } from 'node:buffer'
import { brotliDecompressSync } from 'node:zlib'
import { newGlue } from '#glue'
import packed from '#packed-wasm'
import { publicFetch } from '../driver/public-fetch.js'
import type { Runtime } from '../engine.js'
import { FareboxError } from '../errors.js'
import { missingDataFile, openDataFile } from '../stores/data-folder.js'
import { wasmEngine } from '../wasm-engine.js'

function compile(): WebAssembly.Module {
  try {
    return new WebAssembly.Module(brotliDecompressSync(Buffer.from(packed, 'base64')))
  } catch (cause) {
    throw new FareboxError(
      'ENGINE_MISSING',
      'Farebox could not load the wasm that a bundle runs on. Mark "farebox" as external. An ' +
        'install from git holds the wasm only if Rust had the wasm32-unknown-unknown target.',
      { cause },
    )
  }
}

const module = compile()

export const runtime: Runtime = {
  name: 'node',
  backend: 'wasm',
  engine: wasmEngine(() => {
    const glue = newGlue()
    glue.initSync({ module })
    return glue
  }),
  publicFetch,
  openDataFile,
  missingDataFile,
}
