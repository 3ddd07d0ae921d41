// Installs that compile, with the machine's own Rust where it has one.

import assert from 'node:assert/strict'
import { delimiter, join } from 'node:path'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { root } from '../rig/paths.mjs'
import { newProject, packed, soldBy } from './project.mjs'

const folders = process.env.PATH.split(delimiter)
const isOurs = (folder) => folder.startsWith(root)
const variables = {
  PATH: [...folders.filter((at) => !isOurs(at)), ...folders.filter(isOurs)].join(delimiter),
  // What is tested is that the sources are whole. Optimising them would take a quarter of an hour.
  CARGO_PROFILE_RELEASE_OPT_LEVEL: '0',
  CARGO_PROFILE_RELEASE_LTO: 'off',
  CARGO_PROFILE_RELEASE_CODEGEN_UNITS: '16',
  CARGO_TARGET_DIR: join(root, 'target/installs'),
}
const lastCommit = `git+${pathToFileURL(root)}`

test('pip installs the sdist', async () => {
  const outcome = await newProject(variables).sellInFreshVenv(packed('farebox-*.tar.gz'))
  assert.deepEqual(outcome, soldBy('python'))
})

test('pip installs from git', async () => {
  assert.deepEqual(await newProject(variables).sellInFreshVenv(lastCommit), soldBy('python'))
})

test('npm installs from git', async () => {
  const project = newProject(variables)
  await project.npmInstall(lastCommit)
  assert.deepEqual(await project.sell('node', 'import.mjs'), soldBy('native'))
})
