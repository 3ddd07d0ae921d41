import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { openDoc } from '../../rig/docs.mjs'
import { listen, newAddress, sendJson, startChain } from '../../rig/index.mjs'
import { SIGNED, transferFor } from '../../rig/proof.mjs'
import { DEVNET, startSolana, USDC } from '../../rig/solana/index.mjs'

const solana = await startSolana()
after(solana.stop)
const [proofs, solanaPage, otherChains] = ['proofs', 'solana', 'other-chains'].map((page) =>
  openDoc(`docs/${page}.md`),
)

const declare = {
  ts: (values) => `const { ${Object.keys(values)} } = ${JSON.stringify(values)}`,
  python: (values) => `globals().update(json.loads(r'''${JSON.stringify(values)}'''))`,
}

/** Runs the parts, which make `gate`, and gives its receipt for `payment`. */
async function receiptFrom(page, language, ...parts) {
  const path =
    language === 'ts'
      ? page.save(
          'ts',
          "import { createPaymentGate, type PaymentDriver } from 'farebox'",
          ...parts,
          'console.log(JSON.stringify(await gate.verifyObject(payment)))',
        )
      : page.save(
          'py',
          'import json, os\nfrom farebox import create_payment_gate',
          ...parts,
          'print(json.dumps(gate.verify_object_sync(payment)))',
        )
  const verdict = JSON.parse(await page.output(path))
  assert.equal(verdict.kind, 'paid', verdict.detail)
  return verdict.receipt
}

test("the proofs page's gate is paid with its signature", async () => {
  const chain = await startChain({ chainId: 8453 })
  after(chain.stop)
  const [payTo, buyer] = [newAddress(), await chain.newBuyer({ ether: '1' })]
  // The transfer must come after the example's store is made, so the example asks for it.
  const wallet = await listen(async (_, response) => {
    const terms = { asset: chain.token.address, payTo, amount: 50_000 }
    sendJson(response, 200, await transferFor(chain, buyer, terms))
  })
  after(wallet.stop)
  const receipt = await receiptFrom(
    proofs,
    'ts',
    "import { privateKeyToAccount } from 'viem/accounts'",
    declare.ts({ payTo, rpcUrl: chain.rpcUrl, chainId: 8453 }),
    `const account = privateKeyToAccount('${buyer.key}')`,
    proofs.example('', 'ts'),
    'const [offer] = (await gate.challenge()).challenge.accepts',
    `const txHash = await (await fetch('${wallet.url}')).json()`,
    proofs.example('The signed scheme', 'ts'),
  )
  assert.deepEqual([receipt.scheme, receipt.payer], [SIGNED, buyer.address])
})

const SOLANA_TERMS = { scheme: 'exact', network: DEVNET, asset: USDC, amount: '50000' }

for (const language of ['ts', 'python']) {
  test(`the Solana page's ${language} gate is paid by the official client`, async () => {
    const [relayer, payTo] = [await solana.newFunded(), await solana.newSeller()]
    const offer = { ...SOLANA_TERMS, payTo, extra: { feePayer: relayer.address } }
    const challenge = { x402Version: 2, resource: { url: 'mcp://forecast' }, accepts: [offer] }
    const payment = await solana.sign(await solana.newBuyer(), challenge)
    const { rpcUrl } = solana
    process.env.SOLANA_KEY = relayer.key
    const values = declare[language]({ payTo, rpcUrl, pay_to: payTo, rpc_url: rpcUrl, payment })
    const receipt = await receiptFrom(
      solanaPage,
      language,
      values,
      solanaPage.example('', language),
    )
    assert.equal(await solana.balanceOf(payTo), BigInt(receipt.amount))
    assert.equal(solana.svm.getBalance(relayer.address), 10n ** 9n - 10_001n)
  })
}

test("the Solana page's payer pays its gate", async () => {
  const [wallet, payTo] = [await solana.newBuyer(), await solana.newSeller()]
  const relayer = await solana.newFunded()
  const path = solanaPage.save(
    'ts',
    "import { createMcpPaymentTool, createPayer, createPaymentGate } from 'farebox'",
    declare.ts({ payTo, rpcUrl: solana.rpcUrl }),
    solanaPage.example('', 'ts'),
    `process.env.SOLANA_KEY = '${wallet.key}'`,
    solanaPage.example('Paying', 'ts'),
    'const tool = createMcpPaymentTool({ gate, fulfill: () => [] })',
    "await payer.callTool({ callTool: (params) => tool.handleToolCall(params) }, { name: 'f' })",
  )
  await solanaPage.output(path, { SOLANA_KEY: relayer.key })
  assert.equal(await solana.balanceOf(payTo), 50_000n)
})

test("a Python signer pays Solana's fees", async () => {
  const [relayer, payTo] = [await solana.newFunded(), await solana.newSeller()]
  const offer = { ...SOLANA_TERMS, payTo, extra: { feePayer: relayer.address } }
  const payment = await solana.craft(await solana.newBuyer(), offer)
  const { address, bytes } = relayer
  const values = { pay_to: payTo, rpc_url: solana.rpcUrl, payment, address, key: [...bytes] }
  const signer = `from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
secret = Ed25519PrivateKey.from_private_bytes(bytes(key[:32]))
signer = {"address": address, "sign": lambda request: secret.sign(request["message"])}`
  const gate = solanaPage.example('', 'python').replace('os.environ["SOLANA_KEY"]', 'signer')
  await receiptFrom(solanaPage, 'python', declare.python(values), signer, gate)
  assert.equal(await solana.balanceOf(payTo), 50_000n)
})

const accepted = { scheme: 'exact', network: 'near:testnet', asset: 'usdc.testnet' }
const payment = { x402Version: 2, accepted, payload: { signed: 'shop.testnet usdc.testnet 50000' } }
const NODES = {
  ts: `const node = {
    decode: (signed) => ({ id: signed, from: 'ann' }),
    isSigned: () => true,
    pays: (transfer, ...terms) => transfer.id === terms.join(' '),
    execute: async () => 'tx1',
  }`,
  python: `from types import SimpleNamespace as Some
node = Some(
    decode=lambda signed: Some(id=signed, sender="ann"),
    is_signed=lambda transfer: True,
    pays=lambda transfer, *terms: transfer.id == " ".join(terms),
    execute=lambda signed: "tx1",
)`,
}

for (const [language, node] of Object.entries(NODES)) {
  test(`the ${language} driver of the other chains' page is paid`, async () => {
    const example = otherChains.example('With a driver', language)
    const values = declare[language]({ payment })
    const receipt = await receiptFrom(otherChains, language, values, node, example)
    assert.deepEqual([receipt.transaction, receipt.payer], ['tx1', 'ann'])
  })
}

test("the other chains' page takes a payment through a facilitator", async () => {
  const facilitator = `const facilitator = {
    verify: () => ({ isValid: true, payer: 'ann' }),
    settle: ({ paymentRequirements }) => ({ success: true, transaction: paymentRequirements.payTo }),
  }`
  const example = otherChains.example('Through a facilitator', 'ts')
  const receipt = await receiptFrom(
    otherChains,
    'ts',
    declare.ts({ payment }),
    facilitator,
    example,
  )
  assert.equal(receipt.transaction, 'shop.testnet')
})
