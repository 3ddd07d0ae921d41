import type { Link } from './link.js'
import { isObject, type Json } from './rpc.js'

const MAX_PAGES = 100

export type ToolList = Map<string, Json>

/** All the tools that a link has, by name. */
export async function listTools(link: Link): Promise<ToolList> {
  const list: ToolList = new Map()
  if (!link.server.capabilities.tools) return list
  for (let page = 0, cursor: unknown; page === 0 || (cursor && page < MAX_PAGES); page++) {
    const { tools, nextCursor } = await link.request('tools/list', { cursor })
    for (const tool of [tools].flat()) {
      if (isObject(tool) && typeof tool.name === 'string' && tool.name.isWellFormed())
        list.set(tool.name, tool)
    }
    cursor = nextCursor
  }
  return list
}
