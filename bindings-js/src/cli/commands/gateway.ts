import type { Command } from 'commander'
import { readPort, STORE_HELP } from '../flags.js'

const EXAMPLES = `
Examples:
  farebox serve --pay-to 0x… --chain base --facilitator URL \\
    --price get-sum=0.01 --free echo -- npx some-mcp-server
  farebox serve http://127.0.0.1:3000 --pay-to 0x… --chain base --facilitator URL \\
    --price 'GET /reports/*=0.05' --free 'GET /health'

Whatever has no rule is refused. Secrets come from the environment: FAREBOX_UPSTREAM_HEADERS,
FAREBOX_METRICS_TOKEN, FAREBOX_STORE, FAREBOX_FACILITATOR and FAREBOX_RPC_URL.`

const collect = (value: string, earlier: string[] = []) => [...earlier, value]

export function addGateway(program: Command): void {
  program
    .command('serve')
    .description('Put prices in front of an MCP server or an HTTP API.')
    .usage('[url] [options] [-- command]')
    .argument('[upstream...]', "the server's URL, the command that starts it, or both")
    .option('--price <rule=price>', "a tool's or a route's price; give one for each", collect)
    .option(
      '--free <rule>',
      'a tool, a route, "resources" or "prompts"; give one for each',
      collect,
    )
    .option('--pay-to <address>', 'the address that receives the money')
    .option('--chain <name>', 'such as base or base-sepolia')
    .option('--token <symbol>', 'what prices are in (default: USDC)')
    .option('--facilitator <url>', 'who settles payments')
    .option('--rpc-url <url>', "the chain's node (default: a public one)")
    .option('--flow <flow>', 'authorization, where a failure is free (default), or upfront')
    .option('--store <place>', STORE_HELP)
    .option('--prefix <text>', "a Redis store's prefix")
    .option('--config <file>', "JSON or a module, with these options and any of a gate's")
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .option('--port <port>', 'the port to listen on, or 0 for a free one (default: 8402)', readPort)
    .option('--origin <url>', 'the scheme and host that buyers use')
    .option('--proxies <count>', 'how many proxies of yours stand in front (default: 0)')
    .option('--rate-limit <count>', 'requests a minute from one address, or 0 (default: 1200)')
    .option('--timeout-seconds <count>', 'how long the upstream may be silent (default: 300)')
    .option('--shared', 'let all buyers use one session of an MCP server')
    .option('--roots', "let an MCP server ask for a buyer's roots")
    .option('--json', 'print one line of JSON once it is ready')
    .addHelpText('after', EXAMPLES)
    .action(async (upstream, flags) => (await import('../gateway/serve.js')).serve(upstream, flags))
}
