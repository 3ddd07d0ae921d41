// Node gets CommonJS, which both `import` and `require` load on every Node 20, so a process has
// one set of classes. Workers, browsers and bundlers get ES modules.

import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join, relative, sep } from 'node:path'
import { brotliCompressSync, constants } from 'node:zlib'
import { build, transformSync } from 'esbuild'
import { buildCli } from './cli.mjs'
import { LIB, PACKAGE, run, write } from './common.mjs'

const SRC = join(PACKAGE, 'src')
const CJS = { folder: join(LIB, 'cjs'), format: 'cjs', platform: 'node' }
const ESM = { folder: join(LIB, 'esm'), format: 'esm', platform: 'neutral' }
const RUNTIMES = { node: CJS, bundled: ESM, workerd: ESM, browser: ESM }
/** Folders whose modules are bundled into an entry point. */
const UNSHARED = ['runtimes', 'cli']
/** Node reads each module from its own file, and most sellers need none of the middleware's. */
const LAZY_MIDDLEWARE =
  "export const createMiddleware = (...args) => require('./http/node.js').createMiddleware(...args)"

export async function buildTypeScript(entries, release) {
  for (const { folder } of [CJS, ESM]) rmSync(folder, { recursive: true, force: true })
  write(join(CJS.folder, 'package.json'), '{ "type": "commonjs" }\n')
  const linked = Object.entries(entries).flatMap(([name, entry]) =>
    Object.keys(RUNTIMES).flatMap((runtime) =>
      entry[runtime] ? link(name, entry, runtime, release) : [],
    ),
  )
  const shared = [CJS, ESM].map((format) => compileShared(entries, format))
  await Promise.all([...linked, ...shared, buildCli(entries)])
  declareTypes()
}

/** Every module that is the same for all engines, file for file. */
function compileShared(entries, { folder, format, platform }) {
  const sources = Object.values(entries).map(({ source }) => join(SRC, `${source}.ts`))
  const entryPoints = readdirSync(SRC, { recursive: true })
    .filter((file) => file.endsWith('.ts') && !UNSHARED.includes(file.split(sep)[0]))
    .map((file) => join(SRC, file))
    .filter((file) => !sources.includes(file))
  return build({ entryPoints, outdir: folder, outbase: SRC, format, platform, target: 'es2022' })
}

/** One entry's source and one runtime's loader in one file, which imports the shared modules. */
function link(name, entry, runtime, release) {
  const { folder, format, platform } = RUNTIMES[runtime]
  const variant = `../wasm/${entry[runtime]}`
  const links = {
    '#runtime': { path: join(SRC, 'runtimes', `${runtime}.ts`) },
    ...(runtime === 'node' && { './http/node.js': { path: 'http/node.js', namespace: 'lazy' } }),
    '#glue': { path: entry[runtime], namespace: 'glue' },
    '#packed-wasm': { path: entry[runtime], namespace: 'packed' },
    '#wasm': { path: `${variant}.wasm`, external: true },
  }
  const resolve = ({ kind, namespace, path, resolveDir }) => {
    if (kind === 'entry-point') return undefined
    if (namespace === 'lazy') return { path, external: true }
    if (links[path] || !path.startsWith('.')) return links[path] ?? { path, external: true }
    const shared = relative(SRC, join(resolveDir, path)).replaceAll(sep, '/')
    return { path: `./${shared}`, external: true }
  }
  const setup = (bundler) => {
    bundler.onResolve({ filter: /./ }, resolve)
    bundler.onLoad({ filter: /./, namespace: 'glue' }, wrapGlue)
    bundler.onLoad({ filter: /./, namespace: 'lazy' }, () => ({ contents: LAZY_MIDDLEWARE }))
    bundler.onLoad({ filter: /./, namespace: 'packed' }, ({ path }) => packWasm(path, release))
  }
  return build({
    entryPoints: [join(SRC, `${entry.source}.ts`)],
    outfile: join(folder, `${name}.${runtime}.js`),
    bundle: true,
    format,
    platform,
    target: 'es2022',
    define: { WASM_PATH: JSON.stringify(`${variant}.wasm`), PREFER_ADDON: String(entry.addon) },
    plugins: [{ name: 'link', setup }],
  })
}

/** wasm-bindgen keeps its instance in module variables. In a function, there can be several. */
function wrapGlue({ path: variant }) {
  const file = join(LIB, 'wasm', `${variant}.js`)
  const source = existsSync(file) ? readFileSync(file, 'utf8') : ''
  const { code } = transformSync(source, { format: 'iife', globalName: 'glue' })
  return { contents: `export function newGlue() {\n${code}return glue\n}` }
}

/** Text is all that every bundler takes without a setting. Compressed, it is under half the wasm. */
function packWasm(variant, release) {
  const file = join(LIB, 'wasm', `${variant}.wasm`)
  const params = { [constants.BROTLI_PARAM_QUALITY]: release ? 11 : 1 }
  const packed = brotliCompressSync(existsSync(file) ? readFileSync(file) : '', { params })
  return { contents: packed.toString('base64'), loader: 'text' }
}

function declareTypes() {
  const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'))
  const folder = join(LIB, 'types')
  const flags = ['--noEmit', 'false', '--declaration', '--emitDeclarationOnly', '--outDir', folder]
  run(process.execPath, [join(typescript, 'bin', 'tsc'), '-p', PACKAGE, ...flags], 'inherit')
  for (const name of UNSHARED) rmSync(join(folder, name), { recursive: true })
  for (const format of [CJS, ESM]) cpSync(folder, format.folder, { recursive: true })
  rmSync(folder, { recursive: true })
}
