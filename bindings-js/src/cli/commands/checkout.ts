// `farebox checkout`. The work is imported only when it is asked for, as the other commands need
// none of it.

import { join } from 'node:path'
import { type Command, Option } from 'commander'
import { dataFolder } from '../../stores/data-folder.js'
import { readPort, STORE_HELP } from '../flags.js'

const DEFAULT_PORT = 8402

export function addCheckout(program: Command): void {
  const checkout = program
    .command('checkout')
    .description('Let agents buy from UCP merchants, with approval and within limits.')
  const operator = () => import('../checkout/operator.js')

  withStore(checkout.command('serve'))
    .description("Serve the ten tools at /v1/mcp, the buyer's pages and the UCP profile.")
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <number>', 'the port to listen on; 0 takes a free one', readPort, DEFAULT_PORT)
    .addOption(
      new Option('--public-url <url>', 'where buyers and merchants reach this server').env(
        'FAREBOX_PUBLIC_URL',
      ),
    )
    .option('--tool-prefix <prefix>', "what the tools' names start with (default: farebox_)")
    .option('--allow-private <origin...>', 'merchants that may be at a private address')
    .option('--config <file>', 'a module whose default export is options for createCheckoutTools')
    .addHelpText(
      'after',
      '\nTo vault cards, set FAREBOX_STRIPE_SECRET_KEY and FAREBOX_STRIPE_PUBLISHABLE_KEY.',
    )
    .action(async (flags) => (await import('../checkout/serve.js')).serve(flags))

  const keys = checkout.command('keys').description('Create, list and revoke keys.')
  withStore(keys.command('create'))
    .description('Print a new key, which cannot be shown again.')
    .option('--buyer <name>', "a key for this buyer's agent")
    .option('--platform', 'a key for your own backend, which may set limits')
    .option('--label <text>', 'a note for the list')
    .action(async (flags) => (await operator()).createKey(flags))
  withStore(keys.command('list'))
    .description('List every key.')
    .option('--json', 'print JSON')
    .action(async (flags) => (await operator()).listKeys(flags))
  withStore(keys.command('revoke'))
    .description('Stop a key from working, at once.')
    .argument('<id>', 'its id in the list')
    .action(async (id, flags) => (await operator()).revokeKey(id, flags))

  withStore(checkout.command('password'))
    .description(
      'Set the password with which a buyer approves. It is asked for, or read from stdin.',
    )
    .argument('<buyer>', "the buyer's name")
    .action(async (buyer, flags) => (await operator()).setPassword(buyer, flags))
}

function withStore(command: Command): Command {
  return command.addOption(
    new Option('--store <place>', STORE_HELP)
      .env('FAREBOX_CHECKOUT_STORE')
      .default(join(dataFolder(), 'checkout.db')),
  )
}
