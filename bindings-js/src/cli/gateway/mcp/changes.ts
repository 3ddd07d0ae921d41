// Tells those who listen that a list or a free resource has changed. These are nobody's own
// messages, so one subscription on the shared link serves all.

import { within } from '../clock.js'
import type { Link } from './link.js'
import type { Json } from './rpc.js'

const MAX_URIS = 1000
const ACKNOWLEDGE_MS = 5000
const RELISTEN_MS = 5000

export const LIST_CHANGES: Record<string, string> = {
  toolsListChanged: 'notifications/tools/list_changed',
  promptsListChanged: 'notifications/prompts/list_changed',
  resourcesListChanged: 'notifications/resources/list_changed',
}

export interface Listener {
  /** The notifications about lists that it wants. */
  lists: string[]
  uris: Set<string>
  send(method: string, params: Json): void
  end(): void
}

/** Of the upstream's own words, only the URI passes. */
export function tell(listener: Listener, method: string, { uri }: Json): void {
  if (listener.lists.includes(method)) listener.send(method, {})
  else if (method === 'notifications/resources/updated' && listener.uris.has(uri))
    listener.send(method, { uri })
}

export class Changes {
  readonly listeners = new Set<Listener>()
  #link: Link | undefined
  /** Absent until the link has been asked for anything. */
  #subscribed: Set<string> | undefined
  #listening: AbortController | undefined
  #onAcknowledged = () => {}
  #current: Promise<void> = Promise.resolve()
  #queued: Promise<void> | undefined

  attach(link: Link): void {
    this.#link = link
    this.#subscribed = undefined
    void this.update()
  }

  hear(method: string, params: Json): void {
    if (method === 'notifications/subscriptions/acknowledged') this.#onAcknowledged()
    for (const listener of this.listeners) tell(listener, method, params)
  }

  /** Has the upstream report on the resources that the listeners now want. It never rejects. */
  update(): Promise<void> {
    this.#queued ??= this.#current.then(() => {
      this.#queued = undefined
      this.#current = this.#subscribe()
      return this.#current
    })
    return this.#queued
  }

  async #subscribe(): Promise<void> {
    const [link, had] = [this.#link, this.#subscribed]
    if (!link) return
    const all = new Set([...this.listeners].flatMap(({ uris }) => [...uris]))
    const wanted = new Set(
      [...all].slice(0, link.server.capabilities.resources?.subscribe ? MAX_URIS : 0),
    )
    const added = [...wanted].filter((uri) => !had?.has(uri))
    const dropped = [...(had ?? [])].filter((uri) => !wanted.has(uri))
    if (had && added.length + dropped.length === 0) return
    this.#subscribed = wanted
    if (link.isStateless) return this.#listen(link, [...wanted])
    const requests = [
      ...added.map((uri) => link.request('resources/subscribe', { uri })),
      ...dropped.map((uri) => link.request('resources/unsubscribe', { uri })),
    ]
    await within(ACKNOWLEDGE_MS, Promise.allSettled(requests))
  }

  /** The new stream opens before the old one closes, so that nothing falls between them. */
  async #listen(link: Link, resourceSubscriptions: string[]): Promise<void> {
    const has = (filter: string) =>
      link.server.capabilities[filter.replace('ListChanged', '')]?.listChanged
    const lists = Object.keys(LIST_CHANGES).filter(has)
    const [earlier, listening] = [this.#listening, new AbortController()]
    this.#listening = listening
    if (lists.length + resourceSubscriptions.length > 0) {
      const notifications = {
        ...Object.fromEntries(lists.map((it) => [it, true])),
        resourceSubscriptions,
      }
      const acknowledged = new Promise<void>((resolve) => {
        this.#onAcknowledged = resolve
      })
      const again = () => this.#listening === listening && this.#link === link && this.attach(link)
      const ended = link
        .request(
          'subscriptions/listen',
          { notifications },
          { signal: listening.signal, timeoutMs: 0 },
        )
        .finally(() => setTimeout(again, RELISTEN_MS).unref())
      await within(ACKNOWLEDGE_MS, Promise.race([acknowledged, ended]))
    }
    earlier?.abort()
  }
}
