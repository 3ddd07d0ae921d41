// Throughput on each store, and the cost of a payment as the store fills.

import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { startRedis } from '../tests/rig/redis.mjs'
import { startWorker } from '../tests/rig/worker.mjs'
import { median } from './timing.mjs'
import { env, printTable, python, round, script } from './tools.mjs'

export const GROWTH_PAYMENTS = 50_000
const WINDOW = 10_000
const IN_FLIGHT = 16

/** Starts one replica for each job, and lets them all go at once. */
async function runReplicas(jobs) {
  const replicas = jobs.map((job) => {
    const [command, ...args] =
      job.engine === 'Python'
        ? [python, script('replica.py')]
        : [process.execPath, '--expose-gc', '--no-warnings', script('replica.mjs')]
    const stdio = ['pipe', 'pipe', 'inherit']
    const child = spawn(command, [...args, JSON.stringify(job)], { env, stdio })
    return { child, lines: createInterface(child.stdout)[Symbol.asyncIterator]() }
  })
  await Promise.all(replicas.map(({ lines }) => lines.next()))
  for (const { child } of replicas) child.stdin.end('go\n')
  return Promise.all(replicas.map(async ({ lines }) => JSON.parse((await lines.next()).value)))
}

async function throughput(job, open, replicas) {
  const { url: address, stop } = await open()
  const jobs = Array.from({ length: replicas }, (_, index) => ({
    ...job,
    address,
    first: index * job.count,
    inFlight: IN_FLIGHT,
  }))
  const results = await runReplicas(jobs).finally(stop)
  const millis = results.flatMap((result) => result.millis).sort((a, b) => a - b)
  const perSecond = millis.length / Math.max(...results.map(({ seconds }) => seconds))
  return `${round(perSecond)}/s, p99 ${round(millis[Math.floor(millis.length * 0.99)])} ms`
}

export async function measureLoad(path, scratch) {
  const stores = {
    memory: { label: 'Memory', count: 10_000, open: () => ({}) },
    sqlite: { label: 'SQLite', count: 2000, open: () => ({ url: join(scratch, randomUUID()) }) },
    redis: { label: 'Redis', count: 5000, open: startRedis },
  }
  const rows = []
  for (const engine of ['napi', 'Python']) {
    for (const [store, { label, count, open }] of Object.entries(stores)) {
      const job = { engine, store, path, count }
      rows.push([label, engine, await throughput(job, open, 1), await throughput(job, open, 2)])
    }
  }
  const openWorker = () =>
    startWorker('bench/workers/durable.mjs', { durableObjects: { PAYMENTS: 'FareboxStore' } })
  const durable = await throughput({ store: 'durable', path, count: 500 }, openWorker, 1)
  rows.push(['Durable Objects', 'workerd', durable, ''])
  printTable(['Store', 'Engine', 'One replica', 'Two replicas'], rows)
}

export async function measureGrowth(path) {
  const rows = []
  for (const engine of ['napi', 'wasm', 'Python']) {
    const job = { engine, store: 'memory', path, first: 0, count: GROWTH_PAYMENTS, inFlight: 1 }
    const [{ millis, grewBy }] = await runReplicas([job])
    const micros = (start) => `${round(1000 * median(millis.slice(start, start + WINDOW)))} µs`
    rows.push([
      engine,
      micros(0),
      micros(GROWTH_PAYMENTS - WINDOW),
      `${round(grewBy / 2 ** 20)} MiB`,
    ])
  }
  printTable(['Engine', 'Payments 1 to 10,000', '40,001 to 50,000', 'Memory added'], rows)
}
