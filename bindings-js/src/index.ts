// The public API. The build links a copy of this file to each runtime and engine; the modules that
// it imports are shared by all of those copies.

import { runtime } from '#runtime'
import { type A2APaymentHandler, type A2APaymentHandlerOptions, createAgent } from './a2a.js'
import { type Books, type BooksOptions, makeBooks } from './books.js'
import type { Functions } from './boundary.generated.js'
import { callCore } from './driver/functions.js'
import { Service } from './driver/service.js'
import type { Backend } from './engine.js'
import { badOption } from './errors.js'
import { createOwnFacilitator, type Facilitator } from './facilitator.js'
import { createGate, isGate, type PaymentGate } from './gate.js'
import {
  createMiddleware,
  type PaymentMiddleware,
  type RequirePaymentOptions,
} from './http/node.js'
import { createTool, type McpPaymentTool, type McpPaymentToolOptions } from './mcp.js'
import type { McpContentBlock, McpToolResult } from './mcp-types.js'
import type {
  FacilitatorOptions,
  Flow,
  Metered,
  PayerOptions,
  PaymentGateOptions,
} from './options.js'
import type { McpClient } from './payer/mcp.js'
import {
  findReceipt,
  type McpPayer,
  type McpPayerOptions,
  makeMcpPayer,
  makePayer,
  type Payer,
} from './payer/payer.js'
import { createMemoryStore, type MemoryStoreOptions } from './stores/memory.js'
import type { Store, StoreCheck, SyncStore } from './stores/store.js'
import type {
  Authorization,
  AuthorizationVerdict,
  PaymentPayload,
  Resource,
  SettleOutcome,
  X402Challenge,
  X402Receipt,
} from './wire.generated.js'

export type {
  A2AAgentExtension,
  A2AArtifact,
  A2AFulfillContext,
  A2AMessage,
  A2AMessageContext,
  A2APart,
  A2APaymentHandler,
  A2APaymentHandlerOptions,
  A2ATask,
} from './a2a.js'
export * from './constants.js'
export type { Fault, HostOptions } from './driver/host.js'
export type { Meter, Usage } from './driver/meter.js'
export type { CallContext } from './driver/service.js'
export type { EvmSigner } from './driver/signer.js'
export type { SolanaKey, SolanaSigner } from './driver/solana-signer.js'
export {
  ConfigError,
  FareboxError,
  PaymentDeclinedError,
  PaymentError,
  SettlementError,
} from './errors.js'
export type { Facilitator, Supported } from './facilitator.js'
export type {
  Challenge,
  GateDescription,
  PaymentGate,
  VerifyContext,
  VerifyPaymentResult,
} from './gate.js'
export { withPayment } from './http/fetch.js'
export type { PaymentMiddleware, RequirePaymentOptions } from './http/node.js'
export type { PricedRequest } from './http/route.js'
export type {
  FulfillContext,
  McpPaymentTool,
  McpPaymentToolOptions,
  ToolCallContext,
} from './mcp.js'
export type * from './mcp-types.js'
export type * from './options.js'
export { getPayment, type PaidOptions, type PaidRun, paid, priceMeta } from './paid.js'
export type { A2AClient, SendMessageOptions } from './payer/a2a.js'
export type { PayerRequestInit } from './payer/fetch.js'
export type { CallToolOptions, McpClient } from './payer/mcp.js'
export type * from './payer/options.js'
export type { CloseOptions, McpPayer, McpPayerOptions, Payer } from './payer/payer.js'
export type * from './payment-driver.js'
export type * from './self-test.js'
export type * from './stores/store.js'
export type * from './wire.generated.js'
export type { Backend, Books, BooksOptions, MemoryStoreOptions }

const call = <Name extends keyof Functions>(name: Name, input: Functions[Name]['input']) =>
  callCore(runtime.engine, name, input)

/** Which engine this entry point runs. Both give the same bytes. */
export const backend: Backend = runtime.backend

/** A ceiling, and the means to collect what is used of it. Its runs come before their payment. */
export function createPaymentGate(
  options: PaymentGateOptions & Metered,
): PaymentGate<'authorization'>
/** A price, and the means to collect it. Throws `ConfigError` for bad options. */
export function createPaymentGate<F extends Flow = 'upfront'>(
  options: PaymentGateOptions<F>,
): PaymentGate<NoInfer<F>>
export function createPaymentGate(options: PaymentGateOptions): PaymentGate {
  return createGate(runtime, options)
}

/** An MCP tool that charges for what it used. Its runs come before their payment. */
export function createMcpPaymentTool(
  options: McpPaymentToolOptions<'authorization'> & Metered,
): McpPaymentTool<'authorization'>
/** An MCP tool that charges for itself: one payment buys one run of `fulfill` and its result. */
export function createMcpPaymentTool<F extends Flow = 'upfront'>(
  options: McpPaymentToolOptions<F>,
): McpPaymentTool<NoInfer<F>>
export function createMcpPaymentTool(options: McpPaymentToolOptions<Flow>): McpPaymentTool {
  return createTool(runtime, options)
}

/** The books in a store, with no gate. It only reads. Throws `ConfigError`. */
export function openBooks(options: BooksOptions = {}): Books {
  return makeBooks(runtime, options)
}

/** A buyer that pays by itself, never twice, and within its policy. */
export function createPayer(options: PayerOptions): Payer {
  return makePayer(runtime, options)
}

/** Wraps an MCP client so that its `callTool` pays. */
export function createMcpPayer<C extends McpClient>(options: McpPayerOptions<C>): McpPayer<C> {
  return makeMcpPayer(runtime, options)
}

/** The seller's receipt in a tool result, a `Response` or an A2A task, or `null`. */
export function receiptOf(reply: unknown): SettleOutcome | null {
  return findReceipt(runtime, reply)
}

/** A standard x402 facilitator that settles with your own account. Throws `ConfigError`. */
export function createFacilitator(options: FacilitatorOptions): Facilitator {
  return createOwnFacilitator(runtime, options)
}

/** Middleware for Express and Node's `http`: one payment buys one run of what follows it. */
export function requirePayment(options: RequirePaymentOptions): PaymentMiddleware
export function requirePayment(options: RequirePaymentOptions, ...rest: unknown[]) {
  // A price in a second argument would be ignored, and the route sold for the gate's amount.
  if (rest.length > 0 || isGate(options)) {
    throw badOption('requirePayment', 'takes one object, as in requirePayment({ gate, price })')
  }
  return createMiddleware(runtime, options)
}

/** An A2A agent that charges for its tasks: one payment buys one run of `fulfill` and its result. */
export function createA2APaymentHandler(options: A2APaymentHandlerOptions): A2APaymentHandler {
  return createAgent(runtime, options)
}

/** A bounded store in this process's memory. Its records end with the process. */
export function memoryStore(options?: MemoryStoreOptions): SyncStore {
  return createMemoryStore(runtime.engine, options)
}

/** Tests that a store does what payments rely on. It is safe on a store that is in service. */
export async function checkStore(store: Store): Promise<StoreCheck> {
  if (!store) throw badOption('store', 'is missing')
  return new Service(runtime, 'storeCheck', { store }).run('check', null)
}

/** The `isError` tool result that asks for payment. */
export function toMcpPaymentRequired(challenge: X402Challenge): McpToolResult {
  return call('toMcpPaymentRequired', challenge) as McpToolResult
}

/** A tool result with the settlement in its `_meta`. */
export function toMcpPaymentResponse(
  content: McpContentBlock[] | McpToolResult,
  receipt: X402Receipt,
): McpToolResult {
  return call('toMcpPaymentResponse', { content, receipt }) as McpToolResult
}

/** Whatever a call's `_meta` holds as its payment, unchecked, or `null`. */
export function fromMcpPayment(params: unknown): unknown {
  return call('fromMcpPayment', params)
}

/** The challenge in a tool result, or `null`. */
export function fromMcpPaymentRequired(result: unknown): X402Challenge | null {
  return call('fromMcpPaymentRequired', result) as X402Challenge | null
}

/** Whether a tool result asks for payment. */
export function isMcpPaymentRequired(result: unknown): boolean {
  return call('isMcpPaymentRequired', result)
}

/** The settlement in a tool result, or `null`. */
export function fromMcpPaymentResponse(result: unknown): SettleOutcome | null {
  return call('fromMcpPaymentResponse', result) as SettleOutcome | null
}

/** The `_meta` that carries a signed payment. It signs nothing itself. */
export function buildMcpPaymentMeta(payment: {
  accepted: object
  payload: object
  resource?: Resource | undefined
  x402Version?: number | undefined
  extensions?: Record<string, unknown> | undefined
}): { 'x402/payment': PaymentPayload } {
  return call('buildMcpPaymentMeta', payment) as { 'x402/payment': PaymentPayload }
}

/** The JSON in an x402 header, unchecked, or `null` if it is not base64 of JSON. */
export function decodeBase64Json<T = PaymentPayload>(header: string | null | undefined): T | null {
  return call('decodeBase64Json', header) as T | null
}

export interface AuthorizationCheck {
  authorization: { [Name in keyof Authorization]: string | bigint }
  signature: string
  /** The token's EIP-712 domain. */
  domain: { name: string; version: string; chainId: number | bigint; verifyingContract: string }
  /** Unix milliseconds. Default: the present. */
  now?: number | undefined
}

/** Checks an EIP-3009 signature and its time window offline, by the rules of the USDC contract. */
export function verifyAuthorization(check: AuthorizationCheck): AuthorizationVerdict {
  return call('verifyAuthorization', { ...check, now: Math.floor(check?.now ?? Date.now()) })
}
