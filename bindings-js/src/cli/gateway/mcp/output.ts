// A client throws away a result that does not fit its tool's output schema, so none is charged for.

import { type SchemaDraft, Validator } from '@cfworker/json-schema'
import { isObject, type Json } from './rpc.js'

const validators = new WeakMap<object, Validator>()

/** Large integers become numbers again, and the validator may mark what it is given. */
const copyOf = (value: unknown) => JSON.parse(JSON.stringify(value))

export function fitsSchema({ outputSchema: schema }: Json, result: Json): boolean {
  if (!isObject(schema) || result.isError || result.resultType === 'input_required') return true
  if (result.structuredContent === undefined) return false
  try {
    const draft: SchemaDraft = /draft-0[67]/.test(schema.$schema) ? '7' : '2020-12'
    const validator = validators.get(schema) ?? new Validator(copyOf(schema), draft)
    validators.set(schema, validator)
    return validator.validate(copyOf(result.structuredContent)).valid
  } catch {
    // A schema that cannot be used says nothing against the result.
    return true
  }
}
