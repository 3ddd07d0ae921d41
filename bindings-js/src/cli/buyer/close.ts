// `farebox close-channels`.

import { FareboxError } from '../../errors.js'
import { askForRefunds, type PayerService } from '../../payer/exchange.js'
import { payingFetch } from '../../payer/fetch.js'
import { callTool } from '../../payer/mcp.js'
import { badSetting } from '../flags.js'
import type { Params, RequestOptions } from './link.js'
import { openService, readObject } from './service.js'
import { readHeaders, type Settings } from './settings.js'
import { fetchWithin, isWebUrl, reasonOf } from './web.js'

const TIMEOUT_MS = 60_000

export async function closeChannels(seller: string[], settings: Settings): Promise<void> {
  const service = openService(settings, { pays: true })
  const flag = (['tool', 'method', 'data'] as const).find((name) => settings[name] !== undefined)
  if (seller.length > 0) {
    const ask = settings.tool === undefined ? askRoute : askTool
    await askForRefunds(service, (asking) => ask(asking, seller, settings)).catch((error) => {
      if (error instanceof FareboxError) throw error
      const fix = 'If it is gone, name no seller, and the rest is withdrawn.'
      throw new FareboxError(
        'INVALID_ARGUMENT',
        `The seller did not answer (${reasonOf(error)}). ${fix}`,
      )
    })
  } else if (flag) {
    throw badSetting(`--${flag}`, "needs the seller's URL")
  }
  const { text, json, isSound } = await service.run('close', null)
  console.log(settings.json ? JSON.stringify(json, null, 2) : text)
  if (!isSound) process.exitCode = 2
}

async function askRoute(
  service: PayerService,
  seller: string[],
  { method, data, header }: Settings,
) {
  const url = seller.join(' ').trim()
  if (seller.length > 1 || !isWebUrl(url)) {
    throw new FareboxError('INVALID_ARGUMENT', 'Give one URL, or an MCP server and --tool.')
  }
  const verb = method?.trim().toUpperCase() ?? (data === undefined ? 'GET' : 'POST')
  const init = { method: verb, headers: readHeaders(header), body: data ?? null }
  const response = await payingFetch(service, fetchWithin(TIMEOUT_MS), url, init)
  await response.body?.cancel()
}

/** The server is reached as by `connect`, which gives it the same name. */
async function askTool(service: PayerService, server: string[], settings: Settings) {
  const { tool = '', method, data = '{}' } = settings
  if (method !== undefined) throw badSetting('--method', 'has no effect beside --tool')
  const params = { name: tool.trim(), arguments: readObject('--data', data) }
  const upstream = new (await import('./upstream.js')).Upstream(server, settings)
  await upstream.start()
  try {
    await upstream.introduce()
    const client = {
      callTool: (sent: Params, options: RequestOptions) =>
        upstream.request('tools/call', sent, options),
    }
    await callTool(service, client, params, { seller: upstream.name, timeout: TIMEOUT_MS })
  } finally {
    await upstream.close()
  }
}
