// Makes an empty chain look like Base Sepolia, as far as x402 is concerned.

import type { Address, Hex } from 'viem'
import { privateKeyToAddress } from 'viem/accounts'
import { encodeFunctionData, keccak256, parseAbi, parseEther, toHex } from 'viem/utils'
import { sandboxError } from './anvil.js'

/** Supplied by the build: the code of each contract, as deployed. */
declare const SANDBOX_CODE: Record<keyof typeof ADDRESSES, Hex>

export const CHAIN = { id: 84532, name: 'base-sepolia' }

const ADDRESSES = {
  TestUsdc: '0x036CbD53842c5426634e7929541eC2318f3dCF7e',
  Permit2: '0x000000000022D473030F116dDEE9F6B43aC78BA3',
  ExactProxy: '0x402085c248EeA27D92E8b30b2C58ed07f9E20001',
  UptoProxy: '0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002',
  Channels: '0x4020074e9dF2ce1deE5A9C1b5c3f541D02a10003',
  Eip3009Collector: '0x4020806089470a89826cB9fB1f4059150b550004',
  Permit2Collector: '0x4020425FAf3B746C082C2f942b4E5159887B0005',
  Multicall: '0xcA11bde05977b3631167028862bE2a173976CA11',
} as const

export const USDC = ADDRESSES.TestUsdc
export const FUNDS = { usdc: 1000n, ether: '100' }

const abi = parseAbi([
  'function initialize(string name, string version, uint8 decimals)',
  'function mint(address to, uint256 value)',
  'function approve(address spender, uint256 value)',
])

/** The same at every start, so that what the user has pasted stays good. The keys are public. */
export function accountFor(role: string): { address: Address; privateKey: Hex } {
  const privateKey = keccak256(toHex(`farebox sandbox ${role}`))
  return { address: privateKeyToAddress(privateKey), privateKey }
}

/** Places the contracts, gives `senders` gas, and gives `buyers` USDC as well. */
export async function furnish(rpcUrl: string, buyers: Address[], senders: Address[]) {
  async function rpc(method: string, ...params: unknown[]): Promise<unknown> {
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })
    const headers = { 'content-type': 'application/json' }
    const signal = AbortSignal.timeout(60_000)
    const reply = await (await fetch(rpcUrl, { method: 'POST', headers, body, signal })).json()
    if (reply.error) throw sandboxError(`anvil refused ${method}: ${reply.error.message}`)
    return reply.result
  }

  async function callToken(from: Address, data: Hex): Promise<void> {
    await rpc('anvil_impersonateAccount', from)
    await rpc('eth_sendTransaction', { from, to: USDC, data, gas: toHex(500_000) })
    await rpc('evm_mine')
    await rpc('anvil_stopImpersonatingAccount', from)
  }

  for (const [name, address] of Object.entries(ADDRESSES)) {
    await rpc('anvil_setCode', address, SANDBOX_CODE[name as keyof typeof ADDRESSES])
  }
  const minter = accountFor('minter').address
  for (const account of [minter, ...buyers, ...senders]) {
    await rpc('anvil_setBalance', account, toHex(parseEther(FUNDS.ether)))
  }
  const domain = ['USDC', '2', 6] as const
  await callToken(minter, encodeFunctionData({ abi, functionName: 'initialize', args: domain }))
  for (const buyer of buyers) {
    const minted = [buyer, FUNDS.usdc * 1_000_000n] as const
    await callToken(minter, encodeFunctionData({ abi, functionName: 'mint', args: minted }))
    const approved = [ADDRESSES.Permit2, 2n ** 256n - 1n] as const
    await callToken(buyer, encodeFunctionData({ abi, functionName: 'approve', args: approved }))
  }
}
