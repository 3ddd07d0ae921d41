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
