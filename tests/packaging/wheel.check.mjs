import assert from 'node:assert/strict'
import { existsSync, globSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { root } from '../rig/paths.mjs'
import { newProject, packed, soldBy } from './project.mjs'

test('the wheel sells in a fresh environment, and carries its types and its command', async () => {
  const project = newProject()
  assert.deepEqual(await project.sellInFreshVenv(packed('farebox-*.whl')), soldBy('python'))
  const [installed] = globSync(join(project.folder, 'venv/lib/*/site-packages/farebox'))
  assert.ok(existsSync(join(installed, 'py.typed')))

  const create = 'from farebox.sqlite import sqlite_store; sqlite_store("shop.db")'
  await project.run('venv/bin/python', '-c', create)
  const listed = await project.run('venv/bin/farebox', 'sales', '--store', 'shop.db')
  assert.match(listed, /^No sales in .*shop\.db/)
})

test('the sdist holds every source that the wheel is built from', async () => {
  const { run } = newProject()
  const inSdist = await run('tar', '--list', '--file', packed('farebox-*.tar.gz'))
  const folders = ['core/src', 'bindings-python/src', 'bindings-python/python']
  const sources = (await run('git', '-C', root, 'ls-files', ...folders)).trim().split('\n')
  assert.ok(sources.length > 100)
  const missing = sources.filter((path) => !inSdist.includes(`/${path}\n`))
  assert.deepEqual(missing, [])
})
