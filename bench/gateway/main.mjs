// What `farebox serve` spends on a free call, and its memory while 200 MB go to a slow reader.

import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { Agent, request } from 'node:http'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { cli, listen, sign, startChild, startRig } from '../../tests/rig/index.mjs'
import { median } from '../timing.mjs'
import { printTable, round, script, verdict } from '../tools.mjs'

const [WARM_UP_ROUNDS, ROUNDS, BATCH] = [5, 9, 500]
const BLOCK = Buffer.alloc(50_000, 'farebox')
const STREAM_BYTES = 200e6
/** The reader rests this long after each megabyte, so the upstream is always ahead of it. */
const REST_MS = 20
/** Some seconds after its first `fetch`, Node takes about 16 MiB to optimise that one's parser. */
const COMPILE_MS = 6000

const agent = new Agent({ keepAlive: true })

async function open(url, { body, ...options } = {}) {
  const [response] = await once(request(url, { agent, ...options }).end(body), 'response')
  return response
}

async function call(url, options) {
  const response = await open(url, options)
  const text = Buffer.concat(await response.toArray()).toString()
  if (!text.includes('Clear skies')) throw new Error(`A call was answered with ${text}`)
}

async function startGateway(rig, scratch, args) {
  // The limit is counted as usual, and never reached.
  const config = join(scratch, 'gateway.json')
  const { amount: _, ...options } = rig.gateOptions()
  writeFileSync(config, JSON.stringify({ ...options, port: 0, rateLimit: 60_000_000 }))
  const node = ['--import', pathToFileURL(script('gateway/probe.mjs')).href]
  const words = [...node, cli, 'serve', '--json', '--config', config, ...args]
  const child = await startChild(process.execPath, words, { ready: /^{"url":.*}$/m })
  const probe = child.output().match(/^probe (\S+)/m)[1]
  const usage = async () => JSON.parse(Buffer.concat(await (await open(probe)).toArray()))
  return { ...JSON.parse(child.match[0]), usage, stop: child.stop }
}

/** Microseconds of the gateway's whole process, for calls that come one at a time. */
async function cpuPerCall(gateway, send) {
  const rounds = []
  while (rounds.length < WARM_UP_ROUNDS + ROUNDS) {
    const before = await gateway.usage()
    for (let count = 0; count < BATCH; count++) await send()
    rounds.push(((await gateway.usage()).cpuMicros - before.cpuMicros) / BATCH)
  }
  return median(rounds.slice(WARM_UP_ROUNDS))
}

/** The most resident memory in each quarter of the stream, in MiB, after what it was before. */
async function memoryOfStream(gateway, path, headers) {
  const peaks = [(await gateway.usage()).rss, 0, 0, 0, 0]
  const [response, hash] = [await open(gateway.url + path, { headers }), createHash('sha1')]
  let [read, rests] = [0, 0]
  for await (const chunk of response) {
    hash.update(chunk)
    read += chunk.length
    if (read < (rests + 1) * 1e6) continue
    const quarter = 1 + Math.floor((4 * rests++ * 1e6) / STREAM_BYTES)
    peaks[quarter] = Math.max(peaks[quarter], (await gateway.usage()).rss)
    await sleep(REST_MS)
  }
  const expected = createHash('sha1')
  for (const block of blocks()) expected.update(block)
  if (hash.digest('hex') !== expected.digest('hex'))
    throw new Error(`${path} did not arrive whole.`)
  return peaks.map((bytes) => bytes / 2 ** 20)
}

function* blocks() {
  for (let sent = 0; sent < STREAM_BYTES; sent += BLOCK.length) yield BLOCK
}

function mcpCall(url) {
  const version = '2026-07-28'
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': version,
    'io.modelcontextprotocol/clientCapabilities': {},
  }
  const params = { name: 'forecast', arguments: { city: 'Oslo' }, _meta }
  const headers = {
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'mcp-protocol-version': version,
    'mcp-method': 'tools/call',
    'mcp-name': 'forecast',
  }
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params })
  return () => call(url, { method: 'POST', headers, body })
}

export async function measureGateway(scratch) {
  const rig = await startRig()
  const upstream = await listen(({ url }, response) =>
    url.endsWith('/stream') ? Readable.from(blocks()).pipe(response) : response.end('Clear skies.'),
  )
  const routes = [upstream.url, '--free', 'GET /free/*', '--price', 'GET /paid/*=0.05']
  const tools = ['--free', 'forecast', '--', process.execPath, script('gateway/server.mjs')]
  async function measure(args, work) {
    const gateway = await startGateway(rig, scratch, args)
    return work(gateway).finally(gateway.stop)
  }

  const cpu = [
    ['HTTP', await measure(routes, (it) => cpuPerCall(it, () => call(`${it.url}/free/forecast`)))],
    ['MCP, over stdio', await measure(tools, (it) => cpuPerCall(it, mcpCall(it.url)))],
  ]
  printTable(
    ['A free call', "The gateway's CPU time", 'Target'],
    cpu.map(([name, micros]) => [name, `${round(micros)} µs`, verdict('1 ms', micros < 1000)]),
  )

  async function paymentFor(url) {
    const challenge = JSON.parse(atob((await open(url)).resume().headers['payment-required']))
    const payment = await sign(await rig.chain.newBuyer(), challenge)
    return { 'payment-signature': btoa(JSON.stringify(payment)) }
  }
  async function paidStream(gateway) {
    const first = `${gateway.url}/paid/forecast`
    await call(first, { headers: await paymentFor(first) })
    await sleep(COMPILE_MS)
    return memoryOfStream(gateway, '/paid/stream', await paymentFor(`${gateway.url}/paid/stream`))
  }
  const memory = [
    ['Free', await measure(routes, (it) => memoryOfStream(it, '/free/stream'))],
    ['Paid', await measure(routes, paidStream)],
  ]
  // A leak would add 95 MiB in the second half.
  const isFlat = ([, first, second, ...rest]) => Math.max(...rest) - Math.max(first, second) < 16
  printTable(
    ['A stream of 200 MB', 'Before', 'To 50 MB', 'To 100 MB', 'To 150 MB', 'To 200 MB', 'Target'],
    memory.map(([name, peaks]) => [
      name,
      ...peaks.map((it) => `${round(it)} MiB`),
      verdict('Flat', isFlat(peaks)),
    ]),
  )
  agent.destroy()
  await Promise.all([upstream.stop(), rig.stop()])
}
