import { badSetting, readFile } from '../flags.js'
import { openService, type StoreFlags } from './service.js'
import { ask, end, print } from './terminal.js'

type Flags = StoreFlags &
  Partial<
    Record<'amount' | 'reason' | 'idempotencyKey' | 'facilitator' | 'rpcUrl', string> &
      Record<'transaction' | 'key' | 'keyFile', string> &
      Record<'ifOwed' | 'yes', boolean>
  >

export async function refund(id: string, flags: Flags): Promise<void> {
  const { amount, reason, idempotencyKey, ifOwed, transaction, keyFile } = flags
  if (flags.key !== undefined) {
    const problem = 'would show the key to other programs. Use FAREBOX_REFUND_KEY or --key-file'
    throw badSetting('--key', problem)
  }
  const repayment = {
    id,
    arguments: { amount, reason, idempotencyKey, ifOwed, transaction },
    key: process.env.FAREBOX_REFUND_KEY ?? null,
    keyInFile: keyFile === undefined ? null : readFile('--key-file', keyFile),
    facilitator: flags.facilitator ?? null,
    rpcUrl: flags.rpcUrl ?? null,
    yes: flags.yes ?? false,
    canAsk: Boolean(process.stdin.isTTY),
  }
  const { service, close } = await openService(flags)
  end(await service.run('refund', repayment, null, { print, ask }).finally(close))
}
