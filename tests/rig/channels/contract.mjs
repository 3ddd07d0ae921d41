import { BATCH_SETTLEMENT_ADDRESS, ERC3009_DEPOSIT_COLLECTOR_ADDRESS } from '@x402/evm'
import { decodeFunctionData, isAddressEqual } from 'viem'

export const COLLECTORS = {
  eip3009: ERC3009_DEPOSIT_COLLECTOR_ADDRESS,
  permit2: '0x4020425FAf3B746C082C2f942b4E5159887B0005',
}

/** Places the channels contract and its collectors. A `channel` below is a config or an id. */
export async function placeChannels({ client, place }, sendAs) {
  await place('Eip3009Collector', COLLECTORS.eip3009)
  await place('Permit2Collector', COLLECTORS.permit2)
  const contract = await place('Channels', BATCH_SETTLEMENT_ADDRESS)
  const { address, abi, read } = contract

  async function state(channel) {
    const channelId = typeof channel === 'string' ? channel : await read('getChannelId', channel)
    const [[balance, totalClaimed], [withdrawing, withdrawRequestedAt], refundNonce] =
      await Promise.all(
        ['channels', 'pendingWithdrawals', 'refundNonce'].map((view) => read(view, channelId)),
      )
    return { channelId, balance, totalClaimed, withdrawing, withdrawRequestedAt, refundNonce }
  }

  /** Calls the contract from any address. A revert throws, with the error's name in its message. */
  async function writeAs(account, functionName, ...args) {
    const call = { address, abi, functionName, args }
    await client.simulateContract({ ...call, account })
    const mined = await sendAs(account, call)
    if (mined.status !== 'success') throw new Error(`${functionName} reverted`)
    return mined
  }

  async function startWithdrawal(config, units) {
    const { balance, totalClaimed } = await state(config)
    const amount = BigInt(units ?? balance - totalClaimed)
    return writeAs(config.payer, 'initiateWithdraw', config, amount)
  }

  async function events(eventName, args) {
    const logs = await client.getContractEvents({ address, abi, eventName, args, fromBlock: 0n })
    return logs.map((log) => ({ ...log.args, transaction: log.transactionHash }))
  }

  /** The configs of the channels that were opened, oldest first. */
  async function opened({ payer, receiver } = {}) {
    const fits = (wanted, found) => !wanted || isAddressEqual(wanted, found)
    return (await events('ChannelCreated'))
      .map(({ config }) => config)
      .filter((config) => fits(payer, config.payer) && fits(receiver, config.receiver))
  }

  /** Every transaction sent to the contract after block `since`, reverted ones included. */
  async function transactions({ since = 0 } = {}) {
    const found = []
    const latest = await client.getBlockNumber()
    for (let blockNumber = BigInt(since) + 1n; blockNumber <= latest; blockNumber++) {
      const block = await client.getBlock({ blockNumber, includeTransactions: true })
      for (const { hash, from, to, input: data } of block.transactions) {
        if (!to || !isAddressEqual(to, address)) continue
        const { status, gasUsed } = await client.getTransactionReceipt({ hash })
        const { functionName } = decodeFunctionData({ abi, data })
        found.push({ hash, from, functionName, status, gasUsed })
      }
    }
    return found
  }

  return {
    ...contract,
    writeAs,
    state,
    events,
    opened,
    transactions,
    startWithdrawal,
    finalizeWithdrawal: (config) => writeAs(config.payer, 'finalizeWithdraw', config),
  }
}
