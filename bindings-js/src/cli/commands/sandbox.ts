import type { Command } from 'commander'
import { readPort } from '../flags.js'
import type { SandboxOptions } from '../sandbox/index.js'

export function addSandbox(program: Command): void {
  program
    .command('sandbox')
    .description('Start a local chain with test USDC, a facilitator and a funded buyer.')
    .option('--port <port>', "the facilitator's port, or 0 for a free one", readPort, 4020)
    .option('--rpc-port <port>', "the chain's port, or 0 for a free one", readPort, 8545)
    .option('--fund <address...>', 'give these addresses test USDC and gas too')
    .option('--anvil <path>', 'the anvil to run')
    .option('--json', 'print one line of JSON once it is ready')
    // Loaded here, so that other commands start without its cryptography.
    .action(async (options: SandboxOptions) =>
      (await import('../sandbox/index.js')).runSandbox(options),
    )
}
