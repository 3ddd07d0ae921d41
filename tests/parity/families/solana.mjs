import * as kit from '@solana/kit'
import * as budget from '@solana-program/compute-budget'
import { getTransferSolInstruction } from '@solana-program/system'
import * as token from '@solana-program/token'
import { SIGNED, UNSIGNED } from '../../rig/proof.mjs'
import {
  asPhantom,
  base58,
  compose,
  DEVNET,
  memo,
  newWallet,
  proofOf,
  USDC,
} from '../../rig/solana/wallet.mjs'
import { AFTER_ODD_NODE, losesTicket, outcomesAfter, outcomesOfProof } from '../altered.mjs'
import { ends, repeats, runsAtMostOnce } from '../expect.mjs'
import { mutate, mutation } from '../random.mjs'
import { NOW, ORIGIN, ok, present, rpc, sale } from '../sale.mjs'

export const count = 60

const [buyer, sponsor] = await Promise.all([1, 2].map((byte) => newWallet(Buffer.alloc(32, byte))))
const FIXED_LOADER = 'BPFLoader2111111111111111111111111111111111'
const inContext = (value) => rpc({ context: { slot: 1 }, value })

export async function generate(random) {
  const { scene, payment: evm } = await sale(random)
  const address = () => base58(Buffer.from(random.hex().slice(2), 'hex'))
  const [payTo, blockhash] = [address(), address()]
  const way = random.pick(['facilitator', 'relayer', 'createFacilitator', 'proof', 'proof'])
  const scheme = way === 'proof' ? random.pick([SIGNED, UNSIGNED]) : 'exact'
  const offer = { ...evm.accepted, scheme, network: DEVNET, asset: USDC, payTo }
  if (way === 'proof' && random.oneIn(3)) {
    Object.assign(offer, { asset: 'native', amount: '50000000' })
    Object.assign(scene.options, { token: 'SOL', amount: '0.05' })
  }
  const { partial, id, executed } = await transfer(
    offer,
    blockhash,
    way === 'proof' ? buyer : sponsor,
    way !== 'proof' && random.oneIn(2) ? asPhantom(sponsor.address) : (all) => all,
  )
  const payment =
    way === 'proof'
      ? await proofOf(buyer, offer, id)
      : { x402Version: 2, accepted: offer, payload: { transaction: partial } }

  Object.assign(scene.options, {
    chain: random.pick(['solana-devnet', DEVNET]),
    payTo,
    facilitator: ORIGIN,
    relayer: way === 'relayer' ? random.pick([sponsor.key, [...sponsor.bytes]]) : undefined,
    onchainProof: { allowUnsigned: true },
  })
  const extra = { feePayer: sponsor.address }
  const settled = ok({ success: true, transaction: id })
  Object.assign(scene.replies, {
    '/supported': [ok({ kinds: [{ x402Version: 2, scheme: 'exact', network: DEVNET, extra }] })],
    '/settle': [random.pick([settled, { fails: 'dropped' }])],
    getGenesisHash: [rpc(DEVNET.split(':')[1])],
    getAccountInfo: [inContext({ owner: FIXED_LOADER, data: ['', 'base64'] })],
    simulateTransaction: [inContext({ err: null })],
    sendTransaction: [rpc(id)],
    isBlockhashValid: [inContext(true)],
    getSlot: [rpc(1)],
    getBlockTime: [rpc(NOW / 1000)],
    getSignaturesForAddress: [rpc([{ signature: id, blockTime: NOW / 1000 }])],
    getTransaction: [rpc(executed)],
  })
  if (way === 'createFacilitator') return asFacilitator(scene, payment, id)

  if (way === 'relayer' && random.oneIn(3)) return failing(random, scene, payment, executed)

  const oddity = random.pick([undefined, undefined, 'node', 'payment'])
  if (oddity === 'node') scene.replies.getTransaction.unshift(rpc(mutate(random, executed)))
  const change = oddity === 'payment' && mutation(random, payment)
  const step = present(random, change ? change.value : payment)
  const altered =
    change &&
    (way === 'proof' ? outcomesOfProof(change, scheme) : outcomesAfter(change, ['served']))
  const collects = step.operation === 'mcp' && !(change && losesTicket(change))
  const first = oddity ? ends(altered || AFTER_ODD_NODE) : id
  const challenge = {
    operation: 'challenge',
    input: {},
    expect: offer.asset === USDC ? sponsor.address : UNSIGNED,
  }
  return {
    ...scene,
    store: 'shared',
    steps: [
      challenge,
      { ...step, expect: first },
      { ...step, expect: repeats(1, { collects, otherwise: altered || 'served' }) },
    ],
    check: runsAtMostOnce,
  }
}

/** Our fee payer's transaction fails in its block, or is dropped until its blockhash ends. */
function failing(random, scene, payment, executed) {
  const reverts = random.oneIn(2)
  const meta = { ...executed.meta, err: { InstructionError: [2, { Custom: 1 }] } }
  Object.assign(scene.replies, {
    getTransaction: [rpc(reverts ? { ...executed, meta } : null)],
    isBlockhashValid: [rpc({ context: { slot: 200 }, value: false })],
    getSignaturesForAddress: [rpc([])],
    getFirstAvailableBlock: [rpc(0)],
  })
  scene.options.relaying = { maxLamportsPerPayer: 10_000 }
  const step = present(random, payment)
  const expected = reverts ? ['tx_reverted', 'too_many_reverts'] : ['payment_expired']
  return { ...scene, store: 'shared', steps: expected.map((expect) => ({ ...step, expect })) }
}

function asFacilitator({ options: { chain, payTo, rpcUrl, leaseSeconds }, replies }, payment, id) {
  const input = { request: { paymentPayload: payment, paymentRequirements: payment.accepted } }
  const options = { chain, payTo, rpcUrl, leaseSeconds, relayer: sponsor.key }
  const steps = [
    { operation: 'supported', input: {}, expect: sponsor.address },
    { operation: 'facilitatorVerify', input, expect: '"isValid":true' },
    { operation: 'settle', input, expect: id },
    { operation: 'settle', input, expect: 'duplicate_settlement' },
  ]
  return { service: 'facilitator', store: 'shared', options, replies, steps }
}

async function transfer({ asset, payTo, amount }, blockhash, feePayer, alter) {
  const accountOf = async (owner) => {
    const tokenProgram = token.TOKEN_PROGRAM_ADDRESS
    return (await token.findAssociatedTokenPda({ owner, mint: USDC, tokenProgram }))[0]
  }
  const [source, destination] = await Promise.all([buyer.address, payTo].map(accountOf))
  const terms = { source, destination, mint: USDC, amount: BigInt(amount), decimals: 6 }
  const instructions = alter([
    budget.getSetComputeUnitLimitInstruction({ units: 20_000 }),
    budget.getSetComputeUnitPriceInstruction({ microLamports: 1 }),
    asset === USDC
      ? token.getTransferCheckedInstruction({ ...terms, authority: buyer.signer })
      : getTransferSolInstruction({ ...terms, source: buyer.signer, destination: payTo }),
    memo('parity'),
  ])
  const partial = await compose(sponsor.address, instructions, blockhash)
  const whole = await compose(feePayer.signer, instructions, blockhash)
  const { staticAccounts } = kit.getCompiledTransactionMessageDecoder().decode(whole.messageBytes)
  const gained = { accountIndex: staticAccounts.indexOf(destination), uiTokenAmount: { amount } }
  const postBalances = staticAccounts.map((account) => (account === payTo ? Number(amount) : 0))
  const postTokenBalances = asset === USDC ? [gained] : []
  return {
    partial: kit.getBase64EncodedWireTransaction(partial),
    id: kit.getSignatureFromTransaction(whole),
    executed: {
      blockTime: NOW / 1000,
      transaction: [kit.getBase64EncodedWireTransaction(whole), 'base64'],
      meta: { err: null, preBalances: [], postBalances, postTokenBalances },
    },
  }
}
