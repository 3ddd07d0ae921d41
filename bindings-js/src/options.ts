// The generated option types under their public names, joined to the options that the binding serves.

import type { HostOptions } from './driver/host.js'
import type * as Core from './options.generated.js'
import type { MaybePromise, Store } from './stores/store.js'

export type { FacilitatorHeaders, PriceContext } from './option-values.js'
export type {
  BeforePay,
  ChainOption as Chain,
  ChannelOptions,
  Discovery as DiscoveryOptions,
  ExactOptions,
  Flow,
  Key as Relayer,
  OwnFacilitator,
  PassOptions,
  PayerChannels,
  PaymentPolicy,
  PolicyAmount,
  RefundArguments,
  RefundOptions,
  RouteOptions,
  SalesQuery,
  TokenOption as Token,
  TotalsQuery,
  UptoOptions,
  WebhookOptions,
} from './options.generated.js'

/** Lets an option come straight from `process.env`. */
export type Optional<T> = { [Name in keyof T]?: T[Name] | undefined }

/** These members of `T`, each with a value. */
type Given<T, Names extends keyof T = keyof T> = {
  [Name in Names]-?: Exclude<T[Name], undefined>
}

/** One way to pay. */
export type Price = Given<Core.PriceOptions>

/** Works out a price from a call's arguments, which come from the buyer. */
export type PriceFunction = Exclude<Core.PriceOption, string>

/** A token on a chain that only a facilitator or a driver knows. */
export type ForeignToken = Omit<Core.CustomToken, 'name' | 'version'>

export type RemoteFacilitator = Core.RemoteFacilitator & Given<Core.RemoteFacilitator, 'url'>

/** Coinbase's hosted facilitator. */
export type CoinbaseFacilitator = Core.RemoteFacilitator & Given<Core.RemoteFacilitator, 'coinbase'>

export type RelayerOptions = Given<Core.GateOptions, 'relayer' | 'relaying' | 'walletFactories'>

/** Options under which a run may come before its payment, whatever the `flow`. */
export type Metered = { upto: true | Core.UptoOptions } | { channels: true | Core.ChannelOptions }

/** A set of spent payments. It is not atomic, so it promises less than a store: docs/stores.md. */
export interface UsedSet {
  isUsed(key: string): MaybePromise<boolean | number>
  markUsed(key: string): unknown
  releaseUsed?(key: string): unknown
}

export interface PaymentGateOptions<F extends Core.Flow = Core.Flow>
  extends Omit<Core.GateOptions, keyof UsedSet>,
    Optional<UsedSet>,
    Omit<HostOptions, 'store'> {
  flow?: F | undefined
  /** Where records are kept. Default: a file on a mainnet, and else memory. See docs/stores.md. */
  store?: Store | UsedSet | undefined
}

/** A chain on which a facilitator settles. */
export type FacilitatorChain = Given<Core.SettledChain>

export interface FacilitatorOptions extends Core.FacilitatorOptions, HostOptions {
  relayer: Core.FacilitatorOptions['relayer']
  payTo: Core.FacilitatorOptions['payTo']
}

export interface PayerOptions extends Core.PayerOptions, HostOptions {}
