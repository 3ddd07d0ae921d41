// The SDKs do not tell a handler which tool it is, so the core names it from its code.

import { warnOnce } from '../driver/host.js'
import type { Handle } from '../driver/service.js'

/** The tools that are wrapped in one synchronous run, which is how a server is built. */
let batch: { codeHashes: string[]; names: string[] } | undefined

/** A tool with a `name` gets no other. `siblings` grows until the whole server is built. */
export function identify(tool: Handle<'tool'>, handler: (...params: never) => unknown) {
  if (!batch) {
    batch = { codeHashes: [], names: [] }
    // It starts afresh after each run, because a stateless server is built for every request.
    void Promise.resolve().then(() => {
      batch = undefined
    })
  }
  const [name, source] = [`${handler.name}`.toWellFormed(), `${handler}`.toWellFormed()]
  const identity = tool.runNow('identify', { name, source, earlier: batch.codeHashes })
  if (identity) {
    if (identity.warning) warnOnce(identity.warning)
    batch.codeHashes.push(identity.codeHash)
    batch.names.push(identity.name)
  }
  return { derivedName: identity?.name, handlerName: name, siblings: batch.names }
}
