// Asks the person, through the host, before a payment that the core says needs it.

import { randomUUID } from 'node:crypto'
import { type FareboxError, PaymentDeclinedError } from '../../errors.js'
import type { BeforePay } from '../../options.js'
import type { Quote } from '../../wire.generated.js'
import type { CliService } from './service.js'

/** Sends the host an `elicitation/create` with these params, and gives its result. */
export type Elicit = (params: Record<string, unknown>) => Promise<unknown>

/** How long a question stays open. */
export const PATIENCE_MS = 600_000

const FORM = {
  type: 'object',
  properties: { approve: { type: 'boolean', title: 'Approve this payment' } },
  required: ['approve'],
}

/** An empty `elicitation` means forms. */
export function showsForms(capabilities: unknown): boolean {
  const { elicitation } = Object(capabilities)
  return Boolean(elicitation && (elicitation.form || !elicitation.url))
}

/** Runs `pay` with the hook that seeks consent. `elicit` is absent if the host cannot ask. */
export async function withConsent<T>(
  service: CliService,
  { elicit, maxPrice }: { elicit: Elicit | undefined; maxPrice?: string | undefined },
  pay: (onBeforePay: BeforePay) => Promise<T>,
): Promise<T> {
  async function objection(quote: Quote): Promise<string | undefined> {
    const consent = await service.run('consent', { quote, maxPrice: maxPrice ?? null })
    if (consent.verdict === 'given') return undefined
    if (consent.verdict === 'withheld') return consent.message
    if (!elicit) return consent.ifUnable
    const answer = elicit({ message: consent.question, requestedSchema: FORM })
    const { action, content } = Object(await answer.catch(() => undefined))
    return action === 'accept' && content?.approve === true ? undefined : consent.ifDeclined
  }

  let reason: string | undefined
  try {
    return await pay(async (quote) => {
      reason = await objection(quote).catch((error: Error) => error.message)
      return reason === undefined
    })
  } catch (error) {
    if (reason !== undefined && error instanceof PaymentDeclinedError) error.message = reason
    throw error
  }
}

/** What the agent is told. It has no `structuredContent`, which an output schema would refuse. */
export function errorResult(error: FareboxError) {
  const { code, rule, remaining, retryable } = error as FareboxError & Record<string, unknown>
  return {
    isError: true,
    content: [{ type: 'text' as const, text: error.message }],
    _meta: { 'farebox/error': { code, rule, remaining, retryable } },
  }
}

/** One of the requests that make up a call. */
export interface Round {
  signal: AbortSignal
  requestState?: unknown
  inputResponses?: Record<string, unknown> | undefined
  progressToken?: unknown
}

export interface Paused {
  resultType: 'input_required'
  inputRequests: Record<string, { method: 'elicitation/create'; params: object }>
  requestState: string
}

export interface Conversation {
  elicit: Elicit
  signal: AbortSignal
  /** The request that awaits the result. */
  round: Round
}

const QUESTION = 'farebox-approval'
const paused = new Map<unknown, (round: Round) => Promise<unknown>>()

export const isOurs = (state: unknown) => typeof state === 'string' && state.startsWith(QUESTION)

/**
 * Since MCP 2026-07-28 a server asks by ending the request, which the host repeats with the answer.
 * The work waits here meanwhile, so an approval is for the very offer that the person saw, once.
 */
export function inRounds<T>(
  first: Round,
  work: (conversation: Conversation) => Promise<T>,
): Promise<T | Paused> {
  const resume = paused.get(first.requestState)
  if (resume) return resume(first) as Promise<T | Paused>

  const abort = new AbortController()
  // A round has room for one question, so any other waits.
  let asked: Promise<unknown> = Promise.resolve()
  const elicit: Elicit = (params) => {
    asked = asked.then(() => pause(params))
    return asked
  }
  const conversation = { elicit, signal: abort.signal, round: first }
  let reply: PromiseWithResolvers<T | Paused>

  function begin(round: Round) {
    conversation.round = round
    if (round.signal.aborted) abort.abort(round.signal.reason)
    round.signal.addEventListener('abort', () => abort.abort(round.signal.reason))
    reply = Promise.withResolvers()
    return reply.promise
  }

  function pause(params: object) {
    return new Promise((answer) => {
      const requestState = `${QUESTION}:${randomUUID()}`
      const close = (response: unknown) => {
        clearTimeout(timer)
        paused.delete(requestState)
        answer(response)
      }
      const timer = setTimeout(close, PATIENCE_MS).unref()
      paused.set(requestState, (round) => {
        close(round.inputResponses?.[QUESTION])
        return begin(round)
      })
      const inputRequests = { [QUESTION]: { method: 'elicitation/create', params } } as const
      reply.resolve({ resultType: 'input_required', inputRequests, requestState })
    })
  }

  const result = begin(first)
  work(conversation).then(
    (value) => reply.resolve(value),
    (error) => reply.reject(error),
  )
  return result
}
