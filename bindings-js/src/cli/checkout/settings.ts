// From the flags, the environment and the --config module to the library's options.

import { pathToFileURL } from 'node:url'
import { type CheckoutOptions, type CheckoutTools, createCheckoutTools } from '../../checkout.js'
import { OPTION_NAMES } from '../../driver/options.js'
import { badOption } from '../../errors.js'

export interface ServeFlags {
  store: string
  host: string
  port: number
  publicUrl?: string
  toolPrefix?: string
  allowPrivate?: string[]
  config?: string
}

/** What the core's messages call each option, as the operator gives it. */
const FLAGS: [string, string][] = [
  ['publicUrl', '--public-url'],
  ['toolPrefix', '--tool-prefix'],
  ['allowPrivateAddresses', '--allow-private'],
  ['stripe.secretKey', 'FAREBOX_STRIPE_SECRET_KEY'],
  ['stripe.publishableKey', 'FAREBOX_STRIPE_PUBLISHABLE_KEY'],
]

/** Flags and the environment come before the module. */
export async function readSettings(flags: ServeFlags): Promise<Partial<CheckoutOptions>> {
  const config = flags.config === undefined ? {} : await load(flags.config)
  const stripeKeys = present({
    secretKey: process.env.FAREBOX_STRIPE_SECRET_KEY,
    publishableKey: process.env.FAREBOX_STRIPE_PUBLISHABLE_KEY,
  })
  const given = present({
    publicUrl: flags.publicUrl,
    toolPrefix: flags.toolPrefix,
    allowPrivateAddresses: flags.allowPrivate,
    stripe: Object.keys(stripeKeys).length > 0 && { ...config.stripe, ...stripeKeys },
  })
  return { ...config, ...given }
}

/** An error names an option as the operator would type it. */
export function createTools(options: CheckoutOptions): CheckoutTools {
  const named = { ...options, [OPTION_NAMES]: FLAGS }
  return createCheckoutTools(named)
}

async function load(path: string): Promise<Partial<CheckoutOptions>> {
  const { default: config } = await import(pathToFileURL(path).href).catch((error: Error) => {
    throw badOption('--config', `could not be loaded: ${error.message}`)
  })
  if (typeof config !== 'object' || config === null) {
    throw badOption('--config', 'must be a module whose default export is an object')
  }
  if ('store' in config) {
    throw badOption('--config', 'cannot set `store`, as the other commands need it. Use --store')
  }
  return config
}

function present(values: object): object {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value))
}
