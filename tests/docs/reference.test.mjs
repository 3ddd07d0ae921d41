// Holds the manual's codes, options and functions to the source.

import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { test } from 'node:test'
import { captures, find, read } from './pages.mjs'

// The engine has no call that lists these, so they are found by their form, in whichever file.
const sourceOf = (pattern) =>
  find(pattern)
    .filter((path) => !/\btests(\.rs$|\/)/.test(path))
    .map((path) => read(path).split(/#\[cfg\(test\)\]\s*mod \w+ \{/)[0])
    .join('\n')

const core = sourceOf('core/src/**/*.rs')
const typescript = sourceOf('bindings-js/src/**/*.ts')
const python = sourceOf('bindings-python/python/**/*.py')
const farebox = createRequire(import.meta.url)('farebox')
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
  const refusals = captures(read('core/src/codes.rs'), /^ +\w+ = "([a-z]\w+)", "/gm)
  const problems = [...core.matchAll(/^ +\w+ = "(\w+)", (\d+), (Some|None)/gm)]
  assert.deepEqual(
    sellersCodes.map((row) => row.slice(0, 3).join(' ')).sort(),
    unique([
      ...refusals.map((code) => `${code} 402 No`),
      ...problems.map(
        ([, code, http, again]) => `${code} ${http} ${again === 'Some' ? 'Yes' : 'No'}`,
      ),
    ]),
  )
})

test('the faults are those that `onError` can hear', () => {
  // A fault's code has an underscore, which the titles of the command's reports lack.
  const reported = [
    ...captures(core, /(?:Report::(?:new|thrown)\(\s*|let code = )"([a-z]+_[a-z_]+)"/g),
    ...captures(typescript, /code: '([a-z]+_[a-z_]+)'/g),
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
  const thrown = Object.entries(farebox).filter(([, value]) => value?.prototype instanceof Error)
  assert.deepEqual(unique(thrown.map(([name]) => name)), listed)
  for (const [source, subclass] of [
    [typescript, /^export class (\w+) extends FareboxError/gm],
    [python, /^class (\w+)\(FareboxError/gm],
  ]) {
    assert.deepEqual(unique(['FareboxError', ...captures(source, subclass)]), listed)
  }
})

test("the payer's and checkout's codes are on their pages", () => {
  const checkout = captures(core, /^ +\w+ = "([A-Z_]+)", "/gm)
  assertMentions(read('docs/checkout.md'), checkout)

  const isElsewhere = (name) => errors.includes(`\`${name}\``) || name in farebox
  const codes = captures(core, /\(\s*"([A-Z]+_[A-Z_]+)",/g).filter((code) => !isElsewhere(code))
  assert.ok(codes.includes('PAYMENT_PENDING'), "the payer's codes have changed their form")
  assertMentions(read('docs/payer.md'), codes)
  assertMentions(
    read('docs/payer.md'),
    captures(typescript.match(/type PolicyRule =.*?\n\n/s)[0], /'(\w+)'/g),
  )
})

test('every option that the core reads, and every export, is in the manual', () => {
  const manual = find('docs/*.md').filter((page) => page !== 'docs/engine.md')
  // An example counts as one code span for each of its lines.
  const asSpans = (block) => block.replaceAll('`', '').replace(/.+/g, '`$&`')
  const text = manual.map((page) => read(page).replace(/^```.*?^```/gms, asSpans)).join('\n')
  const camelCase = (name) => name.replace(/_(\w)/g, (_, letter) => letter.toUpperCase())
  const declared = captures(core, /^(?:\w+::)*options! \{$(.*?)^\}/gms).join('\n')
  const options = [
    ...captures(declared, /^ +(?:r#)?([a-z]\w*): /gm).map(camelCase),
    ...captures(core, /(?:options|rules)\s*\.(?:take|read|require)\(\s*"(\w+)"/g),
  ]
  assert.ok(options.includes('payTo'), 'options are read in another form')
  // The bindings fill these in: from the clock, the command's flags, and a viem account's methods.
  const unwritten = ['createdAt', 'askAbove', 'storeName', 'signMessage', 'signTransaction']
  const names = [...options, ...Object.keys(farebox)].filter((name) => !unwritten.includes(name))
  assertMentions(text, names)
})
