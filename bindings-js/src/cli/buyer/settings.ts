// The settings that the buyer's commands share. Each is a flag, and a variable named after it.

import { type Command, Option } from 'commander'
import { badSetting } from '../flags.js'

const SETTINGS = {
  maxAmount: ['<amount>', 'the most for one payment (default: $0.10)'],
  maxTotal: ['<amount>', "the most for the ledger's whole life (default: $1)"],
  maxPayments: ['<count>', "the most payments in the ledger's whole life"],
  windowSeconds: ['<seconds>', 'the length of a rolling window'],
  windowTotal: ['<amount>', 'the most within that window'],
  maxPaymentsPerWindow: ['<count>', 'the most payments within that window'],
  expiresAt: ['<time>', 'pay nothing from then on, as in 2030-01-31T18:00Z'],
  chains: ['<list>', 'in order of preference (default: base,base-sepolia)'],
  tokens: ['<list>', 'symbols (default: USDC)'],
  hosts: ['<list>', 'the hosts that may be paid, as in *.example.com (default: any)'],
  recipients: ['<list>', 'the addresses that may be paid (default: any)'],
  policy: ['<file>', "JSON of the payer's policy, which other settings override"],
  rpcUrl: ['<url>', "the chain's node (default: a public one)"],
  onchainProof: ['', 'allow paying by a transfer, which spends gas'],
  approvePermit2: ['', 'allow giving Permit2 an allowance, which spends gas'],
  channels: ['', 'prefer a payment channel, which locks a deposit'],
  deposit: ['<amount>', 'the most that one channel holds unspent (default: by the budget)'],
  maxWithdrawDelaySeconds: ['<seconds>', 'the longest wait to withdraw (default: 86400)'],
  askAbove: ['<amount>', 'ask the person before a larger payment (default: never ask)'],
  keyFile: ['<file>', 'a file that holds the private key'],
  timeoutSeconds: ['<seconds>', 'the longest wait for an answer (default: 600)'],
  dataDir: ['<folder>', "where the ledger is (default: the user's data folder)"],
  ledger: ['<name>', 'commands with one name share a budget (default: default)'],
  header: ['<line>', '"Name: value", for the server; may be repeated'],
  allowPrivate: ['<list>', 'origins that may be at a private address, or "all"'],
} as const

type Name = keyof typeof SETTINGS
type Switch = 'onchainProof' | 'approvePermit2' | 'channels'

/** With a command's own flags. */
export type Settings = Partial<
  Record<Exclude<Name, Switch | 'header'> | 'against' | 'tool' | 'method' | 'data', string> &
    Record<'limit' | 'before', string> &
    Record<Switch | 'json', boolean> & { header: string[] }
>

export const POLICY: Name[] = [
  'maxAmount',
  'maxTotal',
  'maxPayments',
  'windowSeconds',
  'windowTotal',
  'maxPaymentsPerWindow',
  'expiresAt',
  'chains',
  'tokens',
  'hosts',
  'recipients',
  'policy',
  'rpcUrl',
  'onchainProof',
  'approvePermit2',
  'channels',
  'deposit',
  'maxWithdrawDelaySeconds',
]
export const PAYING: Name[] = ['askAbove', 'keyFile', 'timeoutSeconds']
export const LEDGER: Name[] = ['dataDir', 'ledger']

export const KEY_HELP = `
The private key comes from FAREBOX_KEY or --key-file, and never from a flag.
Each flag has a variable: --max-total is FAREBOX_MAX_TOTAL. The flag comes first.`

const flagOf = (name: string) => `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`
const variableOf = (name: string) => `FAREBOX_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`

export function addSettings(command: Command, ...groups: Name[][]): void {
  for (const name of groups.flat()) {
    const [argument, help] = SETTINGS[name]
    const option = new Option(`${flagOf(name)} ${argument}`.trim(), help)
    if (name === 'header') option.argParser((line, earlier: string[] = []) => [...earlier, line])
    command.addOption(option)
  }
  // The error for an unknown flag would print the key.
  command.addOption(new Option('--key <key>').hideHelp())
}

export function readSettings(command: Command): Settings {
  const { key, ...settings } = command.opts()
  if (key !== undefined) {
    throw badSetting('--key', 'would show the key to other programs. Use FAREBOX_KEY or --key-file')
  }
  for (const option of command.options) {
    const name = option.attributeName()
    const text = Object.hasOwn(SETTINGS, name) && process.env[variableOf(name)]?.trim()
    if (!text || name in settings) continue
    if (option.isBoolean()) settings[name] = readSwitch(variableOf(name), text)
    else settings[name] = name === 'header' ? text.split(/\r?\n/) : text
  }
  refuseMisspeltLimits()
  return settings
}

/** commander's own reading of variables would take "false" for true. */
function readSwitch(variable: string, text: string): boolean {
  if (/^(1|true|yes|on)$/i.test(text)) return true
  if (/^(0|false|no|off)$/i.test(text)) return false
  throw badSetting(variable, 'must be true or false')
}

/** Otherwise the limit would silently be the default, which for hosts and recipients is anyone. */
function refuseMisspeltLimits(): void {
  const known = Object.keys(SETTINGS).map(variableOf)
  for (const name of Object.keys(process.env)) {
    const stem = /^FAREBOX_(MAX|WINDOW|ASK|EXPIR|CHAIN|TOKEN|HOST|RECIP|POLICY)/i.exec(name)?.[0]
    if (!stem || known.includes(name)) continue
    const meant = known.filter((variable) => variable.startsWith(stem.toUpperCase()))
    throw badSetting(name, `is not a setting. Use ${meant.join(', ')}`)
  }
}

const KEY = 'FAREBOX_KEY or --key-file'

/** What the core's messages call each option, as the operator or the agent gives it. */
export const OPTION_NAMES: [string, string][] = [
  ...Object.keys(SETTINGS).flatMap((name): [string, string][] => [
    [name, flagOf(name)],
    [`policy.${name}`, flagOf(name)],
    [`channels.${name}`, flagOf(name)],
  ]),
  ...['against', 'tool', 'limit', 'before'].map((name): [string, string] => [name, flagOf(name)]),
  ['key', KEY],
  ['closeChannels', 'farebox close-channels'],
  ['through', 'farebox close-channels <url> (for an MCP server, add --tool and --data)'],
  ['allowPrivateAddresses', '--allow-private'],
  ['maxPrice', 'maxPrice'],
  ['idempotencyKey', 'idempotencyKey'],
]

export const noKey = () => badSetting(KEY, 'must give the private key that pays')

export function readHeaders(lines: string[] = []): Headers {
  try {
    return new Headers(lines.map((line) => line.trim().split(/\s*:(.*)/s, 2) as [string, string]))
  } catch {
    // The error would quote the value, which may be a token.
    throw badSetting('--header', 'must be a name, a colon and a value, in ASCII')
  }
}
