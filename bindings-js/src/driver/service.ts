import type { Services } from '../boundary.generated.js'
import type { EngineService, Runtime, WaitUntil } from '../engine.js'
import { badOption, fromEngine } from '../errors.js'
import { startBackground } from './background.js'
import { withDefaultStore } from './default-store.js'
import { stepValue } from './functions.js'
import { type Host, takeHost, warnOnce } from './host.js'
import { signJwt } from './jwt.js'
import { RunMeter } from './meter.js'
import { type Callback, encodeOptions, FOREGROUND, membersOf } from './options.js'
import { type TaskContext, TaskDriver } from './task.js'

/** What a caller may add to one call. A Worker's `ctx` fits. */
export interface CallContext {
  /** Keeps the payment and its observers running after the client disconnects. */
  waitUntil?: WaitUntil | undefined
}

type Part<Operation, Name extends string> = Operation[Name & keyof Operation]
type Context = CallContext | null | undefined

/** An operation's last arguments. Its callbacks serve that one task. */
type Extras<Operation> = Operation extends { callbacks: infer Own }
  ? [context: Context, callbacks: Own]
  : [context?: Context]

/** An object in the core, with the host that performs its effects. */
export class Handle<Kind extends keyof Services> {
  readonly #service: EngineService
  readonly #host: Host
  readonly #callbacks: Map<string, Callback>
  #prices: [string, Callback][] | undefined

  constructor(service: EngineService, host: Host, callbacks: Map<string, Callback>) {
    this.#service = service
    this.#host = host
    this.#callbacks = callbacks
    for (const warning of JSON.parse(service.warnings())) warnOnce(warning)
  }

  /** Has a gate read the options of a tool, a route or an agent. Throws `ConfigError`. */
  prepare<Child extends 'tool' | 'route' | 'agent'>(
    kind: Child,
    options: Record<string, unknown>,
  ): Handle<Child> {
    const { json, callbacks } = encodeOptions(options)
    const child = throwingOurs(() => this.#service.prepare(kind, json))
    return new Handle(child, this.#host, new Map([...this.#callbacks, ...callbacks]))
  }

  run<Name extends keyof Services[Kind] & string>(
    operation: Name,
    input: Part<Services[Kind][Name], 'input'>,
    ...extras: Extras<Services[Kind][Name]>
  ): Promise<Part<Services[Kind][Name], 'output'>> {
    const [context, callbacks] = extras as unknown as [Context, TaskContext['callbacks']]
    try {
      const waitUntil =
        typeof context?.waitUntil === 'function' ? context.waitUntil.bind(context) : undefined
      if (!callbacks?.run || callbacks.charged) {
        return this.drive(operation, input, { callbacks, waitUntil }) as never
      }
      const meter = this.newMeter()
      const outcome = this.drive(operation, input, {
        callbacks: meter.attach(callbacks),
        waitUntil,
      })
      return outcome.finally(() => meter.close()) as never
    } catch (error) {
      return Promise.reject(error)
    }
  }

  /** The price functions of one call, each of which is given `context` too. */
  pricesWith(context: () => unknown): Record<string, Callback> {
    this.#prices ??= [...this.#callbacks].filter(([name]) => /(^|\.)(price|amount)$/.test(name))
    const give = (price: Callback) => (args: never) => Reflect.apply(price, null, [args, context()])
    return Object.fromEntries(this.#prices.map(([name, price]) => [name, give(price)]))
  }

  /** For a run that outlasts its operation. Any other is given a meter by `run`. */
  newMeter(): RunMeter {
    return new RunMeter(this.#host)
  }

  /** Runs an operation that needs no effect, time or randomness: Workers allow none at start-up. */
  runNow<Name extends keyof Services[Kind] & string>(
    operation: Name,
    input: Part<Services[Kind][Name], 'input'>,
  ): Part<Services[Kind][Name], 'output'> {
    const task = this.#service.task(operation, JSON.stringify(input), new Uint8Array())
    const step = task.start(0)
    task.free()
    return stepValue(step) as never
  }

  /** Keeps a Worker alive for work that follows its response. `work` must not reject. */
  keepAlive(work: Promise<void>): void {
    try {
      this.#host.waitUntil?.(work)
    } catch {
      // There is no request. The work goes on regardless.
    }
  }

  protected drive(operation: string, input: unknown, context: TaskContext): Promise<unknown> {
    const task = this.#service.task(operation, JSON.stringify(input), this.#host.entropy())
    const store = this.#host.directStore()
    if (store) task.useStore?.(store)
    return new TaskDriver(task, this.#host, this.#callbacks, context).run()
  }
}

/** A gate, a payer or another object that is made from a user's options. */
export class Service<Kind extends keyof Services> extends Handle<Kind> {
  /** A command gives `optionNames`: each option's path, and the flag that messages name for it. */
  constructor(runtime: Runtime, kind: Kind, options: object, optionNames?: [string, string][]) {
    const { host, environment, rest } = takeHost(runtime, readOptions(options))
    const { json, callbacks } = encodeOptions(rest)
    const foreground = FOREGROUND in options
    const create = () =>
      new runtime.engine.Service(
        kind,
        json,
        JSON.stringify({ ...environment, foreground, optionNames }),
      )
    const service = withDefaultStore(runtime, host, environment, () => throwingOurs(create))
    super(service, host, callbacks)
    callbacks.set('signJwt', signJwt)
    if (foreground) return
    const drive = (operation: string, input: unknown, isBackground: boolean) =>
      this.drive(operation, input, { isBackground })
    const background = startBackground(runtime, host, drive, kind === 'gate' ? json : undefined)
    for (const [name, callback] of Object.entries(background)) callbacks.set(name, callback)
  }
}

function throwingOurs(create: () => EngineService): EngineService {
  try {
    return create()
  } catch (error) {
    const { message } = error as Error
    throw message.startsWith('{') ? fromEngine(JSON.parse(message)) : error
  }
}

/** The members of an options object, with its methods bound to it. */
export function readOptions(options: unknown): Record<string, unknown> {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw badOption('options', 'must be an object')
  }
  return membersOf(options)
}
