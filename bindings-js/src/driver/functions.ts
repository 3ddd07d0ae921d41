import type { FunctionOutcome, Functions } from '../boundary.generated.js'
import type { Engine } from '../engine.js'
import { fromEngine } from '../errors.js'
import { toText } from './json.js'

/** Runs one of the core's functions that need no host. */
export function callCore<Name extends keyof Functions>(
  engine: Engine,
  name: Name,
  input: Functions[Name]['input'],
): Functions[Name]['output'] {
  const outcome: FunctionOutcome = JSON.parse(engine.call(name, toText(input) ?? 'null'))
  if ('error' in outcome) throw fromEngine(outcome.error)
  return outcome.value
}
