import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { cli, root } from '../../rig/paths.mjs'

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const farebox = (...args) => spawnSync(cli, args, { encoding: 'utf8' })

test("the package's command prints its version", () => {
  assert.equal(join(root, manifest.bin.farebox), cli)
  assert.equal(farebox('--version').stdout, `${manifest.version}\n`)
})

test('a wrong flag is named on stderr, and fails', () => {
  const { status, stdout, stderr } = farebox('--verbos')
  assert.deepEqual([status, stdout], [1, ''])
  assert.match(stderr, /--verbos.*--help/s)
})

test('what is bundled comes with its licence', () => {
  assert.match(readFileSync(`${cli}.LICENSES.txt`, 'utf8'), /commander .*Permission is hereby/s)
})
