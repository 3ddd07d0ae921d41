// The generated types refuse what the core would. `tsc` fails if one of these lines passes.

import type { Handle, Service } from '../../../bindings-js/lib/esm/driver/service.js'

declare const gate: Service<'gate'>
declare const route: Handle<'route'>

const { requiredHeader } = await gate.run('challenge', { url: 'https://example.com' })
requiredHeader satisfies string

// @ts-expect-error: no such operation
gate.run('chalenge', {})
// @ts-expect-error: another service's operation
route.runNow('landingPage', {})
// @ts-expect-error: a member of the wrong type
gate.run('challenge', { url: 5 })
// @ts-expect-error: a misspelt member
gate.run('verify', { paymnet: '{}' })
// @ts-expect-error: `run` is missing
gate.run('mcp', {}, null, {})
// @ts-expect-error: a callback's reply of the wrong type
gate.run('mcp', {}, null, { run: () => [], buyerLeft: () => 'no' })
