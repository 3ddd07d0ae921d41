import assert from 'node:assert/strict'
import { before, describe, test } from 'node:test'
import { requirePayment } from 'farebox'
import { listen } from '../../rig/index.mjs'
import { sellerHandler } from './mcp-seller.mjs'
import { APPROVE, atEnd, gateOptions, newUser, textOf } from './support.mjs'

const factsOf = (result) => JSON.parse(result.content.at(-1).text)

describe('wallet', () => {
  const person = { answer: () => assert.fail('Nothing was to be asked.') }
  let [runs, intrusions, cuts] = [0, 0, 0]
  let user, shop, intranet, wallet, call, args

  before(async () => {
    const [charge, mcp] = [requirePayment(gateOptions()), sellerHandler(gateOptions())]
    intranet = await listen((_, response) => response.end(String(++intrusions)))
    shop = await listen((request, response) => {
      const { url, method } = request
      const send = (type, body) => response.writeHead(200, { 'content-type': type }).end(body)
      if (url.startsWith('/mcp')) return mcp(request, response)
      if (url === '/moved') return response.writeHead(307, { location: intranet.url }).end()
      if (url === '/host') return send('text/plain', request.headers.host)
      if (url === '/logo') return send('image/png', Buffer.from([0, 255]))
      if (url === '/huge') return send('text/plain', 'x'.repeat(5 << 20))
      if (url === '/cut' && request.headers['payment-signature'] && cuts++ === 0) {
        return response.write('GE', () => response.destroy())
      }
      charge(request, response, () => send('text/plain; charset=utf-8', `${method} ø ${++runs}`))
    })
    for (const { stop } of [shop, intranet]) atEnd(stop)
    user = await newUser()
    args = ['wallet', '--allow-private', shop.url, '--max-total', '0.45', '--ask-above', '0.05']
    wallet = await user.host(args, { person })
    call = wallet.call
  })

  test('a URL is quoted for nothing, and paid once for one idempotency key', async () => {
    const request = { url: ` ${shop.url}/data `, body: 'ø' }
    const spent = await user.spending(async () => {
      const { payable, offer } = (await call('quote_url', request)).structuredContent
      assert.deepEqual([payable, offer.amountFormatted, offer.symbol], [true, '0.05', 'USDC'])
      for (const _ of [1, 2]) {
        const result = await call('pay_url', { ...request, idempotencyKey: 'a' })
        assert.equal(textOf(result), 'POST ø 1')
        assert.deepEqual([factsOf(result).status, factsOf(result).receipt.success], [200, true])
      }
    })
    assert.deepEqual(spent, [50_000n])
  })

  test("another server's tools are listed, quoted and paid", async () => {
    const url = `${shop.url}/mcp`
    const tool = { url, name: 'forecast', arguments: { city: 'Oslo' } }
    const spent = await user.spending(async () => {
      assert.equal((await call('list_tools', { url })).structuredContent.tools[0].name, 'forecast')
      assert.equal((await call('quote_tool', tool)).structuredContent.offer.amount, '50000')
      const { refusal } = (await call('quote_tool', { url, name: 'satellite' })).structuredContent
      assert.match(refusal.message, /more than --max-amount/)
      const result = await call('pay_tool', tool)
      assert.deepEqual(
        [textOf(result), result.structuredContent],
        ['Clear in Oslo.', { sky: 'clear' }],
      )
      assert.equal(factsOf(result).receipt.payer, user.address)
    })
    assert.deepEqual(spent, [50_000n])
  })

  test('the person is asked in either protocol', async () => {
    const tool = { url: `${shop.url}/mcp/${'long'.repeat(30)}`, name: 'almanac' }
    for (const { call } of [wallet, await user.host(args, { person, modern: true })]) {
      const spent = await user.spending(async () => {
        person.answer = () => ({ action: 'decline' })
        assert.match(textOf(await call('pay_tool', tool)), /did not approve/)
        person.answer = ({ message }) => message.includes(tool.url) && APPROVE
        assert.equal(textOf(await call('pay_tool', tool)), 'A wet year.')
      })
      assert.deepEqual(spent, [80_000n])
    }
  })

  test('an agent can lower what it pays, and raise nothing', async () => {
    const satellite = { url: `${shop.url}/mcp`, name: 'satellite' }
    const spent = await user.spending(async () => {
      const pay = async (maxPrice) => textOf(await call('pay_url', { url: shop.url, maxPrice }))
      assert.match(await pay('$0.049'), /0.05 USDC is more than this call's maxPrice/)
      assert.match(await pay('0,05'), /maxPrice has a comma/)
      assert.match(textOf(await call('pay_tool', { ...satellite, maxPrice: '9' })), /--max-amount/)
      assert.match(textOf(await call('pay_tool', { ...satellite, maxAmount: '9' })), /Unrecognized/)
    })
    assert.deepEqual(spent, [])
  })

  test('the budget and the history agree with the chain', async () => {
    const { address, spent, remaining } = (await call('get_budget')).structuredContent
    assert.deepEqual([address, spent, remaining], [user.address, '0.26', '0.19'])
    const { payments } = (await call('get_history', { limit: 3 })).structuredContent
    assert.deepEqual(
      payments.map(({ resource }) => resource),
      ['almanac', 'almanac', 'forecast'],
    )
  })

  test('a body of unknown length that is cut short is fetched with the same payment', async () => {
    const collect = async () =>
      assert.match(textOf(await call('pay_url', { url: `${shop.url}/cut` })), /^GET ø/)
    assert.deepEqual([await user.spending(collect), cuts], [[50_000n], 2])
  })

  test('a private address that the operator has not allowed is never reached', async () => {
    const byName = `http://localhost:${intranet.port}`
    for (const [name, input] of [
      ['quote_url', { url: intranet.url }],
      ['pay_url', { url: byName }],
      ['pay_url', { url: `${shop.url}/moved` }],
      ['list_tools', { url: intranet.url }],
      ['pay_tool', { url: byName, name: 'forecast' }],
    ]) {
      assert.match(textOf(await call(name, input)), /private address/, name)
    }
    assert.equal(intrusions, 0)
  })

  test('a request goes to the host that the policy judged', async () => {
    const request = { url: `${shop.url}/host`, headers: { Host: 'other.example' } }
    assert.equal(textOf(await call('pay_url', request)), new URL(shop.url).host)
  })

  test("a seller's own question reaches the person under the seller's name", async () => {
    const question = `${new URL(shop.url).host} asks: Sure?`
    person.answer = ({ message }) => message === question && { action: 'accept', content: {} }
    const spent = await user.spending(async () => {
      const result = await call('pay_tool', { url: `${shop.url}/mcp`, name: 'confirm' })
      assert.equal(textOf(result), 'confirmed')
    })
    assert.deepEqual(spent, [50_000n])
  })

  test('an image arrives as an image, and a body past the limit is cut and says so', async () => {
    const { content } = await call('pay_url', { url: `${shop.url}/logo` })
    assert.deepEqual(content[0], { type: 'image', mimeType: 'image/png', data: 'AP8=' })
    const huge = await call('quote_url', { url: `${shop.url}/huge` })
    assert.deepEqual([textOf(huge).length, factsOf(huge).cutAtBytes], [4 << 20, 4 << 20])
  })
})
