// Runs the examples in docs/channels.md, with the rig's addresses and one call by voucher added.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { requirePayment } from 'farebox'
import { channelBuyer } from '../../rig/channels/index.mjs'
import { openDoc } from '../../rig/docs.mjs'
import { listen, newDataFolder, startRig } from '../../rig/index.mjs'

const { chain, gateOptions, stop } = await startRig()
after(stop)
const doc = openDoc('docs/channels.md')

for (const [language, extension] of Object.entries({ ts: 'ts', python: 'py' })) {
  test(`the ${language} gate claims a voucher that another process took`, async (t) => {
    const { payTo, facilitator, rpcUrl } = gateOptions()
    const [file, text] = [`${newDataFolder()}/shop.db`, JSON.stringify]
    const gates = {
      ts: [
        "import { sqliteStore } from 'farebox/sqlite'",
        doc
          .example('', 'ts')
          .replace(
            'payTo,',
            `...${text({ payTo, facilitator, rpcUrl })}, store: sqliteStore('${file}')`,
          ),
      ],
      python: [
        'from farebox.sqlite import sqlite_store',
        doc
          .example('', 'python')
          .replace(
            'pay_to=pay_to',
            `**${text({ payTo, facilitator, rpcUrl })}, store=sqlite_store('${file}')`,
          ),
      ],
    }
    const { gate } = await import(doc.save('ts', ...gates.ts, 'export { gate }'))
    const middleware = requirePayment({ gate })
    const server = await listen((request, response) =>
      middleware(request, response, () => response.end()),
    )
    t.after(server.stop)
    assert.equal((await channelBuyer(chain, await chain.newBuyer()).fetch(server.url)).status, 200)

    const claiming = doc.save(extension, ...gates[language], doc.example('Claiming', language))
    assert.equal(await doc.output(claiming), '0.0005 2')
    assert.equal(await chain.balanceOf(payTo), 500n)
  })
}
