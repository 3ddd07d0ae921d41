import { spawnSync } from 'node:child_process'
import { hash } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { LIB, run, write } from './common.mjs'

export const CARGO = process.env.CARGO ?? 'cargo'
export const WASM_TARGET = 'wasm32-unknown-unknown'
/** Unoptimised code copies a future at every level, for which the usual 1 MiB is too little. */
export const DEBUG_STACK = `-Clink-arg=-zstack-size=${4 << 20}`

export function buildAddon(release) {
  const library = compile('farebox-node', release ? ['--release'] : [])
  write(join(LIB, 'native', `${process.platform}-${process.arch}.node`), readFileSync(library))
}

export function hasWasmTarget() {
  return existsSync(run('rustc', ['--print', 'target-libdir', '--target', WASM_TARGET]).trim())
}

export function buildWasm(variants, release) {
  for (const [variant, features] of Object.entries(variants)) {
    const { glue, wasm } = bind(variant, features, release)
    write(join(LIB, 'wasm', `${variant}.wasm`), wasm)
    write(join(LIB, 'wasm', `${variant}.js`), glue)
  }
}

function bind(variant, features, release) {
  const flags = ['--target', WASM_TARGET, '--features', features.join(',')]
  const profile = release ? ['--profile', 'wasm'] : ['--', DEBUG_STACK]
  const compiled = compile('farebox-wasm', [...flags, ...profile], 'rustc')
  const folder = join(dirname(compiled), 'bindgen', variant)
  const [wasm, stamp] = [join(folder, 'engine_bg.wasm'), join(folder, 'input.sha256')]
  // Cargo links every variant to the same path, so a file's age does not tell whether it changed.
  const digest = hash('sha256', readFileSync(compiled))
  if (release || !existsSync(stamp) || readFileSync(stamp, 'utf8') !== digest) {
    run(CARGO, ['xtask', 'bindgen', compiled, folder])
    write(stamp, digest)
  }
  if (release) shrink(wasm)
  return { glue: readFileSync(join(folder, 'engine.js'), 'utf8'), wasm: readFileSync(wasm) }
}

function shrink(wasm) {
  if (spawnSync('wasm-opt', ['--version']).error) {
    console.error('wasm-opt (binaryen) is not installed, so the wasm is larger than it need be.')
    return
  }
  // Rust's defaults for the target. Stripping removes the section that would tell wasm-opt.
  const features = ['bulk-memory', 'multivalue', 'nontrapping-float-to-int', 'reference-types']
  run('wasm-opt', ['-Os', ...features.map((name) => `--enable-${name}`), wasm, '-o', wasm])
}

/** Gives the library's path, which depends on the platform and on cargo's configuration. */
export function compile(crate, flags, command = 'build') {
  const format = '--message-format=json-render-diagnostics'
  const messages = run(CARGO, [command, '--package', crate, format, ...flags])
    .trim()
    .split('\n')
  const artifact = messages.map(JSON.parse).findLast((m) => m.target?.kind.includes('cdylib'))
  return artifact.filenames.find((name) => /\.(so|dylib|dll|wasm)$/.test(name))
}
