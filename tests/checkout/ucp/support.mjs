import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { after } from 'node:test'
import { promisify } from 'node:util'
import { memoryStore } from 'farebox'
import { compile } from '../../../bindings-js/build/engines.mjs'
import { startMerchant } from '../../../examples/merchant/merchant.mjs'
import { listen } from '../../rig/http.mjs'
import { python } from '../../rig/paths.mjs'

const load = (path) => createRequire(import.meta.url)(`../../../bindings-js/lib/${path}`)
const { Service } = load('cjs/driver/service.js')
export const { publicFetch } = load('cjs/driver/public-fetch.js')
export const { exchange, httpFailure } = load('cjs/driver/http.js')
export const engine = load(`native/${process.platform}-${process.arch}.node`)

/** The UCP client by itself. See `driver/`. */
const driver = { exports: {} }
process.dlopen(driver, compile('farebox-ucp-driver', ['--quiet']))
const runtime = {
  name: 'node',
  backend: 'native',
  engine: { ...engine, Service: driver.exports.Service },
  publicFetch,
}

const running = []
after(() => Promise.all(running.map((server) => server.stop())))

/** Stops a server when the test file ends. */
export async function keep(starting) {
  const server = await starting
  running.push(server)
  return server
}

/** The UCP client, with its profiles served on loopback. */
export async function startPlatform(options = {}) {
  const { url } = await keep(
    listen(async ({ url: path }, response) => {
      const profile = await service.run('profile', { path })
      response.writeHead(profile ? 200 : 404).end(profile ?? '')
    }),
  )
  const reports = []
  const service = new Service(runtime, 'ucp', {
    publicUrl: url,
    allowPrivateAddresses: true,
    store: memoryStore(),
    onError: (_, { code }) => reports.push(code),
    ...options,
  })
  const profile = async (version) => (await fetch(`${url}/ucp/${version}.json`)).json()
  return { url, reports, profile, at: (merchant) => callsTo(service, merchant) }
}

function callsTo(service, merchant) {
  const run = (operation, input, key = randomUUID()) =>
    service.run(operation, { merchant, key, ...input })
  return {
    check: () => run('check'),
    create: (checkout = cart('ebook'), key) => run('create', { checkout }, key),
    get: (id) => run('get', { id }),
    update: (current, checkout) => run('update', { current, checkout }),
    complete: ({ id, handlers }, token = 'good', key) => {
      const card = { id: 'card_1', handlerId: handlers[0].id, brand: 'visa', lastDigits: '4242' }
      const instrument = { ...card, credential: { type: 'token', token } }
      return run('complete', { id, instrument }, key)
    },
    cancel: (id) => run('cancel', { id }),
    order: (id) => run('order', { id }),
  }
}

/** A merchant that checks every signature, and a platform's calls to it. */
export async function visit(merchantOptions, platformOptions) {
  const merchant = await keep(startMerchant({ verifySignatures: true, ...merchantOptions }))
  const options =
    typeof platformOptions === 'function' ? platformOptions(merchant) : platformOptions
  const platform = await startPlatform(options)
  const requests = (operation) => merchant.traffic.filter((each) => each.operation === operation)
  return { merchant, platform, requests, ucp: platform.at(merchant.url) }
}

export const cart = (...ids) => ({ line_items: ids.map((id) => ({ item: { id }, quantity: 1 })) })

const ADDRESS = {
  street_address: '1 Example Street',
  address_locality: 'Springfield',
  address_region: 'IL',
  postal_code: '62701',
  address_country: 'US',
}

/** As an agent would write it: with none of the ids that UCP's versions ask for. */
export function shipped(checkout, option) {
  const groups = option && [{ selected_option_id: option }]
  const methods = [{ type: 'shipping', destinations: [ADDRESS], groups }]
  return { ...checkout, fulfillment: { methods } }
}

export const totalOf = ({ totals }) => totals.find(({ type }) => type === 'total').amount

export function assertFails({ failure }, expected) {
  assert.partialDeepStrictEqual(failure, expected)
}

/** Has ucp-sdk judge `{ version, platform, traffic }`. */
export async function validate(record) {
  const running = promisify(execFile)(python, [join(import.meta.dirname, 'validate.py')])
  running.child.stdin.end(JSON.stringify(record))
  return JSON.parse((await running).stdout)
}
