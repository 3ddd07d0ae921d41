// Holds the manual's codes, options and functions to the source.

import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { test } from 'node:test'
import { captures, find, read } from './pages.mjs'

const sourceOf = (paths) => paths.map((path) => read(path).split('#[cfg(test)]')[0]).join('\n')

// `farebox inspect` has a `Report` of its own, and the engine's options are the bindings' business.
const core = sourceOf(find('core/src/**/*.rs').filter((path) => !/\/(cli|engine)\//.test(path)))
const errors = read('docs/errors.md')

const sectionOf = (page, heading) => page.split(/^## /m).find((text) => text.startsWith(heading))

/** Each code in a table's first column, with the other cells of its row. */
const rowsOf = (section) =>
  captures(section, /^\| (`.*)/gm).flatMap((row) => {
    const [codes, ...cells] = row.split('|').map((cell) => cell.trim())
    return captures(codes, /`(\w+)`/g).map((code) => [code, ...cells])
  })

const unique = (items) => [...new Set(items)].sort()

function assertMentions(text, names) {
  assert.ok(names.length > 0)
  const isMentioned = (name) => new RegExp(`\`[^\`\\n]*\\b${name}\\b[^\`\\n]*\``).test(text)
  assert.deepEqual(
    unique(names).filter((name) => !isMentioned(name)),
    [],
  )
}

const sellersCodes = rowsOf(sectionOf(errors, "A seller's codes"))

test("the seller's codes are listed once each, with their status and whether to try again", () => {
  const reasons = read('core/src/wire/reason.rs')
  const refusals = captures(reasons, /^ +\w+ = "(\w+)", "/gm)
  const troubles = [...reasons.matchAll(/^ +\w+ = "(\w+)", (\d+), (Some|None)/gm)]
  assert.deepEqual(
    sellersCodes.map((row) => row.slice(0, 3).join(' ')).sort(),
    unique([
      ...refusals.map((code) => `${code} 402 No`),
      ...troubles.map(
        ([, code, http, again]) => `${code} ${http} ${again === 'Some' ? 'Yes' : 'No'}`,
      ),
    ]),
  )
})

test('the faults are those that `onError` can hear', () => {
  const reported = [
    ...captures(core, /(?:Report::(?:new|thrown)\(\s*|let code = )"([a-z_]+)"/g),
    ...captures(read('bindings-js/src/driver/task.ts'), /code: '([a-z_]+)'/g),
  ]
  const isSellers = (fault) => sellersCodes.some(([code]) => code === fault)
  assert.deepEqual(
    rowsOf(sectionOf(errors, 'Faults'))
      .map(([fault]) => fault)
      .sort(),
    unique(reported.filter((fault) => !isSellers(fault))),
  )
})

test('both languages have the exceptions that are listed', () => {
  const listed = unique(rowsOf(sectionOf(errors, 'Exceptions')).map(([name]) => name))
  for (const path of ['bindings-js/src/errors.ts', 'bindings-python/python/farebox/errors.py']) {
    assert.deepEqual(unique(captures(read(path), /^(?:export )?class (\w+)/gm)), listed)
  }
})

test("the payer's and checkout's codes are on their pages", () => {
  const payer = sourceOf(find('core/src/payer/**/*.rs').filter((path) => !path.includes('/cli/')))
  const rules = read('bindings-js/src/wire.generated.ts').match(/type PolicyRule =.*?\n\n/s)[0]
  const codes = captures(payer, /\(\s*"([A-Z]+_[A-Z_]+)",/g)
  assertMentions(read('docs/payer.md'), [...codes, ...captures(rules, /'(\w+)'/g)])
  const checkout = captures(read('core/src/checkout/problem.rs'), /^ +\w+ = "(\w+)", "/gm)
  assertMentions(read('docs/checkout.md'), checkout)
})

test('every option that the core reads, and every export, is in the manual', () => {
  const manual = find('docs/*.md').filter((page) => page !== 'docs/engine.md')
  // An example counts as one code span for each of its lines.
  const asSpans = (block) => block.replaceAll('`', '').replace(/.+/g, '`$&`')
  const text = manual.map((page) => read(page).replace(/^```.*?^```/gms, asSpans)).join('\n')
  const options = captures(core, /(?:options|rules)\s*\.(?:take|read|require)\(\s*"(\w+)"/g)
  // The bindings set `createdAt` themselves.
  const names = [...options, ...Object.keys(createRequire(import.meta.url)('farebox'))].filter(
    (name) => name !== 'createdAt',
  )
  assertMentions(text, names)
})
