// The rules of the channels contract, called directly.
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { after, test } from 'node:test'
import { BATCH_SETTLEMENT_DOMAIN, claimBatchTypes, refundTypes, voucherTypes } from '@x402/evm'
import {
  computeChannelId,
  createBatchSettlementEIP3009DepositPayload,
} from '@x402/evm/batch-settlement/client'
import {
  decodeFunctionResult,
  encodeAbiParameters,
  encodeFunctionData,
  parseAbiParameters,
  parseEventLogs,
  toHex,
  zeroAddress,
} from 'viem'
import { contract, newAddress, startChain } from '../index.mjs'
import { COLLECTORS } from './contract.mjs'

const chain = await startChain()
after(chain.stop)
const { channels, token, network, chainId } = chain
const { abi, address, write, writeAs, state } = channels
const payer = await chain.newBuyer()
const [sessionKey, authorizer, stranger] = await Promise.all(
  [1, 2, 3].map(() => chain.newBuyer({ units: 0 })),
)
const domain = { ...BATCH_SETTLEMENT_DOMAIN, chainId, verifyingContract: address }
const idOf = (config) => computeChannelId(config, network)
const reverts = (call, name) => assert.rejects(call, (error) => error.message.includes(name))
const fails = (name, ...call) => reverts(writeAs(stranger.address, ...call), `${name}(`)
const events = ({ logs }) => parseEventLogs({ abi, logs }).map((log) => log.eventName)
const signAs = ({ account }, types, message) =>
  account.signTypedData({ domain, types, primaryType: Object.keys(types)[0], message })

const newConfig = (fields) => ({
  payer: payer.address,
  payerAuthorizer: sessionKey.address,
  receiver: newAddress(),
  receiverAuthorizer: authorizer.address,
  token: token.address,
  withdrawDelay: 900,
  salt: toHex(randomBytes(32)),
  ...fields,
})

async function depositData(config, units) {
  const extra = { name: token.name, version: token.version }
  const offer = { network, asset: token.address, maxTimeoutSeconds: 300, extra }
  const signer = { ...payer.account, address: config.payer }
  const terms = [2, offer, config, `${units}`, '1']
  const { payload } = await createBatchSettlementEIP3009DepositPayload(signer, ...terms)
  const { validAfter, validBefore, salt, signature } =
    payload.deposit.authorization.erc3009Authorization
  const fields = [...[validAfter, validBefore, salt].map(BigInt), signature]
  return encodeAbiParameters(parseAbiParameters('uint256, uint256, uint256, bytes'), fields)
}

const deposit = async (config, units) =>
  write('deposit', config, units, COLLECTORS.eip3009, await depositData(config, units))

async function open(fields) {
  const config = newConfig(fields)
  await deposit(config, 100n)
  return config
}

async function row(channel, totalClaimed, { maximum = totalClaimed, signer = sessionKey } = {}) {
  const message = { channelId: idOf(channel), maxClaimableAmount: maximum }
  const signature = await signAs(signer, voucherTypes, message)
  return { voucher: { channel, maxClaimableAmount: maximum }, signature, totalClaimed }
}

function signBatch(rows, signer = authorizer) {
  const claims = rows.map(({ voucher: { channel, maxClaimableAmount }, totalClaimed }) => ({
    channelId: idOf(channel),
    maxClaimableAmount,
    totalClaimed,
  }))
  return signAs(signer, claimBatchTypes, { claims })
}

const claim = (...rows) => writeAs(authorizer.address, 'claim', rows)
const refund = (config, units) => writeAs(authorizer.address, 'refund', config, units)

test('a deposit opens or tops up the one channel that it was signed for, once', async () => {
  const config = newConfig()
  const call = [100n, COLLECTORS.eip3009, await depositData(config, 100n)]
  await reverts(write('deposit', newConfig(), ...call), 'invalid signature')
  assert.deepEqual(events(await write('deposit', config, ...call)), ['ChannelCreated', 'Deposited'])
  await reverts(write('deposit', config, ...call), 'authorization is used')
  assert.deepEqual(events(await deposit(config, 5n)), ['Deposited'])
  assert.equal((await state(idOf(config))).balance, 105n)
  assert.deepEqual(await channels.opened({ receiver: config.receiver }), [config])
})

test('a deposit needs a whole config, an amount, and a collector that delivers', async () => {
  const refused = (name, fields, units = 1n, collector = COLLECTORS.eip3009) =>
    fails(name, 'deposit', newConfig(fields), units, collector, '0x')
  for (const field of ['payer', 'receiver', 'receiverAuthorizer', 'token']) {
    await refused('InvalidChannel', { [field]: zeroAddress })
  }
  await refused('WithdrawDelayOutOfRange', { withdrawDelay: 899 })
  await refused('WithdrawDelayOutOfRange', { withdrawDelay: 2_592_001 })
  await refused('ZeroDeposit', {}, 0n)
  await refused('InvalidCollector', {}, 1n, zeroAddress)
  await refused('DepositOverflow', await open(), 2n ** 128n - 100n)
  const idle = newAddress()
  await chain.client.setCode({ address: idle, bytecode: '0x00' })
  await refused('DepositCollectionFailed', {}, 1n, idle)
})

test("only the contract may collect, and only the collector may use a deposit's signature", async () => {
  const args = [payer.address, token.address, 1n, idOf(newConfig()), '0x']
  const call = { abi: (await contract('Eip3009Collector')).abi, functionName: 'collect', args }
  for (const address of Object.values(COLLECTORS)) {
    await reverts(chain.client.simulateContract({ ...call, address }), 'OnlyX402BatchSettlement')
  }
  const fields = [payer.address, COLLECTORS.eip3009, 1n, 0n, 2n ** 40n, args[3], '0x']
  await reverts(token.write('receiveWithAuthorization', ...fields), 'caller must be the payee')
})

test('a claim moves nothing, a stale row is passed over, and anyone may settle', async () => {
  const config = await open()
  const { receiver } = config
  await writeAs(receiver, 'claim', [await row(config, 30n, { maximum: 50n })])
  const stale = { ...(await row(config, 30n)), signature: '0x' }
  assert.deepEqual(events(await claim(stale, await row(config, 40n))), ['Claimed'])
  assert.equal(await chain.balanceOf(receiver), 0n)
  assert.deepEqual(events(await write('settle', receiver, token.address)), ['Settled'])
  assert.deepEqual(events(await write('settle', receiver, token.address)), [])
  assert.equal(await chain.balanceOf(receiver), 40n)
  assert.deepEqual(await channels.read('channels', idOf(config)), [100n, 40n])
})

test('one bad row reverts its batch', async () => {
  const [config, good] = [await open(), await row(await open(), 10n)]
  await reverts(claim(good, await row(config, 11n, { maximum: 10n })), 'ClaimExceedsCeiling')
  await reverts(claim(good, await row(config, 101n)), 'ClaimExceedsBalance')
  await reverts(claim(good, await row(config, 10n, { signer: payer })), 'InvalidSignature')
  await reverts(claim(), 'EmptyBatch')
  assert.deepEqual(events(await claim(good)), ['Claimed'])
})

test('with no authorizer, the payer signs vouchers, by EIP-1271 if it is a contract', async () => {
  const wallet = await chain.deploy('OwnedWallet', payer.address)
  await token.write('mint', wallet.address, 100n)
  for (const owner of [payer, wallet]) {
    const config = await open({ payer: owner.address, payerAuthorizer: zeroAddress })
    await reverts(claim(await row(config, 10n)), 'InvalidSignature')
    await claim(await row(config, 10n, { signer: payer }))
    assert.equal((await state(config)).totalClaimed, 10n)
  }
})

test("others may claim only with the signature of every row's authorizer", async () => {
  const rows = [await row(await open(), 10n)]
  const mixed = [...rows, await row(await open({ receiverAuthorizer: stranger.address }), 10n)]
  await fails('NotAuthorizedToClaim', 'claim', rows)
  await fails('EmptyBatch', 'claimWithSignature', [], '0x')
  await fails('InvalidSignature', 'claimWithSignature', rows, await signBatch(rows, stranger))
  await fails('NotReceiverAuthorizer', 'claimWithSignature', mixed, await signBatch(mixed))
  const mined = await write('claimWithSignature', rows, await signBatch(rows))
  assert.deepEqual(events(mined), ['Claimed'])
})

test('a refund is capped at what is unclaimed, and spends its nonce even on nothing', async () => {
  const config = await open()
  const signed = async (amount, nonce, signer = authorizer) => {
    const signature = await signAs(signer, refundTypes, { channelId: idOf(config), nonce, amount })
    return ['refundWithSignature', config, amount, nonce, signature]
  }
  await claim(await row(config, 30n))
  await reverts(writeAs(payer.address, 'refund', config, 1n), 'NotAuthorizedToRefund')
  await reverts(refund(config, 0n), 'ZeroRefund')
  await fails('InvalidSignature', ...(await signed(10n, 0n, payer)))
  await fails('InvalidRefundNonce', ...(await signed(10n, 1n)))

  const before = await chain.balanceOf(payer.address)
  await write(...(await signed(10n, 0n)))
  await fails('InvalidRefundNonce', ...(await signed(10n, 0n)))
  assert.deepEqual(events(await writeAs(config.receiver, 'refund', config, 999n)), ['Refunded'])
  assert.deepEqual(events(await refund(config, 1n)), [])
  assert.equal((await chain.balanceOf(payer.address)) - before, 70n)
  const { balance, refundNonce } = await state(config)
  assert.deepEqual([balance, refundNonce], [30n, 3n])
  assert.deepEqual(events(await refund(await open(), 100n)), ['Refunded', 'ChannelClosed'])
})

test('a withdrawal waits out the delay, and yields to claims made meanwhile', async (t) => {
  t.after(chain.resetTime)
  const config = await open()
  await fails('InvalidChannel', 'initiateWithdraw', config, 1n)
  await reverts(channels.finalizeWithdrawal(config), 'WithdrawalNotPending')
  await reverts(channels.startWithdrawal(config, 0), 'NothingToWithdraw')
  await reverts(channels.startWithdrawal(config, 101), 'WithdrawAmountExceedsAvailable')
  await writeAs(sessionKey.address, 'initiateWithdraw', config, 100n)
  await reverts(channels.startWithdrawal(config), 'WithdrawalAlreadyPending')
  await chain.passTime(800)
  await reverts(channels.finalizeWithdrawal(config), 'WithdrawDelayNotElapsed')
  await claim(await row(config, 30n))
  await chain.passTime(101)
  await fails('NotAuthorizedToFinalizeWithdraw', 'finalizeWithdraw', config)

  const before = await chain.balanceOf(payer.address)
  assert.deepEqual(events(await channels.finalizeWithdrawal(config)), ['WithdrawFinalized'])
  assert.equal((await chain.balanceOf(payer.address)) - before, 70n)
  assert.deepEqual(await channels.read('pendingWithdrawals', idOf(config)), [0n, 0])
  await reverts(claim(await row(config, 31n)), 'ClaimExceedsBalance')
})

test('a refund shrinks a pending withdrawal, or ends it', async () => {
  const config = await open()
  await channels.startWithdrawal(config, 50)
  await refund(config, 20n)
  assert.equal((await state(config)).withdrawing, 30n)
  await refund(config, 30n)
  assert.deepEqual(await channels.read('pendingWithdrawals', idOf(config)), [0n, 0])
})

test('multicall reads several views in one eth_call', async () => {
  const config = await open()
  await claim(await row(config, 30n))
  await refund(config, 5n)
  const { blockNumber } = await channels.startWithdrawal(config)
  const { timestamp } = await chain.client.getBlock({ blockNumber })
  const calls = [
    ['channels', idOf(config)],
    ['pendingWithdrawals', idOf(config)],
    ['refundNonce', idOf(config)],
    ['receivers', config.receiver, token.address],
  ].map(([functionName, ...args]) => ({ abi, functionName, args }))
  const answers = await channels.read('multicall', calls.map(encodeFunctionData))
  assert.deepEqual(
    answers.map((data, index) => decodeFunctionResult({ ...calls[index], data })),
    [[95n, 30n], [65n, Number(timestamp)], 1n, [30n, 0n]],
  )
})

test('a batch of 40 claims fits in 1.5 million gas', async (t) => {
  const receiver = newAddress()
  const configs = await Promise.all(Array.from({ length: 40 }, () => open({ receiver })))
  const rows = await Promise.all(configs.map((config) => row(config, 10n)))
  const { gasUsed } = await write('claimWithSignature', rows, await signBatch(rows))
  t.diagnostic(`${gasUsed} gas`)
  assert.ok(gasUsed < 1_500_000n)
  assert.deepEqual(await channels.read('receivers', receiver, token.address), [400n, 0n])
})
