// What a gate assumes of a named chain, and the accounts that it refuses there.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { DEFAULT_ASSETS } from '@x402/evm'
import * as farebox from 'farebox'
import { keccak256, toHex } from 'viem'
import { generatePrivateKey, mnemonicToAccount, privateKeyToAccount } from 'viem/accounts'
import { newAddress } from '../../rig/chain.mjs'
import { onEachEngine } from '../../rig/engines.mjs'
import { newBuyer, offline, openShop, receiptOf, refusalOf, troubleOf } from '../../rig/shop.mjs'
import { sign } from '../../rig/sign.mjs'
import { meddling, sharedStore } from '../evm/chain-shop.mjs'

const TESTNETS = 'arbitrum-sepolia celo-sepolia sei-testnet monad-testnet xdc-testnet arc-testnet'
const LOCAL = 'http://127.0.0.1:1'
const REMOTE = 'https://service.invalid'

const sandbox = ['seller', 'buyer', 'relayer', 'facilitator'].map((role) =>
  keccak256(toHex(`farebox sandbox ${role}`)),
)
const anvil = [0, 9, 19].map((addressIndex) => {
  const account = mnemonicToAccount(`${'test '.repeat(11)}junk`, { addressIndex })
  return toHex(account.getHdKey().privateKey)
})
const addressOf = (key) => privateKeyToAccount(key).address

onEachEngine((engine) => {
  const create = (options) => engine.createPaymentGate(offline(engine, options))
  const offersOf = async (options) => (await create(options).challenge()).challenge.accepts
  const refuses = (options, message) =>
    assert.throws(() => create(options), { name: 'ConfigError', message })

  test('a testnet that the public facilitator does not serve has no default', async () => {
    for (const chain of TESTNETS.split(' ')) {
      const bare = { chain, facilitator: undefined }
      for (const exact of [undefined, { settle: 'keyless' }]) {
        refuses({ ...bare, exact }, /serves Base Sepolia and not eip155:\d+\. Set `facilitator`/)
      }
      assert.equal((await offersOf({ chain }))[0].scheme, 'exact')
      assert.equal((await offersOf({ ...bare, relayer: generatePrivateKey() }))[0].scheme, 'exact')
      for (const proofs of [{ onchainProof: true }, { exact: false }]) {
        const offers = await offersOf({ ...bare, ...proofs })
        assert.ok(offers.length === 1 && offers[0].scheme !== 'exact')
      }
    }
    assert.equal((await offersOf({ facilitator: undefined }))[0].scheme, 'exact')
  })

  test("a mainnet refuses the sandbox's accounts, even beside the sandbox's own endpoints", () => {
    for (const key of sandbox) {
      const local = { chain: 'base', rpcUrl: LOCAL, facilitator: LOCAL }
      for (const payTo of [addressOf(key), ` ${addressOf(key).toLowerCase()}\n`]) {
        refuses({ ...local, payTo }, /^`payTo` is one of the sandbox's accounts.* eip155:8453/)
      }
      refuses({ ...local, relayer: key }, /^`relayer` is one of the sandbox's/)
      refuses({ ...local, relayer: privateKeyToAccount(key) }, /^`relayer` is one of/)
      refuses({ ...local, upto: { relayer: key } }, /^`upto.relayer` is one of/)
      refuses({ chain: 'base', token: 'ETH', payTo: addressOf(key) }, /the sandbox's/)
      const accept = ['base-sepolia', 'base'].map((chain) => ({
        chain,
        token: 'USDC',
        amount: '1',
      }))
      const listed = { chain: undefined, token: undefined, amount: undefined, accept }
      refuses({ ...listed, payTo: addressOf(key) }, /the sandbox's/)
      create({ payTo: addressOf(key), relayer: key })
    }
  })

  test("anvil's accounts serve on a mainnet's id only while nothing leaves the machine", () => {
    for (const key of anvil) {
      const [payTo, chain] = [addressOf(key), 'base']
      for (const reach of [{}, { rpcUrl: REMOTE }, { rpcUrl: LOCAL, facilitator: REMOTE }]) {
        refuses({ chain, payTo, ...reach }, /^`payTo` is one of anvil's/)
      }
      refuses({ chain, relayer: key }, /^`relayer` is one of anvil's/)
      const own = { ...offline(engine), chain, relayer: key }
      const { store, fetch } = own
      assert.throws(
        () => engine.createFacilitator({ chain, relayer: key, payTo: newAddress(), store, fetch }),
        { name: 'ConfigError', message: /^`relayer` is one of anvil's/ },
      )
      for (const rpcUrl of [LOCAL, 'http://localhost:1', 'http://[::1]:1']) {
        create({ chain, payTo, relayer: key, rpcUrl, facilitator: LOCAL })
      }
      const token = { address: newAddress(), decimals: 6 }
      create({ chain: { id: 31337, rpcUrl: REMOTE }, token, payTo, relayer: key })
    }
  })

  test("Celo's USDT is paid by EIP-3009, with no approval and no request", async () => {
    const gate = create({ chain: 'celo', token: 'USDT' })
    const payment = await sign(newBuyer(), (await gate.challenge()).challenge)
    const { name, version, assetTransferMethod } = payment.accepted.extra
    assert.deepEqual([name, version, assetTransferMethod], ['Tether USD', '1', 'eip3009'])
    assert.equal((await gate.verifyObject(payment)).kind, 'paid')
  })

  test("a permit for Celo's USDT that is pending still finishes, and no new one is taken", async () => {
    const common = { chain: 'celo', token: 'USDT', payTo: newAddress(), store: sharedStore() }
    const code = meddling(({ method }) => ({
      result: method === 'eth_getCode' ? '0x60' : '0xa4ec',
    }))
    const before = openShop(engine, {
      ...common,
      exact: { method: 'permit2' },
      fetch: code,
      settle: () => Promise.reject(new Error('The reply was lost.')),
    })
    const [pending, unsent] = [await before.pay(), await before.pay()]
    assert.equal(troubleOf(await before.call(pending)), 'settlement_pending')

    const transaction = keccak256('0x01')
    const after = openShop(engine, { ...common, settle: () => ({ success: true, transaction }) })
    assert.equal(receiptOf(await after.call(pending))?.transaction, transaction)
    assert.equal(refusalOf(await after.call(unsent)), 'unsupported_scheme')
    assert.deepEqual([after.seen.settles.length, after.seen.runs.length], [1, 1])
  })

  test("BNB Smart Chain's own dollars are priced at 18 decimals", async () => {
    for (const token of ['FDUSD', 'USD1', 'U']) {
      const [{ amount }] = await offersOf({ chain: 'bnb', token, facilitator: undefined })
      assert.equal(amount, '50000000000000000', token)
    }
  })
})

test("the presets agree with the official SDK's on every token that both have", async () => {
  let compared = 0
  for (const [chain, assets] of Object.entries(DEFAULT_ASSETS)) {
    for (const { asset, name, version, decimals } of assets) {
      let gate
      try {
        gate = farebox.createPaymentGate(offline(farebox, { chain, token: asset }))
      } catch (error) {
        assert.match(error.message, /has no preset|is not a known token/)
        continue
      }
      const { extra } = (await gate.challenge()).challenge.accepts[0]
      assert.deepEqual(
        [extra.name, extra.version, extra.decimals],
        [name, version, decimals],
        asset,
      )
      compared += 1
    }
  }
  assert.ok(compared >= 18, `${compared} tokens`)
})
