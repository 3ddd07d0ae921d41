import { describe } from 'node:test'
import * as native from 'farebox'
import * as wasm from 'farebox/wasm'

/** Declares the same tests for the addon and for the wasm. */
export function onEachEngine(declare) {
  for (const [name, farebox] of Object.entries({ native, wasm })) {
    describe(name, () => declare(farebox))
  }
}
