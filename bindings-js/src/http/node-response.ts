// Holds back what a handler writes to a Node response, until the core says what to send.

import type { OutgoingHttpHeaders, ServerResponse } from 'node:http'
import type { Hold, HoldEnd, RouteLimits, Started } from '../boundary.generated.js'
import { deferred } from '../driver/deferred.js'
import type { HandlerState, RunMeter } from '../driver/meter.js'
import { HandlerWatch } from './node-handler.js'
import type { HeaderPairs, HeldBody, Reply } from './route.js'
import { CUT, type StreamCopy } from './stream-copy.js'

type Method = (...args: unknown[]) => unknown
type Methods = Record<'writeHead' | 'flushHeaders' | 'write' | 'flush' | 'end' | 'destroy', Method>

export function responseHeaders(response: { getHeaders(): object }): HeaderPairs {
  return Object.entries(response.getHeaders()).flatMap(([name, value]) => pairsOf(name, value))
}

export function setHead(response: ServerResponse, { status, headers }: Reply): ServerResponse {
  for (const name of response.getHeaderNames()) {
    // Removing one of Node's own headers would also stop Node from supplying it.
    if (!headers.some(([kept]) => kept === name)) response.removeHeader(name)
  }
  setPairs(response, headers)
  response.statusCode = status
  return response
}

function setPairs(response: ServerResponse, pairs: HeaderPairs): void {
  const values = new Map<string, string[]>()
  for (const [name, value] of pairs) values.set(name, [...(values.get(name) ?? []), value])
  for (const [name, all] of values) response.setHeader(name, all.length > 1 ? all : String(all[0]))
}

export class HeldResponse {
  readonly #response: ServerResponse
  readonly #limits: RouteLimits
  readonly #meter: RunMeter
  readonly #hasLeft: () => boolean
  /** As they were, with the wrappers of earlier middleware. */
  readonly #inner = {} as Methods
  readonly #chunks: Buffer[] = []
  /** The callbacks of writes that were told to wait. */
  readonly #waiting: Method[] = []
  readonly #timers: ReturnType<typeof setTimeout>[] = []
  #state: 'holding' | 'released' | 'discarded' = 'holding'
  #head: { status: number; headers: HeaderPairs } | undefined
  #copy: StreamCopy | undefined
  #size = 0
  #wantsFlush = false
  #hasEnded = false
  #hasClosed = false
  #hasStopped = false
  readonly #started = deferred<Started>()
  readonly #held = deferred<HeldBody>()

  constructor(
    response: ServerResponse,
    limits: RouteLimits,
    meter: RunMeter,
    hasLeft: () => boolean,
  ) {
    this.#meter = meter
    this.#response = response
    this.#limits = limits
    this.#hasLeft = hasLeft
  }

  /** The handler has ended its response, which may still be held. */
  get hasEnded(): boolean {
    return this.#hasEnded
  }

  /** Runs the handler. Node sends a head with the first write, so this waits for that. */
  async start(handler: () => unknown): Promise<Started> {
    const meter = this.#meter
    this.#intercept()
    const watch = meter.isOn ? new HandlerWatch(this.#response, meter) : undefined
    if (watch) meter.onWait = () => this.#letReturn(watch)
    try {
      Promise.resolve(watch ? watch.call(handler) : handler()).catch((error) => this.#fail(error))
    } catch (error) {
      this.#started.reject(error)
      this.#held.reject(error)
    }
    return this.#started.promise
  }

  hold({ waitMs }: Hold): Promise<HeldBody> {
    if (waitMs !== null) this.#timers.push(setTimeout(() => this.#stop('gaveUp'), waitMs))
    return this.#held.promise
  }

  /** Sends the reply, with the handler's body or in place of it. */
  answer(reply: Reply): void {
    for (const timer of this.#timers) clearTimeout(timer)
    const [response, inner] = [this.#response, this.#inner]
    Reflect.deleteProperty(response, 'headersSent')
    if (reply.body && response.statusMessage) response.statusMessage = ''
    setHead(response, reply)
    // Node and earlier middleware call `writeHead` themselves, and that must get through.
    this.#state = 'released'
    if (reply.body) {
      inner.end(reply.body)
      this.#state = 'discarded'
      return
    }
    const body = Buffer.concat(this.#chunks.splice(0))
    const written = () => this.#resumeWriters()
    this.#copy = reply.copy
    this.#copy?.add(body)
    this.#copy?.whenCut?.then(() => this.#cut())
    if (this.#hasClosed) this.#copy?.end('left')
    if (this.#hasEnded) this.#finish([body, written])
    else if (body.length === 0) inner.flushHeaders()
    else if (inner.write(body, written) && this.#isFull()) response.emit('drain')
    if (this.#wantsFlush && !this.#hasEnded) inner.flush()
  }

  /** A call made after the head has left. */
  #passOn(name: keyof Methods, args: unknown[]): unknown {
    const copy = this.#copy
    if (copy && name === 'destroy') copy.end('failed')
    if (!copy || (name !== 'write' && name !== 'end')) return this.#inner[name](...args)
    if (!this.#hasEnded) copy.add(chunkIn(args))
    if (name === 'write') return !this.#hasEnded && this.#inner.write(...args)
    if (!this.#hasEnded) this.#finish(args)
    return this.#response
  }

  #finish(args: unknown[]): void {
    this.#hasEnded = true
    const end = this.#copy?.whenCut ? this.#sendAllButEnd(args) : () => this.#inner.end(...args)
    // A handler may end early for a buyer who has left, and that is not the whole.
    const copied = this.#copy?.end(this.#hasLeft() ? 'left' : 'complete')
    if (copied) copied.then(end).catch((error) => this.#inner.destroy(error))
    else end()
  }

  /** A metered stream's last chunk does not wait for its charge. Gives what ends the response. */
  #sendAllButEnd(args: unknown[]): () => unknown {
    const [chunk, callback] = [chunkIn(args), callbackIn(args)]
    if (chunk.length > 0) this.#inner.write(chunk)
    this.#inner.flush()
    if (callback) this.#waiting.push(callback)
    return () => this.#inner.end(() => this.#resumeWriters())
  }

  #resumeWriters(): void {
    for (const callback of this.#waiting.splice(0)) callback()
  }

  #letReturn(watch: HandlerWatch): HandlerState {
    if (this.#state === 'holding' && !this.#hasEnded) return 'blocked'
    // A response that has really closed has told the handler so itself.
    const isOpen = this.#hasEnded && !this.#hasClosed && this.#state !== 'discarded'
    if (isOpen) watch.announceEnd(this.#waiting.splice(0))
    return watch.state
  }

  /** What has been written has been charged for, so it is given a turn in which to leave. */
  #cut(): void {
    this.#state = 'discarded'
    this.#inner.flush()
    setImmediate(() => this.#inner.destroy(new Error(CUT)))
  }

  /** The wrappers stay for good, because later middleware may have wrapped them in turn. */
  #intercept(): void {
    const response = this.#response
    const holding: Methods = {
      writeHead: (...args) => this.#takeHead(args),
      flushHeaders: () => this.#write([]),
      write: (...args) => this.#write(args),
      // `compression` adds it, and has nothing to flush until it is given the body.
      flush: () => {
        this.#wantsFlush = true
      },
      end: (...args) => this.#end(args),
      destroy: (error) => this.#fail(error ?? new Error('The handler destroyed its response.')),
    }
    const methods = response as unknown as Methods
    for (const name of Object.keys(holding) as (keyof Methods)[]) {
      this.#inner[name] = (methods[name] as Method | undefined)?.bind(response) ?? (() => {})
      if (name === 'flush' && !methods.flush) continue
      methods[name] = (...args) => {
        if (name === 'write') this.#meter.noteChunk()
        if (this.#state === 'released') return this.#passOn(name, args)
        const result = this.#state === 'holding' && holding[name](...args)
        return name === 'write' ? result : response
      }
    }
    const get = () => this.#head !== undefined
    Object.defineProperty(response, 'headersSent', { get, configurable: true })
    response.once('close', () => this.#close())
  }

  #takeHead([status, ...rest]: unknown[]): void {
    if (this.#head) return
    const response = this.#response
    if (typeof rest[0] === 'string') response.statusMessage = rest[0]
    const given = rest.find((argument) => typeof argument === 'object')
    if (Array.isArray(given)) setPairs(response, pairUp(given))
    else {
      for (const [name, value] of Object.entries((given ?? {}) as OutgoingHttpHeaders)) {
        if (value !== undefined) response.setHeader(name, value)
      }
    }
    response.statusCode = Number(status)
    this.#head = { status: response.statusCode, headers: responseHeaders(response) }
  }

  #write(args: unknown[]): boolean {
    if (this.#hasEnded) return false
    const callback = this.#keep(args)
    if (this.#isFull()) {
      if (callback) this.#waiting.push(callback)
      this.#stop('limit')
      return false
    }
    if (callback) process.nextTick(callback)
    if (this.#hasClosed) this.#stop('gaveUp')
    else this.#reportHead()
    return true
  }

  #end(args: unknown[]): void {
    if (this.#hasEnded) return
    const callback = this.#keep(args)
    if (callback) this.#waiting.push(callback)
    this.#hasEnded = true
    this.#stop(this.#isFull() ? 'limit' : 'end')
  }

  /** Takes the arguments of `write` or `end`, and gives their callback. */
  #keep(args: unknown[]): Method | undefined {
    // Through the outermost wrapper, which is where later middleware adds its headers.
    if (!this.#head) this.#response.writeHead(this.#response.statusCode)
    const chunk = chunkIn(args)
    this.#chunks.push(chunk)
    this.#size += chunk.length
    return callbackIn(args)
  }

  /** A pipe stops when the buyer leaves, but a handler that is still working may yet finish. */
  #close(): void {
    this.#hasClosed = true
    // Express cuts the socket when a handler throws after its head has left.
    const { socket } = this.#response.req
    const isCutByUs = socket.destroyed && !socket.readableEnded && !socket.errored
    this.#copy?.end(isCutByUs ? 'failed' : 'left')
    if (this.#state !== 'holding') return
    const giveUp = () => this.#stop('gaveUp')
    if (this.#head) giveUp()
    else this.#timers.push(setTimeout(giveUp, this.#limits.maxOrphanMs).unref())
  }

  /** Once part of a stream has been promised, a failure can only cut the connection. */
  #fail(error: unknown): void {
    this.#started.reject(error)
    this.#held.reject(error)
    this.#copy?.end('failed')
    if ((this.#hasStopped || this.#copy) && !this.#hasEnded) this.#inner.destroy()
  }

  #reportHead(): void {
    this.#started.resolve({ head: this.#head, disconnected: this.#hasClosed })
  }

  /** Only the first counts: a handler may end early for a buyer who has left. */
  #stop(until: HoldEnd): void {
    this.#hasStopped = true
    this.#reportHead()
    const body = until === 'end' ? this.#chunks : undefined
    this.#held.resolve({ until, body, disconnected: this.#hasClosed })
  }

  #isFull(): boolean {
    return this.#size > this.#limits.maxHeldBytes
  }
}

/** The bytes in the arguments of `write` or `end`. */
function chunkIn(args: unknown[]): Buffer {
  const [data, encoding] = args.filter((argument) => typeof argument !== 'function')
  return Buffer.from((data || '') as string, encoding as BufferEncoding)
}

const callbackIn = (args: unknown[]) =>
  args.find((argument): argument is Method => typeof argument === 'function')

/** `writeHead` takes a flat list of names and values, or a list of pairs. */
function pairUp(list: unknown[]): HeaderPairs {
  const flat = Array.isArray(list[0]) ? list.flat() : list
  return flat.flatMap((name, at) => (at % 2 ? [] : pairsOf(String(name), flat[at + 1])))
}

const pairsOf = (name: string, value: unknown): HeaderPairs =>
  [value ?? []].flat().map((text) => [name, String(text).toWellFormed()])
