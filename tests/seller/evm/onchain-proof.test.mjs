import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { encodeFunctionData, parseEther, toHex } from 'viem'
import { onEachEngine } from '../../rig/engines.mjs'
import { faults, newAddress, sign, startRig, until } from '../../rig/index.mjs'
import { offerOf, payByProof, proofOf, sendFrom, transferFor, UNSIGNED } from '../../rig/proof.mjs'
import { openShop, receiptOf, refusalOf, text, troubleOf } from '../../rig/shop.mjs'

const { chain, facilitator, stop } = await startRig({ chainId: 8453 })
after(stop)

const newBuyer = () => chain.newBuyer({ ether: '1' })
const bothSchemes = { onchainProof: { allowUnsigned: true } }
const schemesOf = ({ accepts }) => accepts.map((offer) => offer.scheme)
const MINUTE = 60

onEachEngine((farebox) => {
  /** A shop on Base with no facilitator. `node.alter` rewrites results, by their method. */
  function open(overrides) {
    const node = { down: false, alter: {} }
    const shop = openShop(farebox, {
      chain: 'base',
      facilitator: undefined,
      rpcUrl: chain.rpcUrl,
      async fetch(url, init) {
        if (node.down) throw new Error('down')
        const [response, { method }] = [await fetch(url, init), JSON.parse(init.body)]
        const alter = node.alter[method]
        return alter ? Response.json({ result: alter((await response.json()).result) }) : response
      },
      ...overrides,
    })
    return { ...shop, node, offer: async (scheme) => offerOf(await shop.challenge(), scheme) }
  }

  test('a gate given only a chain, a price, a wallet and a node is paid', async () => {
    const [payTo, buyer] = [newAddress(), await newBuyer()]
    const price = { chain: 'base', token: 'USDC', amount: '0.05', payTo }
    const paidTool = farebox.createMcpPaymentTool({
      gate: farebox.createPaymentGate({ ...price, rpcUrl: chain.rpcUrl }),
      resourceUrl: 'mcp://my-server/forecast',
      fulfill: async ({ receipt }) => text(`Settled (tx ${receipt.transaction})`),
    })
    const challenge = farebox.fromMcpPaymentRequired(await paidTool.handleToolCall({ name: 'f' }))
    assert.deepEqual(schemesOf(challenge), ['onchain-proof-signed'])

    const payment = await payByProof(chain, buyer, offerOf(challenge))
    const _meta = farebox.buildMcpPaymentMeta(payment)
    const result = await paidTool.handleToolCall({ name: 'f', _meta })
    const transaction = payment.payload.txHash
    assert.deepEqual(result.content, text(`Settled (tx ${transaction})`))
    const receipt = { success: true, transaction, network: 'eip155:8453', payer: buyer.address }
    assert.deepEqual(farebox.fromMcpPaymentResponse(result), receipt)
    assert.equal(await chain.balanceOf(payTo), 50_000n)
  })

  test('the options decide the schemes, and a challenge asks nobody', async () => {
    const settled = { facilitator: facilitator.url }
    const signed = 'onchain-proof-signed'
    for (const [options, schemes] of [
      [{}, [signed]],
      [{ chain: 'base-sepolia' }, ['exact', signed]],
      [{ chain: 'base-sepolia', onchainProof: false }, ['exact']],
      [settled, ['exact']],
      [{ ...settled, onchainProof: true }, ['exact', signed]],
      [{ ...settled, ...bothSchemes }, ['exact', signed, UNSIGNED]],
      [{ ...settled, token: 'native' }, [signed]],
      [{ chain: 'ethereum', token: 'USDT' }, [signed]],
    ]) {
      const requests = []
      const shop = open({ rpcUrl: undefined, fetch: (url) => requests.push(url), ...options })
      assert.deepEqual(schemesOf(await shop.challenge()), schemes)
      assert.deepEqual(requests, [])
    }
    assert.throws(() => open({ onchainProof: false }), /no way to pay/)
    assert.throws(() => open({ token: 'native', amount: '$1' }), /in dollars/)
  })

  test('copies in any spelling buy one run, and nothing else', async () => {
    const [shop, buyer] = [open(bothSchemes), await newBuyer()]
    const payment = await payByProof(chain, buyer, await shop.offer())
    const { txHash } = payment.payload
    const copies = [txHash, `0x${txHash.slice(2).toUpperCase()}`, ` ${txHash.slice(2)}\r\n`].map(
      (spelling) => shop.call({ ...payment, payload: { ...payment.payload, txHash: spelling } }),
    )
    for (const result of await Promise.all(copies)) assert.deepEqual(result.content, text('run 1'))

    assert.equal(refusalOf(await shop.call(payment, { city: 'Rome' })), 'tx_already_used')
    for (const offer of (await shop.challenge()).accepts) {
      assert.equal(
        refusalOf(await shop.call(await proofOf(buyer, offer, txHash))),
        'tx_already_used',
      )
    }
    assert.equal(shop.seen.runs.length, 1)
  })

  test('someone who reads the hash from the chain can neither use it nor block it', async () => {
    const [shop, buyer, stranger] = [open(), await newBuyer(), await newBuyer()]
    const payment = await payByProof(chain, buyer, await shop.offer())
    const { txHash } = payment.payload
    const theirs = await shop.offer()
    const unsigned = await proofOf(stranger, { ...theirs, scheme: UNSIGNED }, txHash)

    assert.equal(
      refusalOf(await shop.call(await proofOf(stranger, theirs, txHash))),
      'signature_invalid',
    )
    assert.equal(refusalOf(await shop.call({ ...payment, accepted: theirs })), 'signature_invalid')
    assert.equal(refusalOf(await shop.call(unsigned)), 'unsupported_scheme')
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test('a sender whose signature is missing or garbled is told to sign, not to pay', async () => {
    const [shop, buyer] = [open(), await newBuyer()]
    const payment = await payByProof(chain, buyer, await shop.offer())
    for (const signature of [undefined, 'not hex']) {
      const result = await shop.call({ ...payment, payload: { ...payment.payload, signature } })
      assert.match(result.structuredContent.error, /^signature_invalid.*Do not pay again/)
    }
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test('an unsigned proof is paid where it is allowed', async () => {
    const [shop, buyer] = [open(bothSchemes), await newBuyer()]
    const offer = await shop.offer(UNSIGNED)
    assert.match(offer.extra.nonce, /^[0-9a-f]{32}$/)
    assert.equal(
      receiptOf(await shop.call(await payByProof(chain, buyer, offer))).payer,
      buyer.address,
    )
  })

  for (const token of ['USDC', 'native']) {
    test(`${token}: more than the price pays, and less or elsewhere does not`, async () => {
      const [shop, buyer] = [open({ token }), await newBuyer()]
      const offer = await shop.offer()
      const price = BigInt(offer.amount)
      assert.equal(price, token === 'USDC' ? 50_000n : parseEther('0.05'))
      const pay = async (transfer) => shop.call(await payByProof(chain, buyer, offer, transfer))

      assert.equal(refusalOf(await pay({ amount: price - 1n })), 'amount_too_low')
      assert.equal(refusalOf(await pay({ to: newAddress() })), 'wrong_recipient')
      assert.deepEqual((await pay({ amount: price + 1n })).content, text('run 1'))
      assert.deepEqual((await pay({ suffix: 'c0ffee' })).content, text('run 2'))
    })
  }

  test('a reverted transfer, or one of another token, does not pay', async () => {
    const [shop, buyer] = [open(), await newBuyer()]
    const offer = await shop.offer()
    const other = await chain.place('TestUsdc', newAddress())
    await other.write('mint', buyer.address, 50_000n)
    const inOther = await transferFor(chain, buyer, { ...offer, asset: other.address })

    const unfunded = await payByProof(chain, buyer, offer, { amount: 10n ** 12n })
    assert.equal(refusalOf(await shop.call(unfunded)), 'tx_reverted')
    assert.equal(
      refusalOf(await shop.call(await proofOf(buyer, offer, inOther))),
      'transfer_not_found',
    )
  })

  test('only what the call both sent and delivered counts', async () => {
    const [shop, buyer] = [open(), await newBuyer()]
    const half = await payByProof(chain, buyer, await shop.offer(), { amount: 25_000 })
    // A token that returns false, and one whose hook settles an authorization during the call.
    for (const [change, reason] of [
      [() => [], 'transfer_not_found'],
      [(logs) => [...logs, ...logs], 'amount_too_low'],
    ]) {
      shop.node.alter.eth_getTransactionReceipt = (it) => ({ ...it, logs: change(it.logs) })
      assert.equal(refusalOf(await shop.call(half)), reason)
    }
  })

  test('an exact settlement is no proof, whoever sent it', async () => {
    const [shop, buyer] = [open({ facilitator: facilitator.url, ...bothSchemes }), await newBuyer()]
    const settled = receiptOf(await shop.call(await sign(buyer, await shop.challenge())))

    const { authorization, signature } = (await sign(buyer, await shop.challenge())).payload
    const { from, to, value, validAfter, validBefore, nonce } = authorization
    const data = encodeFunctionData({
      abi: chain.token.abi,
      functionName: 'transferWithAuthorization',
      args: [from, to, ...[value, validAfter, validBefore].map(BigInt), nonce, signature],
    })
    const sentByPayer = await sendFrom(chain, buyer, { to: chain.token.address, data })
    assert.equal(await chain.balanceOf(to), 100_000n)

    for (const hash of [settled.transaction, sentByPayer]) {
      for (const offer of [await shop.offer(), await shop.offer(UNSIGNED)]) {
        assert.equal(
          refusalOf(await shop.call(await proofOf(buyer, offer, hash))),
          'transfer_not_found',
        )
      }
    }
  })

  test('an unknown hash or an unsealed block is pending, and is no outage', async () => {
    const shop = open()
    const payment = await payByProof(chain, await newBuyer(), await shop.offer())
    const result = await shop.call(
      await proofOf(shop.buyer, await shop.offer(), `0x${'1'.repeat(64)}`),
    )
    assert.equal(troubleOf(result), 'settlement_pending')
    assert.equal(result.structuredContent, undefined)

    shop.node.alter.eth_getTransactionReceipt = (it) => ({ ...it, blockNumber: '0xffffff' })
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    shop.node.alter = {}
    shop.skip(30 * MINUTE)
    assert.equal(refusalOf(await shop.call(payment)), 'payment_expired')
    assert.deepEqual(shop.seen.errors, [])
  })

  test('waiting for confirmations is pending, and does not age a proof out', async () => {
    const [shop, buyer] = [open({ minConfirmations: 3 }), await newBuyer()]
    const payment = await payByProof(chain, buyer, await shop.offer())
    await chain.mine()
    shop.skip(30 * MINUTE)
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    await chain.mine()
    shop.skip(30 * MINUTE)
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test('a buyer may wait for the confirmations before presenting', async () => {
    const [shop, buyer] = [open({ minConfirmations: 2 }), await newBuyer()]
    const payment = await payByProof(chain, buyer, await shop.offer())
    await chain.mine()
    shop.skip(30 * MINUTE)
    assert.equal(refusalOf(await shop.call(payment)), 'payment_expired')

    const confirming = await chain.client.getBlock()
    const late = toHex(confirming.timestamp + BigInt(25 * MINUTE))
    shop.node.alter.eth_getBlockByNumber = (block) =>
      block.hash === confirming.hash ? { ...block, timestamp: late } : block
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test('a node that has stalled is an outage', async () => {
    const [shop, buyer] = [open(), await newBuyer()]
    const payment = await payByProof(chain, buyer, await shop.offer())
    shop.node.alter.eth_getTransactionReceipt = () => null
    shop.skip(5 * MINUTE)
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    assert.match(shop.seen.errors[0].message, /newest block is over a minute old/)
    shop.node.alter = {}
    shop.skip(30 * MINUTE)
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test('an outage of the node is pending, and does not age a proof out', async () => {
    const [shop, buyer] = [open(), await newBuyer()]
    const payment = await payByProof(chain, buyer, await shop.offer())
    shop.node.down = true
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    shop.node.down = false
    shop.skip(30 * MINUTE)
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
    shop.node.down = true
    assert.deepEqual((await shop.call(payment)).content, text('run 1'))
  })

  test('a transfer is refused past the age limit, and if older than a memory store', async () => {
    const [shop, buyer] = [open(), await newBuyer()]
    const payment = await payByProof(chain, buyer, await shop.offer())
    const { timestamp } = await chain.client.getBlock()
    await until(() => Date.now() >= (Number(timestamp) + 1) * 1000)
    const restarted = open({ payTo: shop.options.payTo })
    assert.match(
      (await restarted.call(payment)).structuredContent.error,
      /^payment_expired.*records/,
    )

    shop.skip(20 * MINUTE)
    assert.match((await shop.call(payment)).structuredContent.error, /^payment_expired.*maxTimeout/)
  })

  test("a memory store from a Worker's global scope dates from its first use", async (t) => {
    const noClock = t.mock.method(Date, 'now', () => 0)
    const [shared, payTo] = [farebox.memoryStore(), newAddress()]
    const [first, second] = [open({ payTo }), open({ payTo })]
    noClock.mock.restore()
    const gateForOneRequest = () => open({ payTo, store: shared })
    await gateForOneRequest().challenge()

    const payment = await payByProof(chain, await newBuyer(), await first.offer())
    for (const shop of [first, second, gateForOneRequest()]) {
      shop.skip(5 * MINUTE)
      const answer = refusalOf(await shop.call(payment))
      assert.equal(answer, shop === second ? 'payment_expired' : undefined)
      assert.equal(shop.seen.runs.length, shop === second ? 0 : 1)
    }
  })

  test('a record outlives the age limit of the most lenient gate', async () => {
    const memory = farebox.memoryStore()
    const kept = []
    const swap = (key, version, value, expiresAt) => {
      if (key.startsWith('farebox:payment:')) kept.push(expiresAt ?? Infinity)
      return memory.swap(key, version, value, expiresAt)
    }
    const store = { get: (key) => memory.get(key), swap }
    const shop = open({ store, redeliver: false, maxTimeoutSeconds: 60 })
    await shop.call(await payByProof(chain, await newBuyer(), await shop.offer()))
    assert.equal(shop.seen.runs.length, 1)
    assert.ok(Math.min(...kept) > Date.now() + 86_400_000)
  })

  test('a proof is settled before the run even in the authorization flow', async () => {
    const shop = open({ flow: 'authorization', minConfirmations: 2 })
    const payment = await payByProof(chain, await newBuyer(), await shop.offer())
    assert.equal(payment.accepted.extra.paymentFlow, 'upfront')
    assert.equal(troubleOf(await shop.call(payment)), 'settlement_pending')
    assert.equal(shop.seen.runs.length, 0)
    await chain.mine()
    await shop.call(payment)
    assert.equal(shop.seen.runs[0].receipt.transaction, payment.payload.txHash)
  })

  test('only a certain failure points to the proof rail, and only where it is offered', async () => {
    const buyer = await newBuyer()
    const answerTo = async (fault, onchainProof) => {
      const shop = open({ facilitator: facilitator.url, onchainProof })
      facilitator.inject(fault, { times: 9 })
      const result = await shop.call(await sign(buyer, await shop.challenge()))
      facilitator.reset()
      return result.content[0].text
    }
    const refusal = faults.refuse('invalid_network')
    assert.match(await answerTo(refusal, true), /SETTLEMENT_FAILED.*onchain-proof/)
    assert.doesNotMatch(await answerTo(refusal, false), /onchain-proof/)
    assert.match(await answerTo(faults.error500, true), /^(?!.*onchain-proof).*settlement_pending/)
  })
})
