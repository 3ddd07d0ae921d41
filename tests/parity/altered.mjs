// How a gate must answer a payment of which one member has been changed.

import { SIGNED } from '../rig/proof.mjs'

const UNREADABLE = ['challenge', 'payment_malformed']
const AMOUNT = ['amount_too_low', 'amount_too_high']
const FORGED = ['signature_invalid']
const SOLANA = [
  'transaction_invalid',
  'wrong_fee_payer',
  'wrong_memo',
  'fee_too_high',
  'wrong_asset',
  'wrong_recipient',
]

/** The refusals that errors.md has for each member, by the end of its path. */
const REFUSALS = [
  [/^accepted\.scheme$/, ['unsupported_scheme']],
  [/^accepted\.network$/, ['wrong_network']],
  [/^accepted\.asset$|permitted\.token$/, ['wrong_asset']],
  [/^accepted\.payTo$|\.to$/, ['wrong_recipient']],
  [/\.(amount|value)$/, AMOUNT],
  [/\.validAfter$/, ['payment_not_yet_valid', ...FORGED]],
  [/\.(validBefore|deadline)$/, ['payment_expired', 'validity_too_long', ...FORGED]],
  [/\.spender$/, ['invalid_permit2_spender']],
  [/\.facilitator$/, ['upto_facilitator_mismatch']],
  [/^payload\.transaction$/, [...SOLANA, ...AMOUNT, ...FORGED]],
  [/\.(from|nonce|signature|txHash)$/, FORGED],
]

export const isForged = ({ path, isRespelt }) => path.startsWith('payload') && !isRespelt

/**
 * The outcomes that are open to the payment that `mutation` made, where `intact` are those of the
 * original. What the buyer signed must be refused if its meaning has changed. The rest only repeats
 * the offer, so the gate may refuse it or go by what was signed.
 */
export function outcomesAfter(change, intact) {
  if (change.isSame) return intact
  const refusals = REFUSALS.find(([member]) => member.test(change.path))?.[1] ?? []
  return [
    ...UNREADABLE,
    ...refusals,
    ...intact.filter((end) => !isForged(change) || end !== 'served'),
  ]
}

/** What a gate may make of a transaction that its node describes with one member changed. */
export const AFTER_ODD_NODE = [
  'served',
  'settlement_pending',
  'transfer_not_found',
  'tx_reverted',
  'wrong_recipient',
  'amount_too_low',
  'signature_invalid',
  'payment_expired',
]

/** As `outcomesAfter`, for a proof in `scheme`. */
export function outcomesOfProof(change, scheme) {
  const outcomes = outcomesAfter(change, ['served'])
  // The signature covers the ticket.
  if (scheme === SIGNED && /^accepted\.extra(\.ticket)?$/.test(change.path))
    return [...outcomes, ...FORGED]
  if (change.path === 'payload.nonce') return [...outcomes, 'served']
  if (change.path !== 'payload.txHash') return outcomes
  // The scripted node shows its one transfer under any hash, and only a signature binds the hash.
  return [...outcomes, 'settlement_pending', ...(scheme === SIGNED ? [] : ['served'])]
}

/** Whether the change leaves a payment that can be collected only once. */
export const losesTicket = ({ path, now }) =>
  /^accepted(\.extra)?$|^payload\.nonce$/.test(path) ||
  (path.endsWith('.ticket') && typeof now !== 'string')
