// A writer passes on what it is given or throws, and a reader gives what was written or null.

import assert from 'node:assert/strict'
import { isDeepStrictEqual } from 'node:util'
import { json, mutation, text } from '../random.mjs'
import { base64, NOW, SERVED, sale } from '../sale.mjs'

export const count = 200

const asJson = (value) => JSON.parse(JSON.stringify(value ?? null))

export async function generate(random) {
  const { payment, domain, settled } = await sale(random)
  const { accepted, payload } = payment
  const resource = { url: text(random) }
  const challenge = {
    x402Version: 2,
    resource,
    accepts: [accepted],
    extensions: { a: json(random) },
  }
  const content = [{ type: 'text', text: JSON.stringify(challenge) }]
  const required = { isError: true, content, structuredContent: challenge }
  const receipt = { ...accepted, ...settled, verifiedAt: new Date(NOW).toISOString() }
  const isIntact = random.oneIn(3)

  /**
   * Calls `name` with `whole`, or a mutation of it, as `wrap` makes that an input. `check` judges the
   * value. If a member that `matters` has changed, the call may instead give null or throw.
   */
  function step(name, whole, { wrap = (value) => value, matters, check }) {
    const change = isIntact ? { value: whole, isSame: true } : mutation(random, whole)
    const given = asJson(change.value)
    const isDamaged = !change.isSame && matters.test(change.path)
    function expect({ value, error }) {
      if (isDamaged && (value === null || error?.code === 'INVALID_ARGUMENT')) return
      assert.equal(error, undefined)
      check(value, given, { ...change, isDamaged })
    }
    return { function: name, input: wrap(given), expect }
  }
  const ofChallenge = /^(isError|structuredContent(\.(x402Version|accepts)(\.0)?)?)$/

  const steps = [
    step('toMcpPaymentRequired', challenge, {
      matters: /./,
      check: ({ isError, structuredContent, content: [{ text }] }, given) =>
        assert.deepEqual([isError, structuredContent, JSON.parse(text)], [true, given, given]),
    }),
    step('toMcpPaymentResponse', receipt, {
      wrap: (receipt) => ({ content, receipt }),
      matters: /^(success|transaction|network|payer)$/,
      check(result, _, { isDamaged, path }) {
        const but = (settlement) => (isDamaged ? { ...settlement, [path]: null } : settlement)
        assert.deepEqual([result.content, but(result._meta[SERVED])], [content, but(settled)])
      },
    }),
    step(
      'fromMcpPayment',
      { _meta: { 'x402/payment': payment } },
      {
        matters: /^_meta(\.x402\/payment)?$/,
        check: (read, given) => assert.deepEqual(read, given._meta['x402/payment']),
      },
    ),
    step('fromMcpPaymentRequired', required, {
      matters: /^isError$/,
      // The text holds the challenge too.
      check: (read, given, { path }) =>
        assert.deepEqual(
          read,
          ofChallenge.test(path) && !isDeepStrictEqual(read, given.structuredContent)
            ? asJson(challenge)
            : given.structuredContent,
        ),
    }),
    step('isMcpPaymentRequired', required, {
      matters: /^isError$/,
      check: (answer, given) => assert.equal(answer, given.isError === true),
    }),
    step(
      'fromMcpPaymentResponse',
      { _meta: { [SERVED]: settled } },
      {
        matters: /^_meta(\.x402\/payment-response(\.success)?)?$/,
        check: (read, given) => assert.deepEqual(read, given._meta[SERVED]),
      },
    ),
    step('buildMcpPaymentMeta', accepted, {
      wrap: (accepted) => ({ accepted, payload, resource }),
      matters: /^$/,
      check: (meta, accepted) =>
        assert.deepEqual(meta, { 'x402/payment': { x402Version: 2, resource, accepted, payload } }),
    }),
  ]
  const encoded = json(random, true)
  steps.push(
    step('decodeBase64Json', [base64(encoded)], {
      wrap: ([header]) => header,
      matters: /^0$/,
      check(read, [header], { isSame }) {
        assert.deepEqual(read, isSame ? encoded : JSON.parse(Buffer.from(header, 'base64')))
      },
    }),
    step('verifyAuthorization', domain, {
      wrap: (domain) => ({ ...payload, domain, now: NOW }),
      matters: /./,
      check({ isValid }, _, { isSame, isRespelt, path }) {
        // Only the two strings are signed letter by letter.
        if (isSame || !isRespelt || /^(name|version)$/.test(path)) assert.equal(isValid, isSame)
        else assert.equal(isValid, true)
      },
    }),
  )
  return { steps }
}
