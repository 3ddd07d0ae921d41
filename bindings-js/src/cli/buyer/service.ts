// From the settings to the core's `cli` service: a payer whose ledger is in the user's data folder.

import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { Service } from '../../driver/service.js'
import { runtime } from '../../runtime.js'
import { dataFolder, inHome } from '../../stores/data-folder.js'
import { sqliteStore } from '../../stores/sqlite.js'
import { hasSqlite } from '../../stores/sqlite-file.js'
import { badSetting, readFile } from '../flags.js'
import { noKey, OPTION_NAMES, type Settings } from './settings.js'
import { reasonOf } from './web.js'

export type CliService = Service<'cli'>

export function openService(settings: Settings, { pays }: { pays: boolean }): CliService {
  const { rpcUrl, onchainProof, approvePermit2, askAbove, timeoutSeconds, allowPrivate } = settings
  const { channels, deposit, maxWithdrawDelaySeconds } = settings
  const options = {
    key: pays ? readKey(settings) : undefined,
    readOnly: !pays,
    policy: readPolicy(settings),
    // Not the key's address, so that `history` needs no key and a new key brings no new budget.
    ledger: settings.ledger ?? 'default',
    store: openLedger(settings.dataDir ? inHome(settings.dataDir) : dataFolder()),
    allowPrivateAddresses: allowPrivate?.trim().toLowerCase() === 'all' || list(allowPrivate),
    createdAt: Date.now(),
    rpcUrl,
    onchainProof,
    approvePermit2,
    channels: channels && { deposit, maxWithdrawDelaySeconds },
    askAbove,
    timeoutSeconds,
  }
  return new Service(runtime, 'cli', options, OPTION_NAMES)
}

const list = (text: string | undefined) => text?.split(/[\s,]+/).filter(Boolean)

function readKey({ keyFile }: Settings): string {
  const key = process.env.FAREBOX_KEY?.trim()
  if (key && keyFile) throw badSetting('--key-file', 'and FAREBOX_KEY are both set. Keep one')
  if (keyFile) return readFile('--key-file', keyFile)
  if (key) return key
  throw noKey()
}

function readPolicy(settings: Settings): object {
  const { maxAmount, maxTotal, maxPayments, windowSeconds, windowTotal } = settings
  const given = {
    maxAmount,
    maxTotal,
    maxPayments,
    windowSeconds,
    windowTotal,
    maxPaymentsPerWindow: settings.maxPaymentsPerWindow,
    expiresAt: settings.expiresAt,
    chains: list(settings.chains),
    tokens: list(settings.tokens),
    hosts: list(settings.hosts),
    recipients: list(settings.recipients),
  }
  const policy: Record<string, unknown> = {
    ...(settings.policy === undefined
      ? {}
      : readObject('--policy', readFile('--policy', settings.policy))),
    ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
  }
  const { expiresAt } = policy
  return typeof expiresAt === 'string' ? { ...policy, expiresAt: readTime(expiresAt) } : policy
}

export function readObject(flag: string, text: string): Record<string, unknown> {
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch {}
  if (typeof value === 'object' && value && !Array.isArray(value)) return { ...value }
  throw badSetting(flag, 'must hold a JSON object')
}

function readTime(typed: string): number {
  // `Date.parse` would guess at 01/02/2030, and take 2030-02-31 for a day in March.
  const text = typed.trim().toUpperCase()
  const day = text.slice(0, 10)
  const time = new Date(day).toJSON()?.startsWith(`${day}T`) && Date.parse(text)
  if (time) return time
  throw badSetting(
    '--expires-at',
    'must be a date or a time, as in 2030-01-31 or 2030-01-31T18:00Z',
  )
}

function openLedger(folder: string) {
  const path = join(folder, 'ledger.db')
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
  } catch (error) {
    throw badSetting('--data-dir', `cannot hold the ledger: ${(error as Error).message}`)
  }
  if (!hasSqlite()) throw badSetting('The ledger', 'needs node:sqlite. Use Node 22.13 or later')
  try {
    return sqliteStore(path)
  } catch (error) {
    throw badSetting('The ledger', `could not be opened (${path}): ${reasonOf(error)}`)
  }
}
