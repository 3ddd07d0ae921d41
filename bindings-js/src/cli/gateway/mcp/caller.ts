// A buyer's request, as the upstream's side sees it.

import { isObject, type Json } from './rpc.js'

export interface Caller {
  /** Stands for the buyer's progress token, which another buyer may have chosen too. */
  key: number
  signal: AbortSignal
  isStateless: boolean
  session?: { id: string; uris: Set<string> } | undefined
  abilities: Abilities
  logLevel: string | undefined
  wantsProgress: boolean
  notify(method: string, params: Json): void
  /** Puts one of the server's questions to the buyer. */
  ask(method: string, params: Json, signal: AbortSignal): Promise<Json>
}

/**
 * The questions that a client answers, a letter each, so that they fit in its session's id: forms,
 * URLs, sampling, sampling with tools, and roots.
 */
export type Abilities = string

/** A server may take a client's roots for the folders that it is to open, which here are the seller's. */
export const allAbilities = (withRoots: boolean): Abilities => (withRoots ? 'fustr' : 'fust')

export const limited = (abilities: Abilities, withRoots: boolean): Abilities =>
  [...allAbilities(withRoots)].filter((letter) => abilities.includes(letter)).join('')

export function abilitiesIn(capabilities: unknown, withRoots: boolean): Abilities {
  const { elicitation, sampling, roots } = Object(capabilities)
  const letters = [
    isObject(elicitation) && (elicitation.form || !elicitation.url) && 'f',
    elicitation?.url && 'u',
    sampling && 's',
    sampling?.tools && 't',
    roots && 'r',
  ]
  return limited(letters.filter(Boolean).join(''), withRoots)
}

export function capabilitiesFor(abilities: Abilities): Json {
  const when = (letters: RegExp, value: Json = {}) => (letters.test(abilities) ? value : undefined)
  return {
    elicitation: when(/[fu]/, { form: when(/f/), url: when(/u/) }),
    sampling: when(/s/, { tools: when(/t/) }),
    roots: when(/r/, { listChanged: true }),
  }
}

export function canAnswer(abilities: Abilities, method: string, params: Json): boolean {
  if (method === 'elicitation/create') return abilities.includes(params.mode === 'url' ? 'u' : 'f')
  if (method === 'sampling/createMessage') return abilities.includes('s')
  return method === 'roots/list' && abilities.includes('r')
}

const LOG_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency']

export const readLogLevel = (level: unknown) => LOG_LEVELS.find((it) => it === level)

export const isAtLeast = (level: string, least: string) =>
  LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(least)
