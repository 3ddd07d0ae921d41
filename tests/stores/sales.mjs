// Sales as the core writes them, for tests that speak to a store directly.

import { createHash } from 'node:crypto'
import { booksOf } from '../../bindings-js/lib/cjs/stores/books.js'

export const FIRST = '1970-01-01T00:00:00.000Z'
export const LAST = '9999-12-31T23:59:59.999Z'

/** A store's own methods, with `ask` and `bookkeeping`. */
export const opened = (store) => ({ ...store, ...booksOf(store) })

export const idOf = (part, seed) =>
  `0x${part.toString(16)}${createHash('sha256').update(`${seed}`).digest('hex').slice(1)}`

export const keyOf = (id) => `farebox:payment:${id.slice(2)}`

export const saleOf = (id, members) => ({
  id,
  createdAt: '2026-01-31T09:00:00.000Z',
  updatedAt: '2026-01-31T09:00:01.000Z',
  state: 'delivered',
  tool: 'forecast',
  payer: '0x857b06519E91e3A54538791bDbb0E22373e36b66',
  payTo: '0x209693Bc6afc0C5328bA36FaF03C514EF312287C',
  network: 'eip155:8453',
  asset: '0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913',
  symbol: 'USDC',
  decimals: 6,
  amount: '50000',
  amountFormatted: '0.05',
  transaction: idOf(0, id),
  ...members,
})

/** What follows the entry is not JSON, so a store that parses it fails. */
export const storedValue = (sale, dueAt = null) =>
  `{"v":1,"entry":${JSON.stringify({ dueAt, neededMs: null, sale })},"record":{\0`

export const listing = (members) => ({
  op: 'list',
  part: 0,
  index: 'all',
  value: '',
  since: FIRST,
  before: LAST,
  beforeId: '',
  limit: 1024,
  ...members,
})
