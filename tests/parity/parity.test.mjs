import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { basename, join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { python, pythonPath, root } from '../rig/paths.mjs'
import { judge, surprisesIn } from './expect.mjs'
import { seeded } from './random.mjs'
import { NOW, ok } from './sale.mjs'

const folder = join(root, 'tests/parity')

/** The first is the one that the others are compared with. */
const ENGINES = {
  napi: [process.execPath, 'engines/node.mjs', 'farebox', 'native'],
  wasm: [process.execPath, '--no-addons', 'engines/node.mjs', 'farebox/wasm', 'wasm'],
  'pyo3 with asyncio': [python, 'engines/python.py', 'asyncio'],
  'pyo3 blocking': [python, 'engines/python.py', 'blocking'],
  'the component under wasmtime': [python, 'engines/component.py'],
}

const { PARITY_SEED: seed = '1', PARITY_FAMILY: onlyFamily, PARITY_ALL: playsAll } = process.env

async function generateCases() {
  const cases = []
  for (const file of readdirSync(join(folder, 'families')).sort()) {
    const family = basename(file, '.mjs')
    if (onlyFamily && family !== onlyFamily) continue
    const { count, generate } = await import(`./families/${file}`)
    for (let index = 0; index < count; index++) {
      const name = `${family} ${index} of seed ${seed}`
      const scene = await generate(seeded(name))
      // A watch goes by real timers, so its requests would fall anywhere in a trace.
      if (['gate', 'facilitator'].includes(scene.service)) scene.options.watchSeconds = 0
      cases.push({ name, now: NOW, ...scene })
    }
  }
  return cases
}

async function play([command, ...args], cases) {
  const env = { ...process.env, PYTHONPATH: pythonPath }
  const running = promisify(execFile)(command, args, { cwd: folder, env, maxBuffer: 2 ** 29 })
  // `realTime` stops the system clock, from which expiry is counted. Cases overlap so that the
  // core's pauses do too.
  running.child.stdin.end(JSON.stringify({ cases, realTime: Date.UTC(2030, 0), atOnce: 16 }))
  return JSON.parse((await running).stdout)
}

/** One line for each entry. Observers are not awaited, so their order is not promised. */
function linesOf(trace) {
  return Object.entries(trace).flatMap(([channel, entries]) => {
    const lines = entries.map((entry) => `${channel}: ${JSON.stringify(entry)}`)
    return channel === 'events' ? lines.sort() : lines
  })
}

/** Shows where two traces first part, if they do. */
function difference(expected, actual) {
  const [left, right] = [expected, actual].map((trace) => linesOf(trace).join('\n'))
  if (left === right) return undefined
  let at = 0
  while (left[at] === right[at]) at++
  const channel = left.slice(left.lastIndexOf('\n', at - 1) + 1).split(':', 1)
  const around = (text) => text.slice(Math.max(0, at - 120), at + 120)
  return `in ${channel}\n  - ${around(left)}\n  + ${around(right)}`
}

function assertNone(faults) {
  assert.ok(faults.length === 0, [`${faults.length} in all:`, ...faults.slice(0, 8)].join('\n'))
}

const cases = await generateCases()
const [[referenceName, referenceCommand], ...others] = Object.entries(ENGINES)
const reference = await play(referenceCommand, cases)

test(`${cases.length} cases end as they should on ${referenceName}`, () => {
  assert.ok(cases.length >= (onlyFamily ? 1 : 2000))
  assertNone(cases.flatMap((scene, index) => surprisesIn(scene, reference[index])))
})

test('every step states an expectation that a wrong result fails', () => {
  const wrong = [{ value: 'nonsense' }, { error: { code: 'ENGINE_FAILED' } }]
  function accepts(expect, result, trace) {
    try {
      judge(expect, result, trace)
      return true
    } catch {
      return false
    }
  }
  const lax = cases.flatMap(({ name, steps }, index) =>
    steps.flatMap(({ expect }, step) =>
      wrong.some((result) => accepts(expect, result, reference[index]))
        ? [`${name}, step ${step}`]
        : [],
    ),
  )
  assertNone(lax)
  for (const expect of [undefined, '']) {
    const [surprise] = surprisesIn({ name: 'a case', steps: [{ expect }] }, { results: [{}] })
    assert.match(surprise, /states no expectation/)
  }
})

/** Faults that an engine might have, each as the change to a case that makes a sound engine act so. */
const SABOTAGE = {
  'serves the original in place of an altered payment': [
    'mutated',
    ({ steps }) => {
      Object.assign(steps[0], { operation: steps[1].operation, input: steps[1].input })
    },
  ],
  "takes a facilitator's silence for success": [
    'faults',
    ({ replies }) => {
      for (const name of ['settle', '/settle']) replies[name] = replies[name].slice(-1)
    },
  ],
  'takes a doubt for a refusal': [
    'faults',
    ({ replies }) => {
      replies['/settle'][0] = ok({ success: false, errorReason: 'insufficient_funds' })
    },
  ],
  'puts a default in place of a wrong option': [
    'options',
    ({ options }) => {
      options.amount = '1'
    },
  ],
  'does not deliver a result again': [
    'replays',
    (scene) => {
      for (const step of scene.steps) step.advanceMs = 0
      scene.options.redeliver = false
    },
  ],
  'ignores its spending limits': [
    'payer',
    ({ options }) => {
      options.policy = { chains: options.policy.chains }
    },
  ],
}

for (const [fault, [family, spoil]] of Object.entries(SABOTAGE)) {
  const originals = cases.filter(({ name }) => name.startsWith(`${family} `)).slice(0, 40)
  if (originals.length === 0) continue
  test(`the ${family} cases notice an engine that ${fault}`, async () => {
    const spoilt = JSON.parse(JSON.stringify(originals))
    spoilt.forEach(spoil)
    const traces = await play(referenceCommand, spoilt)
    assert.ok(originals.some((scene, index) => surprisesIn(scene, traces[index]).length > 0))
  })
}

for (const [engine, command] of others) {
  test(`${engine} gives the same bytes as ${referenceName}`, async () => {
    // Its engine is the one that asyncio drives, so a share of the cases is enough for its driver.
    const step = engine === 'pyo3 blocking' && !playsAll && !onlyFamily ? 4 : 1
    const places = [...cases.keys()].filter((index) => index % step === 0)
    const traces = await play(
      command,
      places.map((index) => cases[index]),
    )
    // The component gives null for a case that it does not play.
    const least = engine.includes('component') ? (onlyFamily ? 0 : 500) : places.length
    assert.ok(traces.filter(Boolean).length >= least)
    const differences = places.flatMap((index, played) => {
      const found = traces[played] && difference(reference[index], traces[played])
      return found ? [`${cases[index].name}, ${found}`] : []
    })
    assertNone(differences)
  })
}
