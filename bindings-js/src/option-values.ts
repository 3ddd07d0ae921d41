// The values in options that Rust cannot describe. `xtask/src/types/natives.rs` says where each goes.

import type { A2AArtifact, A2AFulfillContext } from './a2a.js'
import type { Usage } from './driver/meter.js'
import type * as Signer from './driver/signer.js'
import type { HeadersRequest } from './options.generated.js'
import type { MaybePromise } from './stores/store.js'

export type { A2APart } from './a2a.js'
export type { CredentialAnswer, CredentialRequest } from './checkout/options.js'
export type { SolanaKey, SolanaSigner } from './driver/solana-signer.js'
export type { PricedRequest } from './http/route.js'
export type { PaymentDriver } from './payment-driver.js'

export type EvmSigner = Signer.EvmSigner | Signer.EthersWallet

export type PriceOf<Request> = string | ((request: Request) => MaybePromise<string>)

/** What a price function knows of an MCP call or an A2A message, beside its arguments. */
export interface PriceContext {
  /** Of the HTTP request that carried it, by their names in lower case. They come from the buyer. */
  headers: Record<string, string | undefined>
  /** The call's `_meta`. */
  meta: Record<string, unknown>
  /** The handler's last argument, or the second of `handleToolCall` or `handleMessage`. */
  // biome-ignore lint/suspicious/noExplicitAny: each SDK has its own.
  context: any
}

export type CallPrice<Args> = string | ((args: Args, call: PriceContext) => MaybePromise<string>)

export type OnChain = { chain: string | number }

export type FacilitatorHeaders = Record<string, string | undefined> | Headers

export type HeaderSource =
  FacilitatorHeaders | ((request: HeadersRequest) => MaybePromise<FacilitatorHeaders>)

export type MerchantCredentials =
  Record<string, string> | ((call: { merchant: string }) => MaybePromise<Record<string, string>>)

export type AgentFulfill = (context: A2AFulfillContext) => MaybePromise<string | A2AArtifact[]>

export type SettleAmount = (run: {
  maxAmount: bigint
  asset: string
  network: string
  decimals: number
  request: { url: string; arguments: Record<string, unknown> }
}) => MaybePromise<Usage>
