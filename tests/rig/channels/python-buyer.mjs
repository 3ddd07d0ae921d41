import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { pythonMcp1 } from '../paths.mjs'

/** The official Python buyer, paying by channel alone. It is slow to start, and works in order. */
export function pythonChannelBuyer(chain, buyer, { deposit, salt } = {}) {
  const child = spawn(pythonMcp1, [join(import.meta.dirname, 'channel_buyer.py')], {
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  const closed = once(child, 'close')
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  const write = (message) => child.stdin.write(`${JSON.stringify(message)}\n`)
  const { rpcUrl, network } = chain
  write({ key: buyer.key, rpcUrl, network, deposit: deposit?.toString(), salt })

  async function ask(command, ...args) {
    write({ command, args })
    const { done, value } = await lines.next()
    if (done) throw new Error('The Python buyer ended.')
    const { result, error } = JSON.parse(value)
    if (error) throw new Error(error)
    return result
  }

  return {
    /** Gives `{ status, headers, body, receipt }`. */
    fetch: (url, { method = 'GET', headers, body } = {}) =>
      ask('fetch', url, method, headers, body),
    callTool: (url, { name, arguments: input = {} }) => ask('call_tool', url, name, input),
    refund: (url, units) => ask('refund', url, units?.toString()),
    async stop() {
      child.kill()
      await closed
    },
  }
}
