// Starts `farebox serve` on the rig's chain, and buys from it with the official clients.

import { writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { after } from 'node:test'
import * as v2 from '@modelcontextprotocol/client'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import * as types from '@modelcontextprotocol/sdk/types.js'
import { wrapFetchWithPayment } from '@x402/fetch'
import {
  cli,
  newAddress,
  newDataFolder,
  officialClient,
  root,
  sign,
  startChild,
} from '../rig/index.mjs'

export const METRICS_TOKEN = 'a-token-for-metrics'
export const EVERYTHING = join(
  root,
  'node_modules/@modelcontextprotocol/server-everything/dist/index.js',
)

/** For a gateway that is never paid. Nothing listens on the port. */
export const NO_RIG = {
  facilitator: { url: 'http://127.0.0.1:1' },
  chain: { rpcUrl: 'http://127.0.0.1:1' },
}

export const flagsFor = ({ chain, facilitator }, payTo = newAddress()) => [
  ...['--pay-to', payTo, '--chain', 'base-sepolia', '--port', '0'],
  ...['--facilitator', facilitator.url, '--rpc-url', chain.rpcUrl],
]

export const rules = (flag, ...texts) => texts.flatMap((text) => [`--${flag}`, text])

export function saved(name, text) {
  const path = join(newDataFolder(), name)
  writeFileSync(path, text)
  return path
}

const running = new Set()
after(() => Promise.all([...running].map((stop) => stop())))

/** It ends with the test file, or at `stop()`. */
export async function startGateway(
  rig,
  args,
  { config, env, payTo = newAddress(), node = [] } = {},
) {
  const file = config ? ['--config', saved('farebox.json', JSON.stringify(config))] : []
  const all = [...node, cli, 'serve', '--json', ...flagsFor(rig, payTo), ...file, ...args]
  const child = await startChild(process.execPath, all, {
    ready: /^{"url":.*}$/m,
    env: { FAREBOX_METRICS_TOKEN: METRICS_TOKEN, ...env },
  })
  running.add(child.stop)
  // A crash would otherwise show only as a refused connection.
  child.exited.then((status) => status && console.error(child.output()))
  const { url } = JSON.parse(child.match[0])
  const at = (path) => new URL(path, url).href
  async function metrics() {
    const headers = { authorization: `Bearer ${METRICS_TOKEN}` }
    return (await fetch(at('/_farebox/metrics'), { headers })).text()
  }
  return {
    ...child,
    url,
    at,
    payTo,
    metrics,
    gauge: async (name) =>
      Number((await metrics()).match(new RegExp(`^farebox_${name} (\\d+)`, 'm'))?.[1] ?? 0),
    earned: async () => Number(await rig.chain.balanceOf(payTo)),
  }
}

/** Sends the target as it is spelt, which `fetch` would not. */
export function send(url, path, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { path, ...options }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString()
      resolve({ status: response.statusCode, headers: response.headers, text })
    })
    sent.on('error', reject).end(body)
  })
}

export const fetchAs = (buyer) => wrapFetchWithPayment(fetch, officialClient(buyer))

export const decoded = (header) => JSON.parse(atob(header))

/** The headers that pay for one request, for a test that sends them itself. */
export async function paymentFor(buyer, url, init) {
  const challenge = decoded((await fetch(url, init)).headers.get('payment-required'))
  return { 'payment-signature': btoa(JSON.stringify(await sign(buyer, challenge))) }
}

/**
 * The 1.x client, or the 2.x one on the stateless protocol. With a `name` it answers questions by
 * that. `heard` has every question and notification.
 */
export async function connect(url, { stateless, name, headers, fetch } = {}) {
  const capabilities = name ? { elicitation: { form: {} }, sampling: {}, roots: {} } : {}
  const versionNegotiation = { mode: { pin: '2026-07-28' } }
  const info = { name: 'buyer', version: '1' }
  const client = stateless
    ? new v2.Client(info, { capabilities, versionNegotiation })
    : new Client(info, { capabilities })
  const heard = []
  const answers = [
    ['elicitation/create', types.ElicitRequestSchema, { action: 'accept', content: { name } }],
    [
      'sampling/createMessage',
      types.CreateMessageRequestSchema,
      { model: 'm', role: 'assistant', content: { type: 'text', text: name } },
    ],
    ['roots/list', types.ListRootsRequestSchema, { roots: [{ uri: `file:///${name}` }] }],
  ]
  for (const [method, schema, answer] of name ? answers : []) {
    client.setRequestHandler(stateless ? method : schema, (question) => {
      heard.push(question)
      return answer
    })
  }
  client.fallbackNotificationHandler = async (notification) => void heard.push(notification)
  const Transport = stateless ? v2.StreamableHTTPClientTransport : StreamableHTTPClientTransport
  const transport = new Transport(new URL(url), { requestInit: { headers }, fetch })
  await client.connect(transport)
  running.add(() => client.close())
  const { tools } = await client.listTools()

  const send = (params, options) =>
    stateless ? client.callTool(params, options) : client.callTool(params, undefined, options)
  const call = (name, args = {}, options) => send({ name, arguments: args }, options)
  async function withPayment(buyer, name, args = {}, _meta) {
    const payment = await sign(buyer, JSON.parse(textOf(await call(name, args))))
    return { name, arguments: args, _meta: { ..._meta, 'x402/payment': payment } }
  }
  const buy = async (buyer, name, args, options) =>
    send(await withPayment(buyer, name, args), options)
  return { client, transport, tools, heard, send, call, withPayment, buy }
}

export const textOf = (result) => result.content.map(({ text }) => text).join('\n')
export { receiptOf } from '../rig/shop.mjs'
