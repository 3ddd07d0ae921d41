import { createReadStream, existsSync } from 'node:fs'
import type { Sample } from '../../boundary.generated.js'
import { FareboxError } from '../../errors.js'
import { observeResponse } from '../../payer/fetch.js'
import { badSetting, decode } from '../flags.js'
import { type CliService, openService, readObject } from './service.js'
import { readHeaders, type Settings } from './settings.js'
import { fetchWithin, isWebUrl, readUpTo, reasonOf } from './web.js'

const TIMEOUT_MS = 30_000
/** The core's limit, past which it refuses. */
const MAX_BYTES = 1 << 20
/** Of a file or a host. Base64 has no dot, and JSON has quotes. */
const IS_NAME = /^[^\s".]*\.[^\s"]*$/

export async function inspect(input: string, settings: Settings): Promise<void> {
  const service = openService(settings, { pays: false })
  const { against, rpcUrl = null } = settings
  const { text, json, isSound } = await service.run('inspect', {
    sample: await take(service, input.trim(), settings),
    against: against === undefined ? null : await take(service, against.trim(), settings),
    rpcUrl,
  })
  console.log(settings.json ? JSON.stringify(json, null, 2) : text)
  if (!isSound) process.exitCode = 2
}

async function take(service: CliService, input: string, settings: Settings): Promise<Sample> {
  try {
    if (isWebUrl(input)) return await ask(service, input, settings)
    if (input !== '-' && !existsSync(input)) {
      if (!IS_NAME.test(input)) return { text: input.toWellFormed() }
      throw new FareboxError(
        'INVALID_ARGUMENT',
        'There is no such file. A URL starts with https://.',
      )
    }
    const stream = input === '-' ? process.stdin : createReadStream(input)
    const { bytes } = await readUpTo(stream, MAX_BYTES + 4)
    return { text: decode(bytes) }
  } catch (error) {
    if (error instanceof FareboxError) throw error
    throw new FareboxError('INVALID_ARGUMENT', `The input could not be read: ${reasonOf(error)}`)
  }
}

async function ask(service: CliService, url: string, { tool, method, data, header }: Settings) {
  const headers = readHeaders(header)
  const fetch = fetchWithin(TIMEOUT_MS)
  if (tool === undefined) {
    const verb = method?.trim().toUpperCase() ?? (data === undefined ? 'GET' : 'POST')
    const response = await fetch(url, { method: verb, headers, body: data ?? null })
    // As when paying, the policy judges the host at the end of any redirects.
    return { reply: await observeResponse(service, response), seller: response.url }
  }
  if (method !== undefined) throw badSetting('--method', 'has no effect beside --tool')
  const params = { name: tool.trim(), arguments: readObject('--data', data ?? '{}') }
  const { callUnpaid, withClient } = await import('./mcp-client.js')
  const { reply } = await withClient({ url, headers, fetch }, (it) =>
    callUnpaid(service, it, params),
  )
  return { reply, seller: url }
}
