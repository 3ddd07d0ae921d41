// Since MCP 2026-07-28, a tool may ask that some of its arguments be repeated in HTTP headers. A
// host that speaks stdio sends none, so the proxy does.

import type { Params, Result } from './link.js'

/** Printable ASCII with no space at either end, which does not look encoded. */
const IS_PLAIN = /^(?!=\?base64\?.*\?=$)[!-~]([ -~]*[!-~])?$/

export class ParamHeaders {
  readonly #schemas = new Map<unknown, unknown>()

  learn({ tools }: Result): void {
    if (Array.isArray(tools))
      for (const tool of tools) this.#schemas.set(tool?.name, tool?.inputSchema)
  }

  of(params: Params | undefined): Record<string, string> {
    return Object.fromEntries(headersFor(this.#schemas.get(params?.name), params?.arguments))
  }
}

export const asHeaderValue = (text: string) =>
  IS_PLAIN.test(text) ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`

export function headersFor(schema: unknown, value: unknown): [string, string][] {
  if (value == null) return []
  const { properties = {}, 'x-mcp-header': name } = Object(schema)
  if (typeof value === 'object') {
    const members = Object.entries(Object(properties))
    return members.flatMap(([key, member]) => headersFor(member, Object(value)[key]))
  }
  if (typeof name !== 'string') return []
  return [[`Mcp-Param-${name}`, asHeaderValue(String(value))]]
}
