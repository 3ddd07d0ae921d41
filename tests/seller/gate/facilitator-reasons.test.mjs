// Holds the table of facilitators' reasons to the packages that define them.

import assert from 'node:assert/strict'
import { globSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { root } from '../../rig/paths.mjs'

function read(pattern) {
  const paths = globSync(pattern, { cwd: root })
  return paths.map((path) => readFileSync(join(root, path), 'utf8')).join('\n')
}

const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1])
const table = new Set(read('core/src/wire/facilitator_reasons.rs').match(/[a-z0-9_]+/g))

/** Schemes that the gate does not offer. */
const OTHER_SCHEMES = /batch_settlement|auth_capture|upto_svm/

const coinbase = read('node_modules/@coinbase/cdp-sdk/_cjs/openapi-client/generated/*.schemas.js')

const sources = {
  Coinbase: captures(
    captures(coinbase, /exports\.X402(?:SettleError|VerifyInvalid)Reason = \{(.*?)\}/gs).join(),
    /"(\w+)"/g,
  ),
  TypeScript: captures(
    read('node_modules/@x402/{evm,svm}/dist/cjs/{exact,upto}/facilitator/index.js'),
    /^var Err\w+ = "(\w+)"/gm,
  ),
  Python: captures(
    read('.venv-mcp1/lib/*/site-packages/x402/mechanisms/{evm,svm}/constants.py'),
    /^ERR_\w+ = \(?\s*"(\w+)"/gm,
  ),
}

for (const [source, reasons] of Object.entries(sources)) {
  test(`every reason in ${source}'s package has a meaning`, () => {
    assert.ok(reasons.length > 50)
    assert.deepEqual(
      reasons.filter((reason) => !OTHER_SCHEMES.test(reason) && !table.has(reason)),
      [],
    )
  })
}
