// The packed tarball in single-file bundles, which run where there is no node_modules.

import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { after, test } from 'node:test'
import { wrapFetchWithPayment } from '@x402/fetch'
import { build } from 'esbuild'
import { openDoc } from '../rig/docs.mjs'
import { newDataFolder, officialClient, root, startRig } from '../rig/index.mjs'
import { receiptOf } from '../seller/http/buyer.mjs'
import { newProject, packed, soldBy } from './project.mjs'

const { chain, gateOptions, stop } = await startRig({ chainId: 8453 })
after(stop)
const buyer = await chain.newBuyer()
const project = newProject()
await project.npmInstall(packed('farebox-*.tgz'))
const elsewhere = newProject({ FAREBOX_DATA_DIR: newDataFolder() })

/** Gives the engines' files that went into it. Express comes from the checkout. */
async function bundle(entry, name, options) {
  const { metafile, warnings } = await build({
    entryPoints: [join(project.folder, entry)],
    outfile: join(elsewhere.folder, name),
    bundle: true,
    platform: 'node',
    nodePaths: [join(root, 'node_modules')],
    metafile: true,
    ...options,
  })
  assert.deepEqual(warnings, [])
  const names = Object.keys(metafile.inputs).filter((path) => path.includes('/farebox/'))
  return names.map((path) => basename(path)).filter((it) => /\.(bundled|node|wasm)\b/.test(it))
}

function writeProgram(name, ...lines) {
  writeFileSync(join(project.folder, name), lines.join('\n'))
  return name
}

/** What API Gateway sends for a REST API and for an HTTP API. */
const EVENTS = {
  v1: ({ pathname, host }, headers) => ({
    resource: '/{proxy+}',
    path: pathname,
    httpMethod: 'GET',
    headers: { Host: host, ...headers },
    multiValueHeaders: Object.fromEntries(
      Object.entries({ Host: host, ...headers }).map(([name, value]) => [name, [value]]),
    ),
    queryStringParameters: null,
    multiValueQueryStringParameters: null,
    pathParameters: { proxy: pathname.slice(1) },
    requestContext: {
      stage: 'prod',
      path: `/prod${pathname}`,
      identity: { sourceIp: '127.0.0.1' },
    },
    body: null,
    isBase64Encoded: false,
  }),
  v2: ({ pathname, host }, headers) => ({
    version: '2.0',
    routeKey: '$default',
    rawPath: pathname,
    rawQueryString: '',
    headers: { host, ...headers },
    requestContext: {
      stage: '$default',
      http: { method: 'GET', path: pathname, protocol: 'HTTP/1.1', sourceIp: '127.0.0.1' },
    },
    isBase64Encoded: false,
  }),
}

/** Express's own modules call `require`. */
const FOR_EXPRESS = `import { createRequire } from 'node:module'
const require = createRequire(import.meta.url)`

for (const [name, options] of Object.entries({
  'lambda.cjs': { format: 'cjs' },
  'lambda.mjs': { format: 'esm', banner: { js: FOR_EXPRESS } },
})) {
  test(`the manual's function is paid as ${name}, from a cold start each time`, async () => {
    const entry = writeProgram(
      'lambda.js',
      "import { createPaymentGate } from 'farebox'",
      `const gate = createPaymentGate(${JSON.stringify(gateOptions())})`,
      openDoc('docs/frameworks.md').example('Bundles', 'js'),
    )
    assert.deepEqual(await bundle(entry, name, options), ['index.bundled.js'])
    for (const eventOf of Object.values(EVENTS)) {
      async function gateway({ url, headers }) {
        const event = JSON.stringify(eventOf(new URL(url), Object.fromEntries(headers)))
        const reply = JSON.parse(await elsewhere.run('node', 'invoke.mjs', `./${name}`, event))
        return new Response(reply.body, { status: reply.statusCode, headers: reply.headers })
      }
      const pay = wrapFetchWithPayment(gateway, officialClient(buyer))
      const response = await pay('https://shop.example/forecast')
      assert.equal(await response.text(), `Clear skies for ${buyer.address}.`)
      const { transaction } = (await chain.transfers({ from: buyer.address })).at(-1)
      assert.equal(receiptOf(response).transaction, transaction)
    }
  })
}

test('an ES module needs no banner for any entry, which all share their classes', async () => {
  const entry = writeProgram(
    'entries.js',
    readFileSync(join(project.folder, 'import.mjs'), 'utf8'),
    `import assert from 'node:assert/strict'
    import { createCheckoutTools } from 'farebox/checkout'
    import { payments } from 'farebox/fastify'
    import { postgresStore } from 'farebox/postgres'
    import { redisStore } from 'farebox/redis'
    import { sqliteStore } from 'farebox/sqlite'
    import * as wasm from 'farebox/wasm'
    assert.equal(wasm.createPaymentGate, farebox.createPaymentGate)
    for (const make of [createCheckoutTools, payments, postgresStore, redisStore, sqliteStore]) {
      await assert.rejects(async () => make(''), farebox.ConfigError)
    }`,
  )
  const engines = await bundle(entry, 'entries.mjs', { format: 'esm' })
  assert.deepEqual(engines.sort(), ['checkout.bundled.js', 'index.bundled.js'])
  assert.deepEqual(await elsewhere.sell('node', 'entries.mjs'), soldBy('wasm'))
})

test('a bundler without the condition "module" is told the fix', async () => {
  const entry = writeProgram('bare.js', "import 'farebox'")
  await bundle(entry, 'bare.cjs', { conditions: [] })
  await assert.rejects(elsewhere.run('node', 'bare.cjs'), /add "module".*ENGINE_MISSING/s)
})
