// JSON-RPC, with integers that JavaScript would round kept as they were written.

// biome-ignore lint/suspicious/noExplicitAny: it is a stranger's JSON, which is checked where it is used.
export type Json = Record<string, any>

export const STATELESS_VERSION = '2026-07-28'
export const SESSION_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05']

const RESERVED = 'io.modelcontextprotocol/'
export const KEYS = {
  version: `${RESERVED}protocolVersion`,
  capabilities: `${RESERVED}clientCapabilities`,
  clientInfo: `${RESERVED}clientInfo`,
  serverInfo: `${RESERVED}serverInfo`,
  logLevel: `${RESERVED}logLevel`,
  subscription: `${RESERVED}subscriptionId`,
  tasks: `${RESERVED}tasks`,
}

export const METHOD_NOT_FOUND = -32601
export const INVALID_PARAMS = -32602
export const INTERNAL_ERROR = -32603

/** Its message is for the other side. */
export class RpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message)
  }

  static from(error: unknown): RpcError {
    const { code, message, data } = Object(error)
    return new RpcError(Number.isInteger(code) ? code : INTERNAL_ERROR, String(message), data)
  }

  toJSON(): Json {
    return { code: this.code, message: this.message, data: this.data }
  }
}

/** Node 20 has neither, and rounds. */
const { rawJSON, isRawJSON } = JSON as {
  rawJSON?(text: string): object
  isRawJSON?(value: unknown): value is { rawJSON: string }
}

const LONG_NUMBER = /[:,[]\s*-?\d{16}/
/** A noncharacter, which no text has. */
const MARK = '\ufdd1'
const MARKED = /^\ufdd1-?[1-9]\d+$/

export const isObject = (value: unknown): value is Json =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !isRawJSON?.(value)

export const isId = (value: unknown) =>
  typeof value === 'string' || typeof value === 'number' || isRawJSON?.(value) === true

export const pick = (object: Json, keys: string[]): Json =>
  Object.fromEntries(
    keys.filter((key) => Object.hasOwn(object, key)).map((key) => [key, object[key]]),
  )

export function parse(text: string): unknown {
  if (!rawJSON || !LONG_NUMBER.test(text)) return JSON.parse(text)
  return JSON.parse(text, (_, value, { source = '' }: { source?: string } = {}) =>
    typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
      ? rawJSON(source)
      : value,
  )
}

/** A result comes back from the gate through a plain parser, so such integers cross it as text. */
export function markIntegers(result: Json): Json {
  if (!LONG_NUMBER.test(JSON.stringify(result))) return result
  return JSON.parse(JSON.stringify(result, (_, it) => (isRawJSON?.(it) ? MARK + it.rawJSON : it)))
}

export function unmarkIntegers(result: Json): Json {
  const text = JSON.stringify(result)
  if (!rawJSON || !text.includes(MARK)) return result
  return JSON.parse(text, (_, it) =>
    typeof it === 'string' && MARKED.test(it) ? rawJSON(it.slice(1)) : it,
  )
}
