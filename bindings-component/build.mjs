// Builds the component, and writes it beside its WIT world.
// Usage: node bindings-component/build.mjs [--release] [--out folder]

import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { ROOT, run, write } from '../bindings-js/build/common.mjs'
import { CARGO, compile, DEBUG_STACK, WASM_TARGET } from '../bindings-js/build/engines.mjs'

const here = (path) => join(import.meta.dirname, path)
const WORLD = here('wit/farebox.wit')
const BINDINGS = here('src/bindings.generated.rs')

const { release, out = here('lib') } = parseArgs({
  options: { release: { type: 'boolean', default: false }, out: { type: 'string' } },
}).values

// The bindings are kept in the repository, since their generator takes longer to compile than all
// the rest. Their first line tells which world they came from.
const world = readFileSync(WORLD)
const stamp = `// build.mjs made this from world ${createHash('sha256').update(world).digest('hex')}\n`
if (!readFileSync(BINDINGS, 'utf8').startsWith(stamp)) {
  const manifest = ['--manifest-path', here('generator/Cargo.toml')]
  const target = ['--target-dir', join(ROOT, 'target/generator')]
  write(BINDINGS, stamp + run(CARGO, ['run', '--quiet', ...manifest, ...target, '--', WORLD]))
}

const profile = release ? ['--profile', 'wasm'] : []
// Every Rust toolchain has this linker, which makes a component of the module.
const linker = ['-Clinker=wasm-component-ld', '-Clink-arg=--wasi-adapter=none']
if (!release) linker.push(DEBUG_STACK)
const flags = ['--target', WASM_TARGET, ...profile, '--', '-Cstrip=symbols', ...linker]
write(resolve(out, 'farebox.wasm'), readFileSync(compile('farebox-component', flags, 'rustc')))
write(resolve(out, 'farebox.wit'), world)
