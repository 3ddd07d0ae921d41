// Learns when a metered handler on Node has returned, so that a charge after its response counts.

import type { ServerResponse } from 'node:http'
import { type HandlerState, isPromise, nextTurn, type RunMeter } from '../driver/meter.js'
import type { Layer } from './express-routes.js'

const ENDINGS = ['finish', 'close'] as const
const FINISHED = ['writableEnded', 'writableFinished']

const watches = new WeakMap<object, HandlerWatch>()
const watchedLayers = new WeakSet<Layer>()

export class HandlerWatch {
  readonly #response: ServerResponse
  readonly #meter: RunMeter
  /** The listeners of Node, of earlier middleware and of the gate. */
  readonly #others: Set<unknown>
  #calls = 0
  /** The function that was called last has returned a promise. */
  #isAsync = false

  constructor(response: ServerResponse, meter: RunMeter) {
    this.#response = response
    this.#meter = meter
    this.#others = new Set(ENDINGS.flatMap((event) => response.rawListeners(event)))
    watches.set(response, this)
  }

  get state(): HandlerState {
    return this.#isAsync ? 'visible' : 'hidden'
  }

  call(handler: () => unknown): unknown {
    const call = ++this.#calls
    const result = handler()
    if (call === this.#calls) this.#isAsync = isPromise(result)
    return this.#meter.watch(result)
  }

  /**
   * The response ends only once its charge is known, while a handler may charge only once the
   * response has ended, as after `await pipeline(…)`. So the handler alone is told now.
   */
  announceEnd(callbacks: (() => unknown)[]): void {
    const response = this.#response
    this.#meter.watch(nextTurn())
    process.nextTick(() => {
      for (const name of FINISHED) {
        Object.defineProperty(response, name, { value: true, configurable: true })
      }
      try {
        for (const callback of callbacks) callback()
        for (const event of ENDINGS) this.#emitToHandler(event)
      } finally {
        for (const name of FINISHED) Reflect.deleteProperty(response, name)
      }
    })
  }

  #emitToHandler(event: (typeof ENDINGS)[number]): void {
    for (const listener of this.#response.rawListeners(event) as (() => void)[]) {
      if (this.#others.has(listener)) continue
      this.#response.off(event, listener)
      listener.call(this.#response)
    }
  }
}

/** If the response is metered, its handler has not returned until `work` has. */
export function callWatched(response: object, work: () => unknown): unknown {
  const watch = watches.get(response)
  return watch ? watch.call(work) : work()
}

/** Express drops what a handler returns, so each is wrapped once, with its name and length kept. */
export function watchLayers(layers: Layer[]): void {
  for (const layer of layers.filter((it) => !watchedLayers.has(it))) {
    watchedLayers.add(layer)
    const apply = (handle: Layer['handle'], self: unknown, args: unknown[]) => {
      const call = () => Reflect.apply(handle as unknown as () => unknown, self, args)
      return callWatched(args[1] as object, call)
    }
    Reflect.set(layer, 'handle', new Proxy(layer.handle, { apply }))
  }
}
