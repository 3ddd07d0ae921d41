import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import * as farebox from 'farebox'
import { encodeFunctionData, serializeErc6492Signature } from 'viem'
import { sign, startRig } from '../../rig/index.mjs'
import { newBuyer, refusalOf, troubleOf } from '../../rig/shop.mjs'
import { charging, meddling, newRelayer, openOn } from './chain-shop.mjs'

const { chain, facilitator, stop } = await startRig()
after(stop)

const relayer = await newRelayer(chain)
const factory = await chain.deploy('WalletFactory')
const SETTLERS = {
  facilitator: { facilitator: facilitator.url },
  relayer: { relayer: relayer.key },
}

const open = (options) => openOn(chain, farebox, options)
const buy = async (shop, payer) => shop.call(await sign(payer, await shop.challenge()))
const isDeployed = async ({ address }) => Boolean(await chain.client.getCode({ address }))

/** A funded contract wallet, as the official client sees one. */
async function newWallet({ deployed, wrapped = !deployed, signer }) {
  const owner = newBuyer()
  const address = await factory.read('walletOf', owner.address)
  await chain.token.write('mint', address, 1_000_000n)
  if (deployed) await factory.write('create', owner.address)
  const data = encodeFunctionData({ ...factory, functionName: 'create', args: [owner.address] })
  async function signTypedData(typedData) {
    const signature = await (signer ?? owner).account.signTypedData(typedData)
    return wrapped
      ? serializeErc6492Signature({ address: factory.address, data, signature })
      : signature
  }
  return { address, account: { address, signTypedData } }
}

/** A key whose account runs `contract`'s code, by an EIP-7702 transaction. */
async function delegate(buyer, contract) {
  const authorization = await buyer.account.signAuthorization({
    address: contract.address,
    chainId: chain.chainId,
    nonce: 0,
  })
  const request = {
    account: relayer.account,
    to: relayer.address,
    authorizationList: [authorization],
  }
  await chain.receipt(await chain.client.sendTransaction(request))
  assert.match(await chain.client.getCode({ address: buyer.address }), /^0xef0100/)
}

for (const [settler, settling] of Object.entries(SETTLERS)) {
  test(`an EIP-1271 wallet pays exact and upto through a ${settler}`, async () => {
    const wallet = await newWallet({ deployed: true })
    const exact = open(settling)
    await exact.assertPaid(await buy(exact, wallet), wallet)
    await chain.approvePermit2(wallet)
    const upto = open({ ...settling, upto: true, fulfill: charging('10%') })
    await upto.assertPaid(await buy(upto, wallet), wallet, 5_000n)
  })

  test(`a stranger cannot sign for a wallet through a ${settler}`, async () => {
    const shop = open(settling)
    const wallet = await newWallet({ deployed: true, signer: newBuyer() })
    assert.equal(refusalOf(await buy(shop, wallet)), 'signature_invalid')
  })

  test(`an EIP-7702 account is judged by its code through a ${settler}`, async () => {
    const [willing, unwilling] = [await chain.newBuyer(), await chain.newBuyer()]
    const code = await chain.deploy('OwnedWallet', willing.address)
    for (const buyer of [willing, unwilling]) await delegate(buyer, code)
    const shop = open(settling)
    assert.equal(refusalOf(await buy(shop, unwilling)), 'signature_invalid')
    await shop.assertPaid(await buy(shop, willing), willing)
  })
}

test('a wallet whose code crashes is refused, and is no outage of the chain', async () => {
  const [shop, wallet] = [open(SETTLERS.relayer), await newWallet({ deployed: true })]
  await chain.client.setCode({ address: wallet.address, bytecode: '0xfe' })
  assert.equal(refusalOf(await buy(shop, wallet)), 'signature_invalid')
  assert.deepEqual(shop.errorCodes(), [])
})

test('a wrapped signature reaches the facilitator unaltered', async () => {
  const [shop, wallet] = [
    open(SETTLERS.facilitator),
    await newWallet({ deployed: true, wrapped: true }),
  ]
  const payment = await sign(wallet, await shop.challenge())
  await shop.assertPaid(await shop.call(payment), wallet)
  const { paymentPayload } = facilitator.requestsTo('settle').at(-1).body
  assert.equal(paymentPayload.payload.signature, payment.payload.signature)
})

test('the relayer unwraps the signature of a deployed wallet, whatever its factory', async () => {
  const [shop, wallet] = [
    open(SETTLERS.relayer),
    await newWallet({ deployed: true, wrapped: true }),
  ]
  await shop.assertPaid(await buy(shop, wallet), wallet)
})

test("a listed factory deploys the wallet in its payment's transaction", async () => {
  const shop = open({ ...SETTLERS.relayer, walletFactories: [factory.address.toLowerCase()] })
  const sent = await chain.client.getTransactionCount(relayer)
  const forged = await newWallet({ deployed: false, signer: newBuyer() })
  assert.equal(refusalOf(await buy(shop, forged)), 'signature_invalid')
  const wallet = await newWallet({ deployed: false })
  await shop.assertPaid(await buy(shop, wallet), wallet)
  assert.deepEqual([await isDeployed(wallet), await isDeployed(forged)], [true, false])
  assert.equal(await chain.client.getTransactionCount(relayer), sent + 1)
})

test("a chain without Multicall3 is the seller's fault, and not the wallet's", async (t) => {
  const address = '0xcA11bde05977b3631167028862bE2a173976CA11'
  const bytecode = await chain.client.getCode({ address })
  await chain.client.setCode({ address, bytecode: '0x' })
  t.after(() => chain.client.setCode({ address, bytecode }))
  const shop = open({ ...SETTLERS.relayer, walletFactories: [factory.address] })
  assert.equal(
    troubleOf(await buy(shop, await newWallet({ deployed: false }))),
    'SETTLEMENT_FAILED',
  )
  assert.deepEqual(shop.errorCodes(), ['contract_missing'])
})

test('an unlisted factory is never called, even in a simulation', async () => {
  const asked = []
  const shop = open({ ...SETTLERS.relayer, fetch: meddling((call) => void asked.push(call)) })
  const wallet = await newWallet({ deployed: false })
  assert.equal(refusalOf(await buy(shop, wallet)), 'eip6492_factory_not_allowed')
  assert.deepEqual(
    asked.map(({ method }) => method),
    ['eth_chainId', 'eth_getCode'],
  )
})

test('a wallet that needs more than maxGas is refused', async () => {
  const options = { walletFactories: [factory.address], relaying: { maxGas: 200_000 } }
  const [shop, wallet] = [
    open({ ...SETTLERS.relayer, ...options }),
    await newWallet({ deployed: false }),
  ]
  assert.equal(refusalOf(await buy(shop, wallet)), 'gas_limit_exceeded')
  assert.equal(await isDeployed(wallet), false)
})
