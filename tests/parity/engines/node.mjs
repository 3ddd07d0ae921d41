// Plays the cases through the TypeScript API. Usage: node.mjs <entry point> <its backend>

import assert from 'node:assert/strict'
import { json } from 'node:stream/consumers'
import { setImmediate } from 'node:timers/promises'
import { CHECKOUT_OPERATIONS, createCheckout } from './checkout.mjs'
import { PAYER_OPERATIONS } from './payer.mjs'
import { Script } from './script.mjs'
import { webOperations } from './web.mjs'

const farebox = await import(process.argv[2])
assert.equal(farebox.backend, process.argv[3])

const SERVICES = {
  // Background work goes by real timers, so its effects would fall anywhere in a trace.
  gate: (options) =>
    farebox.createPaymentGate({ ...options, [Symbol.for('farebox.foreground')]: true }),
  payer: farebox.createPayer,
  facilitator: farebox.createFacilitator,
  checkout: createCheckout,
}

const OPERATIONS = {
  ...PAYER_OPERATIONS,
  ...webOperations(farebox, revive),
  ...CHECKOUT_OPERATIONS,
  challenge: (gate, { url }) => gate.challenge(url),
  verify: (gate, { payment }) => gate.verify(payment),
  verifyObject: (gate, { payment }) => gate.verifyObject(payment),
  selfTest: (gate) => gate.selfTest(),
  sales: (gate, query) => gate.sales(query),
  totals: (gate, query) => gate.totals(query),
  refund: (gate, { id, ...options }) => gate.refund(id, options),
  reconcileSales: (gate) => gate.reconcile(),
  claimChannels: (gate) => gate.claimChannels(),
  supported: (facilitator) => facilitator.supported(),
  facilitatorVerify: (facilitator, { request }) => facilitator.verify(request),
  settle: (facilitator, { request }) => facilitator.settle(request),
  mcp: (gate, { params, headers, usage, ...tool }, script) => {
    const fulfill = ({ params: _, charge, ...run }) => {
      if (usage !== undefined) charge(usage)
      return script.call('run', run)
    }
    return farebox
      .createMcpPaymentTool({ gate, fulfill, ...tool })
      .handleToolCall(params, { headers })
  },
}

/** For the functions that take more than one. */
const ARGUMENTS = { toMcpPaymentResponse: ({ content, receipt }) => [content, receipt] }

function revive(value, script) {
  if (typeof value !== 'object' || value === null) return value
  if (value.$call) return (argument) => script.call(value.$call, argument)
  if (value.$observe) return (event) => script.observe(value.$observe, event)
  if (Array.isArray(value)) return value.map((item) => revive(item, script))
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, revive(item, script)]))
}

function create(script) {
  const { service, options, store } = script.scene
  return SERVICES[service]({
    ...revive(options, script),
    store: store === 'memory' ? farebox.memoryStore() : { get: script.get, swap: script.swap },
    now: () => script.clock,
    random: script.random,
    onError: (_, fault) => script.observe('onError', fault),
    async fetch(url, { method, headers, body }) {
      const reply = script.http(method, url, [...new Headers(headers)], body ?? '')
      if (!reply.fails) return new Response(reply.body, { status: reply.status })
      const [code, syscall] =
        reply.fails === 'unsent' ? ['ECONNREFUSED', 'connect'] : ['ECONNRESET']
      throw new TypeError('fetch failed', { cause: Object.assign(new Error(), { code, syscall }) })
    },
  })
}

async function play(scene) {
  const script = new Script(scene)
  let service
  for (const step of scene.steps) {
    script.begin(step)
    try {
      if (step.operation) service ??= create(script)
      const value = step.operation
        ? await OPERATIONS[step.operation](service, step.input, script)
        : farebox[step.function](...(ARGUMENTS[step.function]?.(step.input) ?? [step.input]))
      script.trace.results.push({ value })
    } catch (error) {
      if (!(error instanceof farebox.FareboxError)) throw error
      const { name, code, message, retryAfterSeconds = null } = error
      script.trace.results.push({ error: { name, code, message, retryAfterSeconds } })
    }
  }
  return script.trace
}

const { cases, realTime, atOnce } = await json(process.stdin)
Date.now = () => realTime
const traces = []
const waiting = cases.entries()
const player = async () => {
  for (const [index, scene] of waiting) {
    traces[index] = await play(scene)
    await setImmediate() // Lets the timers of other cases fire.
  }
}
await Promise.all(Array.from({ length: atOnce }, player))
console.log(JSON.stringify(traces))
