// From the flags, the `--config` file and the environment, in that order, to the options of the
// gateway and of its gate.

import { callCore } from '../../driver/functions.js'
import { ConfigError } from '../../errors.js'
import { runtime } from '../../runtime.js'
import { isWebUrl } from '../buyer/web.js'
import { badSetting } from '../flags.js'
import { type ConfigFile, readConfigFile } from './config-file.js'

type Options = Record<string, unknown>

export interface ServeFlags extends Options {
  price?: string[]
  free?: string[]
  store?: string
  config?: string
  json?: boolean
}

/** What the core's `gateway` service reads. Any other option is the gate's, but for the next few. */
const GATEWAY_OPTIONS = `upstream command upstreamHeaders prices free host port origin
  allowedOrigins proxies rateLimit timeoutSeconds drainSeconds shared roots maxSessions
  maxFreeSessions idleSeconds healthPath metricsPath openapiPath`.split(/\s+/)
const ROUTE_OPTIONS = ['maxBodyBytes', 'landingPage']
const STORE_OPTIONS = ['store', 'prefix']

/** Those that the gate may find missing, and that a flag can give. */
const USUAL_FLAGS = ['payTo', 'chain', 'token', 'facilitator', 'rpcUrl', 'store']

const VARIABLES = {
  facilitator: 'FAREBOX_FACILITATOR',
  rpcUrl: 'FAREBOX_RPC_URL',
  store: 'FAREBOX_STORE',
  prefix: 'FAREBOX_STORE_PREFIX',
  upstreamHeaders: 'FAREBOX_UPSTREAM_HEADERS',
}

const flagFor = (key: string) => `--${key.replace(/[A-Z]/g, (it) => `-${it.toLowerCase()}`)}`
const fold = (key: string) => key.toLowerCase().replace(/[^a-z]/g, '')

export class Settings {
  readonly options: Options = {}
  /** What the operator typed for each option that is not from the file. */
  readonly #typed = new Map<string, string>()

  private constructor(
    readonly flags: ServeFlags,
    readonly file: ConfigFile,
  ) {}

  static async read(words: string[], flags: ServeFlags): Promise<Settings> {
    const { price, free, config, json, ...flagged } = flags
    if (flags.store && callCore(runtime.engine, 'storePlace', flags.store).secrets.length > 0) {
      throw badSetting('--store', 'would show its password to other programs. Use FAREBOX_STORE')
    }
    const file =
      config === undefined ? { options: {}, variables: [] } : await readConfigFile(config)
    const settings = new Settings(flags, file)
    for (const [key, value] of Object.entries(flagged)) settings.#add(key, value, flagFor(key))
    const [upstream, command] = splitUpstream(words)
    settings.#add('upstream', upstream, "The upstream's URL")
    settings.#add('command', command, 'The command')
    for (const [key, value] of Object.entries(file.options)) settings.#add(key, value)
    for (const [key, name] of Object.entries(VARIABLES)) {
      const text = process.env[name]?.trim() || undefined
      settings.#add(key, key === 'upstreamHeaders' && text ? readHeaderLines(text) : text, name)
    }
    if (typeof settings.options.price === 'object') {
      throw badSetting(`${config}: \`price\``, 'is one amount. Rules go in `prices`')
    }
    return settings
  }

  #add(key: string, value: unknown, typed?: string): void {
    if (value === undefined || key in this.options) return
    this.options[key] = value
    if (typed) this.#typed.set(key, typed)
  }

  /** A near miss of a name goes along, so that the core can suggest the right one. */
  #among(names: string[], isAmong = true): Options {
    const isNamed = ([key]: [string, unknown]) => names.map(fold).includes(fold(key)) === isAmong
    return Object.fromEntries(Object.entries(this.options).filter(isNamed))
  }

  forGateway(): Options {
    const options = this.#among(GATEWAY_OPTIONS)
    // JSON would drop a price that a module left undefined, and its rule with it.
    if (Object.prototype.toString.call(options.prices) === '[object Object]') {
      const entries = Object.entries(options.prices as Options)
      options.prices = Object.fromEntries(entries.map(([rule, price]) => [rule, price ?? null]))
    }
    return { ...options, priceFlags: this.flags.price, freeFlags: this.flags.free }
  }

  forRoutes(): Options {
    return this.#among(ROUTE_OPTIONS)
  }

  forGate(): Options {
    return this.#among([...GATEWAY_OPTIONS, ...ROUTE_OPTIONS, ...STORE_OPTIONS], false)
  }

  /** Has an error of `work` name each option as it was typed, and the file if it is in there. */
  checking<T>(work: () => T, rename = (message: string) => message): T {
    try {
      return work()
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error
      throw new ConfigError(error.code, this.#locate(rename(error.message)))
    }
  }

  #locate(message: string): string {
    let isInFile = message.startsWith('Unknown option')
    const named = message.replace(/`(\w+)([^`]*)`/g, (whole, key: string, rest: string) => {
      const typed = this.#typed.get(key)
      if (isInFile || (!typed && key in this.file.options)) {
        isInFile = true
        return whole
      }
      return typed ?? (!rest && USUAL_FLAGS.includes(key) ? flagFor(key) : whole)
    })
    return isInFile ? `${this.flags.config}: ${named}` : named
  }
}

function splitUpstream(words: string[]): [string | undefined, string[] | undefined] {
  const first = words[0]?.trim() ?? ''
  if (/^[\w.-]+:\d+(\/|$)/.test(first)) {
    throw badSetting("The upstream's URL", `needs its scheme, as in http://${first.split('/')[0]}`)
  }
  const command = words.slice(isWebUrl(first) ? 1 : 0)
  // A second rule after one `--free`, say, would be run as a program.
  if (command.length > 0 && process.argv.at(-command.length - 1) !== '--') {
    const afterDashes = process.argv.at(-words.length - 1) === '--'
    const fix = 'Put -- before a command, give each rule its own flag, and quote one with a space'
    if (!afterDashes) throw badSetting(`"${command[0]}"`, `was not expected. ${fix}`)
  }
  return [isWebUrl(first) ? first : undefined, command.length > 0 ? command : undefined]
}

function readHeaderLines(text: string): Record<string, string> {
  const lines = text.split(/\r?\n/).filter((line) => line.trim())
  return Object.fromEntries(lines.map((line) => /^([^:]*):(.*)/s.exec(line)?.slice(1) ?? ['', '']))
}
