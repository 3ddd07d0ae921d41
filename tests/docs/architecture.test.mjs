// Holds the core to what docs/architecture.md says of its shape.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { captures, find, read } from './pages.mjs'

const page = read('docs/architecture.md')
const sources = find('core/src/**/*.rs').filter((path) => !/\btests(\.rs$|\/)/.test(path))
const codeOf = (path) =>
  read(path)
    .split(/#\[cfg\(test\)\]\s*mod \w+ \{/)[0]
    .replace(/\/\/.*/g, '')

/** The top-level modules that each one names. The generator's hooks are in no product's build. */
function imports() {
  const graph = new Map()
  for (const path of sources) {
    const module = path.split('/')[2].replace(/\.rs$/, '')
    const named = captures(codeOf(path), /\bcrate::(\w+)/g)
    const others = named.filter((name) => ![module, 'schema'].includes(name))
    graph.set(module, new Set([...(graph.get(module) ?? []), ...others]))
  }
  return graph
}

/** All that `module` depends on, however indirectly. */
function reach(graph, module, found = new Set()) {
  for (const next of graph.get(module) ?? []) {
    if (!found.has(next)) reach(graph, next, found.add(next))
  }
  return found
}

test('no module depends on itself', () => {
  const graph = imports()
  assert.ok(reach(graph, 'transport').has('chain'))
  assert.deepEqual(
    [...graph.keys()].filter((module) => reach(graph, module).has(module)),
    [],
  )
})

test('the payer and the checkout need nothing of the seller', () => {
  for (const product of ['payer', 'checkout']) {
    const needed = reach(imports(), product)
    assert.ok(needed.has('limits'))
    assert.deepEqual(
      ['gate', 'rail', 'settle'].filter((module) => needed.has(module)),
      [],
    )
  }
})

test('the gate names no scheme, and none of the messages of x402', () => {
  for (const path of find('core/src/gate/**/*.rs')) {
    assert.doesNotMatch(read(path), /exact|upto|proof|permit2|eip-?3009|crate::wire/i, path)
  }
})

test('every event of the state machine has its row', () => {
  const [, declared] = codeOf('core/src/gate/machine/mod.rs').match(/enum Event \{(.*?)\n\}/s)
  const events = captures(declared, /^ {4}([A-Z]\w+)/gm)
  const table = page.slice(page.indexOf('| Event '), page.indexOf('\n†'))
  const firstColumn = captures(table, /^\|([^|]+)/gm).join()
  assert.deepEqual([...new Set(captures(firstColumn, /`(\w+)`/g))].sort(), [...events].sort())
})
