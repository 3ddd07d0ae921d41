// `farebox serve`: starts the parts, and stops them in order.

import { FOREGROUND } from '../../driver/options.js'
import { Service } from '../../driver/service.js'
import { runtime } from '../../runtime.js'
import type { Store } from '../../stores/store.js'
import { openStore } from '../stores/open.js'
import { Api } from './api/proxy.js'
import type { Command } from './child.js'
import { within } from './clock.js'
import { childEnvironment } from './environment.js'
import { Front } from './front.js'
import { report } from './log.js'
import { Endpoint } from './mcp/endpoint.js'
import { Metrics } from './metrics.js'
import { Pages } from './pages.js'
import { startProgram } from './program.js'
import { Remote } from './remote.js'
import { type ServeFlags, Settings } from './settings.js'
import { Shop } from './shop.js'
import { Supervisor } from './supervisor.js'

/** After the drain, for settlements and their records. The next start finishes any that are left. */
const SETTLE_MS = 8000

export async function serve(words: string[], flags: ServeFlags): Promise<void> {
  const settings = await Settings.read(words, flags)
  const core = settings.checking(
    () => new Service(runtime, 'gateway', { ...settings.forGateway(), [FOREGROUND]: true }),
  )
  const { store, name: storeName, close: closeStore } = await openNamedStore(settings)
  const underWay = new Set<Promise<unknown>>()
  const keep = (work: Promise<unknown>) => {
    const forget = () => underWay.delete(work)
    underWay.add(work)
    work.then(forget, forget)
  }
  const finished = async () => {
    while (underWay.size > 0) await Promise.allSettled(underWay)
  }

  // Whoever read the log may have gone.
  process.stderr.on('error', () => {})
  const shop = new Shop({ core, settings, store, metrics: new Metrics(), keep })
  const { plan } = shop
  const command = commandOf(settings)
  const remote = plan.upstream === null ? undefined : new Remote(plan.upstream)
  const backend = plan.isMcp
    ? new Endpoint(shop, remote ?? (command as Command))
    : new Api(shop, remote as Remote)
  const program =
    remote && command && new Supervisor(() => startProgram(command, remote), shop.metrics)
  await program?.start()
  await backend.start()
  const front = new Front(shop, backend, new Pages(shop, backend, store), keep)
  const origin = await front.listen()
  const stopping = Promise.race([nextSignal(), firstBug()])

  const url = plan.isMcp ? `${origin}/mcp` : origin
  console.log(flags.json ? JSON.stringify({ url }) : welcome(url, shop, storeName))
  // A wrong facilitator would otherwise be found by the first buyer.
  void shop.gate.selfTest().then(({ checks }) => {
    const faults = new Set(checks.filter(({ ok }) => !ok).map((it) => `${it.name}: ${it.detail}`))
    for (const fault of faults) report(`A check at start failed. ${fault}`)
  })

  await stopping
  report('Stopping once the requests under way are answered.')
  front.stopListening()
  backend.beginDrain()
  await within(plan.drainMs, Promise.race([finished(), nextSignal()]))
  // A run that fails now costs its buyer nothing, and the gate has time to say so.
  await Promise.all([backend.close().then(() => program?.stop()), within(SETTLE_MS, finished())])
  closeStore()
  process.exit()
}

/** The listeners stay, so that a further signal cannot cut off a settlement. */
const nextSignal = () =>
  new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve))

/** A bug ends the process too, but only after the payments under way. */
const firstBug = () =>
  new Promise((resolve) => {
    process.on('uncaughtException', (error) => {
      report(`A bug stops the gateway: ${error?.stack ?? error}`)
      process.exitCode = 1
      resolve(error)
    })
  })

async function openNamedStore({ options: { store, prefix } }: Settings) {
  if (typeof store === 'string') return openStore(store, { prefix: prefix?.toString() })
  const name = store ? 'your own' : 'the default: a file for real money, and memory on a testnet'
  return { store: store as Store | undefined, name, close() {} }
}

function commandOf(settings: Settings): Command | undefined {
  const words = settings.options.command as string[] | undefined
  if (!words) return undefined
  const { env, withheld } = childEnvironment(settings)
  if (withheld.length > 0) report(`The command does not get the gate's ${withheld.join(', ')}.`)
  return { words, env }
}

function welcome(url: string, shop: Shop, storeName: string): string {
  const { rules, pages } = shop.plan
  const priceOf = (at: number) => {
    const [tag] = shop.priceTags(at)
    return tag
      ? `${tag.amountFormatted ?? 'a varying amount of'} ${tag.symbol ?? tag.asset}`
      : 'free'
  }
  const tags = rules.flatMap((_, at) => shop.priceTags(at))
  const recipients = tags.map((tag) => `${Object(tag).payTo} on ${tag.network}`)
  const rows = [
    ...rules.map(({ name }, at) => [name, priceOf(at)]),
    ...pages.filter(([page]) => page !== 'mcp').map(([, path]) => [path, "the gateway's own"]),
    ...[...new Set(recipients)].map((it) => ['Paid to', it]),
    ['Store', storeName],
  ]
  const width = Math.max(...rows.map(([name = '']) => name.length))
  const lines = rows.map(([name = '', text]) => `  ${name.padEnd(width)}  ${text}`)
  return [`Listening on ${url}`, ...lines].join('\n')
}
