// What a SQLite file and a Durable Object have in common.

import type { SaleIndex } from '../boundary.generated.js'
import * as sales from './scripts/sqlite-sales.generated.js'

export type Value = string | number | null
export type Values = Readonly<Record<string, Value>>

export const SALE_INDEXES = sales.INDEXES

export const LISTS: Record<SaleIndex, string> = {
  all: sales.LIST_ALL,
  state: sales.LIST_STATE,
  tool: sales.LIST_TOOL,
  payer: sales.LIST_PAYER,
  transaction: sales.LIST_TRANSACTION,
}

/** The names of a statement's parameters, in the order in which SQLite numbers them. */
export const parametersOf = (statement: string): string[] => [
  ...new Set(statement.match(/(?<=[\s(]:)\w+/g)),
]
