import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { openDoc } from '../rig/docs.mjs'
import { root } from '../rig/paths.mjs'

const { example, save, output } = openDoc('docs/component.md')

/** A host's parser may take what the core cannot, and then run arguments that were never priced. */
const UNREADABLE_CALL = `
from wasmtime.component import Record
payment = {"x402Version": 1, "scheme": "exact", "network": "elsewhere", "payload": {}}
for params in ['{"arguments":{"days":1}}', '{"arguments":{"days":NaN}}']:
    tool = Record()
    vars(tool).update({"params": params, "headers": [("x-payment", json.dumps(payment))]})
    vars(tool).update({"resource-url": "", "price": None, "has-output-schema": False})
    task = call("seller", "[method]gate.begin", gate, Variant("tool-call", tool), os.urandom(32))
    print("wrong_network" in call("steps", "[method]task.start", task, 0).outcome)`

const CLAIM_WITHOUT_CHANNELS = `
task = call("seller", "[method]gate.begin", gate, Variant("claim-channels"), os.urandom(32))
print(call("steps", "[method]task.start", task, 0).outcome.message)`

test("the component's example makes a challenge, and unreadable params hide a payment", async () => {
  const built = JSON.stringify(join(root, 'bindings-component/lib/farebox.wasm'))
  const source = example('A challenge', 'python')
    .replace('"dist/farebox.wasm"', built)
    .replace('Engine()', 'Engine(config)')
  // Optimising a debug build would take longer than all the parity cases do.
  const quick =
    'from wasmtime import Config\nconfig = Config()\nconfig.cranelift_opt_level = "none"'
  const PAY_TO = `0x${'12'.repeat(20)}`
  const printed = await output(save('py', quick, source, UNREADABLE_CALL, CLAIM_WITHOUT_CHANNELS), {
    PAY_TO,
  })
  assert.match(printed, /^50000\nTrue\nFalse\n`channels` is missing/)
})
