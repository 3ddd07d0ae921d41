import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { onEachEngine } from '../../rig/engines.mjs'
import { faults, newAddress, startRig } from '../../rig/index.mjs'

// Base, because its token's EIP-712 name differs from its symbol.
const { chain, facilitator, gateOptions, stop } = await startRig({ chainId: 8453 })
after(stop)

const { address, name, version, decimals } = chain.token
const token = { address, name, version, decimals }

onEachEngine((farebox) => {
  const selfTest = (overrides) => {
    const options = gateOptions({ store: farebox.memoryStore(), onError() {}, ...overrides })
    return farebox.createPaymentGate(options).selfTest()
  }

  /** Gives the names of the checks that failed. */
  async function failures(overrides, message) {
    const { ok, error, checks } = await selfTest(overrides)
    assert.equal(ok, false)
    assert.match(error, message)
    return checks.filter((check) => !check.ok).map((check) => check.name)
  }

  test('a sound gate passes every check, and settles nothing', async () => {
    facilitator.reset()
    const payTo = newAddress()
    const route = { scheme: 'exact', network: 'eip155:8453' }
    const price = { symbol: 'USDC', amount: '50000', amountFormatted: '0.05' }
    assert.deepEqual(await selfTest({ payTo }), {
      ok: true,
      rails: [{ ...route, asset: address, payTo, ...price }],
      checks: [
        ...['rpc', 'token', 'facilitator'].map((name) => ({ name, ok: true, ...route })),
        { name: 'store', ok: true },
      ],
      warnings: [],
    })
    assert.deepEqual(
      facilitator.requests.map(({ endpoint }) => endpoint),
      ['supported'],
    )
  })

  test("a name copied from another chain's token is found", async () => {
    const other = await chain.deploy('TestUsdc')
    await other.write('initialize', name, version, decimals)
    const copied = { token: { ...token, address: other.address, name: 'USDC' } }
    assert.deepEqual(await failures(copied, /another EIP-712 name or version/), ['token'])
  })

  test('an address that holds no token is found', async () => {
    const empty = { token: { ...token, address: newAddress() } }
    assert.deepEqual(await failures(empty, /Check its address/), ['token'])
  })

  test('a node and a facilitator for another chain are both found', async () => {
    assert.deepEqual(await failures({ chain: 'polygon' }, /8453/), ['rpc', 'facilitator'])
  })

  test('a facilitator that is down is found, and its URL is not quoted', async () => {
    facilitator.inject(faults.error500, { endpoint: 'supported' })
    const message =
      /^The facilitator did not list what it supports\. Check its URL and credentials\.$/
    assert.deepEqual(await failures({}, message), ['facilitator'])
  })

  test('a store that fails, or whose swap compares nothing, is found', async () => {
    const down = () => Promise.reject(new Error('down'))
    const stores = [
      { get: down, swap: down },
      { get: () => null, swap: () => true },
    ]
    for (const store of stores) {
      assert.deepEqual(await failures({ store }, /^The store does not work/), ['store'])
    }
  })

  test('the default store on a mainnet passes, with no warning', async () => {
    const { ok, warnings } = await selfTest({ store: undefined })
    assert.deepEqual([ok, warnings], [true, []])
  })
})
