// The operations that the core asks for and no request waits for. docs/engine.md describes them.

import type { Runtime } from '../engine.js'
import { isMemoryStore } from '../stores/memory.js'
import type { Host } from './host.js'
import type { Callback } from './options.js'
import { enlist, newSweeper, wake } from './sweeps.js'

type Drive = (operation: string, input: unknown, isBackground: boolean) => Promise<unknown>

/** After a failure of the engine itself, the next payment starts another. */
const ignore = () => {}

/** Only a Worker's request can wait, so it is given each promise, and shares nothing with others. */
function inWorker(drive: Drive): Record<string, Callback> {
  const after = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms))
  return {
    watch: () => drive('watch', null, false),
    follow: (input) => drive('follow', input, false),
    wake: (ms) => after(ms).then(() => drive('sweep', null, false)),
  }
}

/** Gives a service's callbacks. A gate comes with its options, as JSON. */
export function startBackground(
  runtime: Runtime,
  host: Host,
  drive: Drive,
  gateOptions: string | undefined,
): Record<string, Callback> {
  if (runtime.name === 'workerd') return inWorker(drive)
  const run = async (operation: string, input: unknown = null) => drive(operation, input, true)
  // It lasts for minutes, so no `waitUntil` hears of it.
  const watch = () => void run('watch').catch(ignore)
  if (gateOptions === undefined) return { watch }
  const sweep = () => run('sweep').then(ignore, ignore)
  const gate = newSweeper(host.books ?? host.store, gateOptions, sweep)
  enlist(gate, runtime.name === 'node' && !isMemoryStore(host.store))
  return { watch, follow: (input) => run('follow', input), wake: (ms) => wake(gate, ms) }
}
