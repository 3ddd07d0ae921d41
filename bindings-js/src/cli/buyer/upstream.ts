// The server behind `farebox connect`.

import { createHash } from 'node:crypto'
import { basename } from 'node:path'
import { StreamableHTTPClientTransport, type Transport } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { FareboxError } from '../../errors.js'
import { badSetting } from '../flags.js'
import { isStateless, Link, type Params, type RequestOptions, type Result } from './link.js'
import { ParamHeaders } from './param-headers.js'
import { readHeaders, type Settings } from './settings.js'
import { isWebUrl } from './web.js'

/** Supplied by the build. */
declare const VERSION: string

export class Upstream {
  readonly link: Link
  /** For the policy and the history. */
  readonly name: string
  readonly #paramHeaders = new ParamHeaders()
  #greeting: Params | undefined
  #renewal: Promise<unknown> | undefined

  constructor([first = '', ...args]: string[], { header }: Settings) {
    const place = first.trim()
    if (!isWebUrl(place)) {
      if (header) throw badSetting('--header', 'is for a server at a URL')
      // Arguments may hold secrets, and the name is stored.
      const digest = createHash('sha256')
        .update(JSON.stringify([place, args]))
        .digest('hex')
      this.name = `${basename(place)}#${digest.slice(0, 8)}`
      this.link = new Link(childTransport(place, args))
    } else if (args.length > 0 || !URL.canParse(place)) {
      throw new FareboxError('INVALID_ARGUMENT', 'Give one valid URL, or -- and a command.')
    } else if (new URL(place).username || new URL(place).password) {
      throw badSetting('--header', 'must carry the credentials, and not the URL')
    } else {
      const requestInit = { headers: readHeaders(header) }
      this.name = new URL(place).href
      this.link = new Link(new StreamableHTTPClientTransport(new URL(place), { requestInit }))
    }
  }

  async start(): Promise<void> {
    await this.link.transport.start().catch((error) => {
      const fix = 'Give a URL that starts with https://, or -- and a command.'
      throw new FareboxError('INVALID_ARGUMENT', `The server did not start (${error.code}). ${fix}`)
    })
  }

  async request(
    method: string,
    params: Params | undefined,
    given: RequestOptions,
  ): Promise<Result> {
    if (method === 'initialize') return this.#greet(params, given)
    const headers =
      method === 'tools/call' && isStateless(params) ? this.#paramHeaders.of(params) : {}
    const send = () => this.link.request(method, params, { ...given, headers })
    const session = this.link.transport.sessionId
    const result = await send().catch(async (error) => {
      // A server that has restarted does not know the session, and has run nothing.
      if (session === undefined || error?.data?.status !== 404) throw error
      if (session === this.link.transport.sessionId) this.#renewal ??= this.#renew()
      await this.#renewal
      return send()
    })
    if (method === 'tools/list') this.#paramHeaders.learn(result)
    return result
  }

  /** The handshake, for a command that has no host to make it. */
  introduce(): Promise<void> {
    const clientInfo = { name: 'farebox', version: VERSION }
    this.#greeting = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo }
    return this.#renew()
  }

  async close(): Promise<void> {
    const { transport } = this.link
    if (transport instanceof StreamableHTTPClientTransport) {
      await transport.terminateSession().catch(() => {})
    }
    await transport.close()
  }

  async #greet(params: Params | undefined, options?: RequestOptions): Promise<Result> {
    this.#greeting = params
    const result = await this.link.request('initialize', params, options)
    this.link.transport.setProtocolVersion?.(String(result.protocolVersion))
    return result
  }

  async #renew(): Promise<void> {
    try {
      await this.#greet(this.#greeting, { timeout: 60_000 })
      await this.link.send({ jsonrpc: '2.0', method: 'notifications/initialized' })
    } finally {
      this.#renewal = undefined
    }
  }
}

/** The server is a seller, so it gets neither the key nor the limits. */
function childTransport(command: string, args: string[]): Transport {
  const theirs = Object.entries(process.env).filter(([name]) => !/^FAREBOX_/i.test(name))
  const env = Object.fromEntries(theirs) as Record<string, string>
  return new StdioClientTransport({ command, args, env })
}
