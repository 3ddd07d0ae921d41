#!/usr/bin/env node

// The `farebox` command. Each file in commands/ adds one subcommand to the program.

import { Command } from 'commander'
import { FareboxError } from '../errors.js'
import { addBuyer } from './commands/buyer.js'
import { addCheckout } from './commands/checkout.js'
import { addGateway } from './commands/gateway.js'
import { addSandbox } from './commands/sandbox.js'
import { addSeller } from './commands/seller.js'

/** Supplied by the build. */
declare const VERSION: string

const COMMANDS: ((program: Command) => void)[] = [
  addGateway,
  addSeller,
  addBuyer,
  addCheckout,
  addSandbox,
]

const program = new Command('farebox')
  .description('Charge for MCP tools over x402, and pay for them within limits.')
  .version(VERSION)
  .showHelpAfterError('Add --help to see the usage.')

for (const add of COMMANDS) add(program)

program.parseAsync().catch((error: unknown) => {
  // Our own errors name the cause and the fix. Anything else is a bug, and needs its stack.
  console.error(error instanceof FareboxError ? `farebox: ${error.message}` : error)
  process.exit(1)
})
