// What of the upstream's answers reaches a buyer.

import type { Shop } from '../shop.js'
import { INTERNAL_ERROR, isObject, type Json, pick, RpcError } from './rpc.js'

const ITS_OWN_PRICE =
  'The server behind this gateway asked for a payment of its own. Do not pay again.'

export const errorResult = (text: string): Json => ({
  isError: true,
  content: [{ type: 'text', text }],
})

export const keysOf = (meta: Json) => Object.keys(meta).filter((key) => key.isWellFormed())

/** For a result, or for a tool in a list. */
export function screen({ core }: Shop, result: Json): Json {
  if (!result.isError && result._meta === undefined) return result
  const { _meta, ...rest } = result
  const meta = isObject(_meta) ? _meta : {}
  const failure = result.isError ? JSON.stringify(result) : null
  const { metaKeys, isChallenge } = core.runNow('screen', { metaKeys: keysOf(meta), failure })
  if (isChallenge) return errorResult(ITS_OWN_PRICE)
  return metaKeys.length > 0 ? { ...rest, _meta: pick(meta, metaKeys) } : rest
}

export function screenError({ core }: Shop, error: unknown): unknown {
  if (!(error instanceof RpcError)) return error
  const { isChallenge } = core.runNow('screen', { metaKeys: [], failure: JSON.stringify(error) })
  return isChallenge ? new RpcError(INTERNAL_ERROR, ITS_OWN_PRICE) : error
}
