// The parts of a sale on a payment channel, and what a node shows of that channel.

import { encodeAbiParameters, hashTypedData, keccak256, parseAbiParameters, toHex } from 'viem'
import { privateKeyToAccount } from 'viem/accounts'
import { NOW, rpc } from './sale.mjs'

const CONTRACT = '0x4020074e9dF2ce1deE5A9C1b5c3f541D02a10003'
const COLLECTOR = '0x4020806089470a89826cB9fB1f4059150b550004'
const AUTHORIZER_KEY = `0x${'02'.repeat(32)}`
const payer = privateKeyToAccount(`0x${'01'.repeat(32)}`)
export const authorizer = privateKeyToAccount(AUTHORIZER_KEY).address

const struct = (members) =>
  members.split(',').map((member) => {
    const [type, name] = member.split(' ')
    return { type, name }
  })
const types = {
  ChannelConfig: struct(
    'address payer,address payerAuthorizer,address receiver,address receiverAuthorizer,address token,uint40 withdrawDelay,bytes32 salt',
  ),
  Voucher: struct('bytes32 channelId,uint128 maxClaimableAmount'),
  Refund: struct('bytes32 channelId,uint256 nonce,uint128 amount'),
  ReceiveWithAuthorization: struct(
    'address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce',
  ),
}

/** A node's answer to the gate's one question about a channel. */
export function shown({ balance = 0n, claimed = 0n, paidOut = claimed, refunds = 0n }) {
  const views = [[balance, claimed], [0n, 0n], [refunds], [claimed, paidOut]]
  const encode = (words) => `0x${words.map((it) => toHex(it, { size: 32 }).slice(2)).join('')}`
  return rpc(encodeAbiParameters(parseAbiParameters('bytes[]'), [views.map(encode)]))
}

/** Has the gate of what `sale` gave take vouchers, and gives a buyer's means to sign for them. */
export function withChannel(random, { scene, payment: { accepted }, domain: tokenDomain }) {
  const { chainId } = tokenDomain
  const domain = {
    name: 'x402 Batch Settlement',
    version: '1',
    chainId,
    verifyingContract: CONTRACT,
  }
  const typed = (primaryType, message) => ({ domain, types, primaryType, message })
  const channelConfig = {
    payer: payer.address,
    payerAuthorizer: payer.address,
    receiver: accepted.payTo,
    receiverAuthorizer: authorizer,
    token: accepted.asset,
    withdrawDelay: 86_400,
    salt: random.hex(),
  }
  const channelId = hashTypedData(typed('ChannelConfig', channelConfig))

  scene.store = 'shared'
  scene.stored = {
    'farebox:channels:authorizer': JSON.stringify({ v: 1, record: { key: AUTHORIZER_KEY } }),
  }
  scene.options.channels = true
  scene.replies.eth_getCode = [rpc('0x60')]
  scene.replies.eth_getBlockByNumber = [rpc({ number: '0x9', timestamp: toHex(NOW / 1000) })]

  /** Each payment answers a challenge of its own. `more` is added to its payload. */
  async function voucher(max, more) {
    const terms = { channelId, maxClaimableAmount: `${max}` }
    const signature = await payer.signTypedData(typed('Voucher', terms))
    const extra = { ...accepted.extra, ticket: random.hex(16).slice(2) }
    return {
      x402Version: 2,
      accepted: { ...accepted, scheme: 'batch-settlement', extra },
      payload: { type: 'voucher', channelConfig, voucher: { ...terms, signature }, ...more },
    }
  }

  async function deposit(max, amount) {
    const terms = { validAfter: '0', validBefore: `${NOW / 1000 + 300}`, salt: random.hex() }
    const nonce = keccak256(`${channelId}${terms.salt.slice(2)}`)
    const message = { ...terms, from: payer.address, to: COLLECTOR, value: amount, nonce }
    const signed = { ...typed('ReceiveWithAuthorization', message), domain: tokenDomain }
    const erc3009Authorization = { ...terms, signature: await payer.signTypedData(signed) }
    const deposit = { amount: `${amount}`, authorization: { erc3009Authorization } }
    return voucher(max, { type: 'deposit', deposit })
  }

  return { channelId, typed, voucher, deposit }
}
