import { createHash } from 'node:crypto'

/** The world of one case: it answers from the case's replies, and notes what it was asked. */
export class Script {
  trace = { results: [], requests: [], writes: [], calls: [], events: [] }
  #rows = new Map()
  #step = -1
  #kept = {}

  constructor(scene) {
    this.scene = scene
    this.clock = scene.now
    for (const [key, value] of Object.entries(scene.stored ?? {})) {
      this.#rows.set(key, { value, version: 1 })
    }
  }

  begin(step) {
    for (const [name, pattern] of Object.entries(this.scene.steps[this.#step]?.keep ?? {})) {
      this.#kept[name] = JSON.stringify(this.trace.results.at(-1)).match(pattern)?.[1]
    }
    for (const [name, value] of Object.entries(this.#kept)) {
      step.input = JSON.parse(JSON.stringify(step.input).replaceAll(`{{${name}}}`, value))
    }
    this.#step += 1
    this.clock += step.advanceMs ?? 0
  }

  random = () => createHash('sha256').update(`${this.scene.name}:${this.#step}`).digest()

  observe(name, event) {
    this.trace.events.push([name, event])
  }

  call(name, argument) {
    this.trace.calls.push([name, argument])
    return this.#next(name).value
  }

  /** Gives `{ status, body }` or `{ fails }`. */
  http(method, url, headers, body = '') {
    this.trace.requests.push({ method, url, headers, body })
    const key = body.startsWith('{"jsonrpc"') ? JSON.parse(body).method : new URL(url).pathname
    const reply = this.#next(key)
    return reply.status ? reply : { fails: reply.fails ?? 'unsent' }
  }

  hasOpenedTab() {
    return this.trace.writes.some(([, , value]) => value.includes('"tab":'))
  }

  get = (key) => {
    this.#next('get')
    return this.#rows.get(key) ?? null
  }

  swap = (key, expectedVersion, value, expiresAt) => {
    this.trace.writes.push([key, expectedVersion, value, expiresAt])
    this.#next('swap')
    if ((this.#rows.get(key)?.version ?? 0) !== expectedVersion) return false
    this.#rows.set(key, { value, version: expectedVersion + 1 })
    return true
  }

  #next(key) {
    const replies = this.scene.replies?.[key] ?? [{}]
    const reply = replies.length > 1 ? replies.shift() : replies[0]
    if (reply.throws) throw new Error('scripted')
    return reply
  }
}
