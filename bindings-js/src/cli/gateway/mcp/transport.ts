// How messages reach an MCP server. The SDK's transports do not tell which request a message came
// for, and that is what keeps buyers apart.

import type { Living } from '../supervisor.js'
import type { Json } from './rpc.js'

export const MAX_MESSAGE_LENGTH = 32 << 20

export interface Sending {
  /** Gets what comes on this request's own stream, where there is one. */
  receive?(message: Json): void
  headers?: Record<string, string> | undefined
  signal?: AbortSignal
}

export interface Transport extends Living {
  /** Whether each request has a stream of its own, which has ended when `send` has. */
  readonly hasStreams: boolean
  /** Whether the server can tell this connection from another. */
  readonly hasSession: boolean
  /** Gets what comes for no request in particular. */
  onMessage: (message: Json) => void
  /** Throws at once for a message that cannot be written. A rejection completes "The upstream …". */
  send(message: Json, sending?: Sending): Promise<void>
  /** The handshake has agreed on this version. */
  begin(version: string): void
}

/** The server turned a request away unread, perhaps because it has forgotten the session. */
export class TurnedAway extends Error {}
