import type { Functions, Step } from '../boundary.generated.js'
import type { Engine } from '../engine.js'
import { fromEngine } from '../errors.js'
import { toText } from './json.js'

/** Runs one of the core's functions that need no host. */
export function callCore<Name extends keyof Functions>(
  engine: Engine,
  name: Name,
  input: Functions[Name]['input'],
): Functions[Name]['output'] {
  return stepValue(engine.call(name, toText(input) ?? 'null'))
}

/** The value of a step that needs no effect. Throws its error. */
export function stepValue(text: string): unknown {
  const step: Step = JSON.parse(text)
  if (step.error) throw fromEngine(step.error)
  return step.value
}
