// The buyer's five commands. Each is imported only when it is asked for.

import type { Command } from 'commander'
import { addSettings, KEY_HELP, LEDGER, PAYING, POLICY, readSettings } from '../buyer/settings.js'

export function addBuyer(program: Command): void {
  const connect = program
    .command('connect')
    .description("Give an MCP host a paid server's tools over stdio, paying within the budget.")
    .usage('[options] <url | -- command>')
    .argument('<server...>', "a Streamable HTTP server's URL, or the command that starts a server")
    .addHelpText('after', KEY_HELP)
    .action(async (server) => {
      const settings = readSettings(connect)
      await (await import('../buyer/connect.js')).connect(server, settings)
    })
  addSettings(connect, POLICY, PAYING, LEDGER, ['header'])

  const wallet = program
    .command('wallet')
    .description('Serve tools over stdio that quote and pay any x402 URL or MCP tool.')
    .addHelpText('after', KEY_HELP)
    .action(async () => {
      const settings = readSettings(wallet)
      await (await import('../buyer/wallet.js')).serveWallet(settings)
    })
  addSettings(wallet, POLICY, PAYING, LEDGER, ['allowPrivate'])

  const inspect = program
    .command('inspect')
    .description('Explain a challenge, a payment or a receipt. It never pays.')
    .argument('<input>', 'a URL, a header, JSON, a file, or - for stdin')
    .option('--against <input>', 'the challenge to which a payment is held')
    .option('--tool <name>', "call this tool of the URL's MCP server")
    .option('--method <method>', "the request's method (default: GET, or POST with --data)")
    .option('--data <text>', "the request's body, or the tool's arguments as JSON")
    .option('--json', 'print JSON')
    .addHelpText('after', '\nThe exit status is 2 if the payment would be declined or refused.')
    .action(async (input) => {
      const settings = readSettings(inspect)
      await (await import('../buyer/inspect.js')).inspect(input, settings)
    })
  addSettings(inspect, ['header'], POLICY, LEDGER)

  const history = program
    .command('history')
    .description('Print the ledger, newest first.')
    .option('--limit <count>', 'how many payments to print (default: 100)')
    .option('--before <number>', 'start below this payment')
    .option('--json', 'print JSON')
    .action(async () => {
      const settings = readSettings(history)
      await (await import('../buyer/history.js')).history(settings)
    })
  addSettings(history, LEDGER, ['chains', 'tokens', 'rpcUrl', 'policy'])

  const close = program
    .command('close-channels')
    .description('Get back what is left in payment channels.')
    .usage('[options] [url | -- command]')
    .argument('[seller...]', 'where to ask: a URL that charges, or with --tool an MCP server')
    .option('--tool <name>', 'a tool that the server charges for')
    .option('--method <method>', "the request's method (default: GET, or POST with --data)")
    .option('--data <text>', "the request's body, or the tool's arguments as JSON")
    .option('--json', 'print JSON')
    .addHelpText('after', `${KEY_HELP}\nThe exit status is 2 while a channel is not closed.`)
    .action(async (seller) => {
      const settings = readSettings(close)
      await (await import('../buyer/close.js')).closeChannels(seller, settings)
    })
  addSettings(close, ['header', 'keyFile'], LEDGER, [
    'chains',
    'tokens',
    'rpcUrl',
    'policy',
    'allowPrivate',
  ])
}
