import { randomBytes } from 'node:crypto'
import {
  PERMIT2_ADDRESS,
  x402ExactPermit2ProxyAddress,
  x402UptoPermit2ProxyAddress,
} from '@x402/evm'
import {
  encodeFunctionData,
  erc20Abi,
  getAddress,
  maxUint256,
  parseEther,
  toHex,
  zeroAddress,
} from 'viem'
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts'
import { permit2Code } from '../../bindings-js/build/contracts.mjs'
import { startAnvil } from './anvil.mjs'
import { placeChannels } from './channels/contract.mjs'

const MULTICALL3 = '0xcA11bde05977b3631167028862bE2a173976CA11'
const PRESETS = {
  84532: { preset: 'base-sepolia', address: '0x036CbD53842c5426634e7929541eC2318f3dCF7e' },
  8453: { preset: 'base', address: '0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913', name: 'USD Coin' },
  143: { preset: 'monad', address: '0x754704Bc059F8C67012fEd69BC8A327a5aafb603' },
}

/** An address that nobody has used, such as a test's own `payTo`. */
export const newAddress = () => getAddress(toHex(randomBytes(20)))

/** Starts anvil with test USDC at the address, and under the name, that the real chain has. */
export async function startChain({ chainId = 84532, token: custom, startsAt } = {}) {
  const known = { address: newAddress(), name: 'USDC', version: '2', ...PRESETS[chainId] }
  const { preset, address, name, version, decimals = 6 } = { ...known, ...custom }
  const anvil = await startAnvil(chainId, startsAt)
  const { client } = anvil
  let token
  let channels
  try {
    await anvil.place('Multicall', MULTICALL3)
    await client.setCode({ address: PERMIT2_ADDRESS, bytecode: permit2Code() })
    await anvil.place('ExactProxy', x402ExactPermit2ProxyAddress)
    await anvil.place('UptoProxy', x402UptoPermit2ProxyAddress)
    channels = await placeChannels(anvil, sendAs)
    token = await anvil.place('TestUsdc', address)
    await token.write('initialize', name, version, decimals)
  } catch (error) {
    await anvil.stop()
    throw error
  }
  const domain = { name, version, chainId, verifyingContract: address }

  async function newBuyer({ units = 100_000_000n, ether } = {}) {
    const key = generatePrivateKey()
    const account = privateKeyToAccount(key)
    if (units) await token.write('mint', account.address, BigInt(units))
    if (ether) await client.setBalance({ address: account.address, value: parseEther(ether) })
    return { key, account, address: account.address }
  }

  /** Sends a call from any address, a contract's too, and gives it the gas. */
  async function sendAs(account, { address: to, ...call }) {
    await client.setBalance({ address: account, value: parseEther('1') })
    await client.impersonateAccount({ address: account })
    const hash = await client.sendTransaction({ account, to, data: encodeFunctionData(call) })
    await client.stopImpersonatingAccount({ address: account })
    return anvil.receipt(hash)
  }

  async function approvePermit2(buyer, { token: approved = address, units = maxUint256 } = {}) {
    const call = { abi: erc20Abi, functionName: 'approve', args: [PERMIT2_ADDRESS, BigInt(units)] }
    await sendAs(buyer.address, { address: approved, ...call })
  }

  async function transfers({ from, to, token: moved = address } = {}) {
    const logs = await client.getContractEvents({
      address: moved,
      abi: token.abi,
      eventName: 'Transfer',
      args: { from, to },
      fromBlock: 0n,
    })
    return logs
      .filter(({ args }) => args.from !== zeroAddress)
      .map(({ args, transactionHash }) => ({ ...args, transaction: transactionHash }))
  }

  function submit({ authorization, signature }) {
    const { from, to, value, validAfter, validBefore, nonce } = authorization
    const numbers = [value, validAfter, validBefore].map(BigInt)
    return token.write('transferWithAuthorization', from, to, ...numbers, nonce, signature)
  }

  async function cancel(buyer, nonce) {
    const signature = await buyer.account.signTypedData({
      domain,
      primaryType: 'CancelAuthorization',
      types: {
        CancelAuthorization: [
          { name: 'authorizer', type: 'address' },
          { name: 'nonce', type: 'bytes32' },
        ],
      },
      message: { authorizer: buyer.address, nonce },
    })
    return token.write('cancelAuthorization', buyer.address, nonce, signature)
  }

  /** Buyers sign by the real clock, so what they sign is expired until `resetTime`. */
  async function passTime(seconds) {
    await client.increaseTime({ seconds })
    await client.request({ method: 'evm_mine' })
  }

  async function resetTime() {
    await client.request({ method: 'evm_setTime', params: [Math.floor(Date.now() / 1000)] })
    await client.request({ method: 'evm_mine' })
  }

  return {
    ...anvil,
    preset,
    network: `eip155:${chainId}`,
    token: { ...token, name, version, decimals, domain },
    channels,
    newBuyer,
    sendAs,
    approvePermit2,
    balanceOf: (owner) => token.read('balanceOf', owner),
    transfers,
    submit,
    cancel,
    passTime,
    resetTime,
    mine: (blocks = 1) => client.mine({ blocks, interval: 0 }),
  }
}
