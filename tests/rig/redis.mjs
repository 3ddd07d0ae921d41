import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startChild } from './child.mjs'
import { freePort } from './http.mjs'
import { until } from './wait.mjs'

/** Starts an empty `redis-server` that writes nothing to disk. */
export async function startRedis(extraArgs = []) {
  const port = await freePort()
  const args = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', ...extraArgs]
  const ready = /Ready to accept connections/
  const { stop } = await startChild('redis-server', args, { ready, cwd: tmpdir() })
  return { port, url: `redis://127.0.0.1:${port}`, stop }
}

/** Starts a cluster of three nodes, which share the slots evenly. */
export async function startRedisCluster() {
  const { Redis } = await import('ioredis')
  const folder = mkdtempSync(join(tmpdir(), 'farebox-'))
  async function startNode(slots) {
    const bus = await freePort()
    const server = await startRedis([
      ...['--cluster-enabled', 'yes', '--cluster-port', `${bus}`],
      ...['--cluster-announce-ip', '127.0.0.1'],
      ...['--cluster-config-file', join(folder, `nodes-${bus}.conf`)],
    ])
    const admin = new Redis(server.url)
    await admin.call('CLUSTER', 'ADDSLOTSRANGE', ...slots)
    return { ...server, bus, admin }
  }
  const nodes = []
  for (const first of [0, 5462, 10924]) {
    const node = await startNode([first, Math.min(first + 5461, 16383)])
    for (const { port, bus } of nodes)
      await node.admin.call('CLUSTER', 'MEET', '127.0.0.1', port, bus)
    nodes.push(node)
  }
  for (const { admin } of nodes) {
    await until(async () => (await admin.call('CLUSTER', 'INFO')).includes('cluster_state:ok'))
    admin.disconnect()
  }
  return {
    port: nodes[0].port,
    url: nodes[0].url,
    urls: nodes.map(({ url }) => url),
    async stop() {
      await Promise.all(nodes.map(({ stop }) => stop()))
      rmSync(folder, { recursive: true })
    },
  }
}
