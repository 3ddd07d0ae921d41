import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { extname, join } from 'node:path'
import { test } from 'node:test'
import { launchChromium } from '../rig/chromium.mjs'
import { listen } from '../rig/http.mjs'
import { root } from '../rig/paths.mjs'
import { newBuyer, settled, text } from '../rig/shop.mjs'
import { sign } from '../rig/sign.mjs'

const TYPES = { '.js': 'text/javascript', '.wasm': 'application/wasm' }

test('the browser entry sells a tool call in Chromium', async (t) => {
  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  const site = await listen(async (request, response) => {
    const type = TYPES[extname(request.url)]
    if (request.url === '/settle') {
      response.end(JSON.stringify(settled(JSON.parse(Buffer.concat(await request.toArray())))))
    } else if (type) {
      response.writeHead(200, { 'content-type': type }).end(readFileSync(join(root, request.url)))
    } else {
      response.writeHead(200, { 'content-type': 'text/html' }).end('<title>Farebox</title>')
    }
  })
  t.after(site.stop)
  const browser = await launchChromium()
  t.after(() => browser.close())
  const page = await browser.newPage()
  await page.goto(site.url)
  await page.exposeFunction('sign', (challenge) => sign(newBuyer(), challenge))

  const { refusal, ...outcome } = await page.evaluate(async (entry) => {
    const farebox = await import(entry)
    let runs = 0
    const tool = farebox.createMcpPaymentTool({
      chain: 'base-sepolia',
      token: 'USDC',
      amount: '0.05',
      payTo: `0x${'11'.repeat(20)}`,
      facilitator: location.origin,
      rpcUrl: location.origin,
      fulfill: async () => [{ type: 'text', text: `run ${++runs}` }],
    })
    const challenge = farebox.fromMcpPaymentRequired(await tool.handleToolCall({ name: 't' }))
    const call = { name: 't', _meta: farebox.buildMcpPaymentMeta(await globalThis.sign(challenge)) }
    const results = await Promise.all([tool.handleToolCall(call), tool.handleToolCall(call)])
    let refusal
    try {
      farebox.createPayer({ key: `0x${'01'.repeat(32)}` })
    } catch (error) {
      refusal = String(error)
    }
    return {
      refusal,
      backend: farebox.backend,
      contents: results.map((result) => result.content),
      success: farebox.fromMcpPaymentResponse(results[0]).success,
    }
  }, exports['.'].default.default)

  const contents = [text('run 1'), text('run 1')]
  assert.deepEqual(outcome, { backend: 'wasm', contents, success: true })
  assert.match(refusal, /^ConfigError: `store` is missing.*no data folder.*memoryStore\(\)/)
})
