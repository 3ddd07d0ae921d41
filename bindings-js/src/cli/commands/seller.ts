// The seller's commands. Each is imported only when it is asked for.

import { type Command, Option } from 'commander'
import { badSetting, readPort, STORE_HELP } from '../flags.js'

export function addSeller(program: Command): void {
  const sales = withListing(program.command('sales'))
    .description('List sales, newest first.')
    .option('--limit <count>', 'how many to print (default: 50 in a table, and all in an export)')
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(async (flags) => (await import('../seller/sales.js')).list('sales', flags))

  withListing(sales.command('totals'))
    .description('Add up the paid sales, for each token.')
    .option('--by <group>', 'day, tool or payer')
    .action(async (_, totals: Command) => {
      // `sales` takes the flags that it knows, wherever they stand.
      const flags = totals.optsWithGlobals()
      if (flags.limit ?? flags.cursor)
        throw badSetting('--limit and --cursor', 'are not for totals')
      await (await import('../seller/sales.js')).list('totals', flags)
    })

  withStore(program.command('refund'))
    .description('Repay a sale, in whole or in part.')
    .argument('<id>', "the sale's id")
    .option('--amount <amount>', 'in whole tokens (default: all that is left)')
    .option('--reason <text>', 'for the books; the buyer does not see it')
    .option('--idempotency-key <text>', 'a second refund with the same one sends nothing')
    .option('--if-owed', 'refuse if the buyer has had its result')
    .option('--transaction <hash>', 'send nothing, and record the refund that you made in it')
    .option('--facilitator <url>', 'who sends it and pays the gas')
    .option('--rpc-url <url>', "the chain's node (default: a public one)")
    .option('--key-file <file>', "a file that holds the refund wallet's private key")
    .option('-y, --yes', 'do not ask first')
    // The error for an unknown flag would print the key.
    .addOption(new Option('--key <key>').hideHelp())
    .addHelpText(
      'after',
      '\nThe key comes from FAREBOX_REFUND_KEY or --key-file, and never from a flag.\n' +
        'The exit status is 2 if the refund is still on its way.',
    )
    .action(async (id, flags) => (await import('../seller/refund.js')).refund(id, flags))

  withStore(program.command('dashboard'))
    .description('Show the books in a browser on this machine. It only reads.')
    .option('--port <port>', 'the port to listen on, or 0 for a free one', readPort, 0)
    .action(async (flags) => (await import('../seller/dashboard.js')).serveDashboard(flags))
}

function withStore(command: Command): Command {
  return command
    .option('--store <place>', `${STORE_HELP} (default: FAREBOX_STORE, or the gate's own file)`)
    .option('--prefix <text>', "a Redis store's prefix (default: FAREBOX_STORE_PREFIX)")
}

function withListing(command: Command): Command {
  return withStore(command)
    .option('--state <state>', 'pending, delivered, owed, refunding, refunded, reversed or failed')
    .option('--tool <name>', "a tool's name, or a route's method and path")
    .option('--payer <address>', 'who paid')
    .option('--pay-to <address>', 'who was paid')
    .option('--transaction <hash>', "the payment's transaction")
    .option('--since <time>', 'as in 2026-01-31, 2026-01-31T09:00:00Z, yesterday or 7d')
    .option('--until <time>', 'leave out sales from then on')
    .option('--json', 'print JSON')
    .option('--csv', 'print CSV that is safe in a spreadsheet')
}
