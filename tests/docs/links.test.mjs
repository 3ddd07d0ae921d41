import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { root } from '../rig/paths.mjs'
import { captures, find, read } from './pages.mjs'

const proseOf = (page) => read(page).replace(/^```.*?^```/gms, '')

const linksIn = (page) =>
  captures(proseOf(page), /\]\(([^)\s]+)\)/g).filter((link) => !/^\w+:/.test(link))

/** As GitHub spells them. */
const anchorsIn = (page) =>
  captures(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

function leadsSomewhere(page, link) {
  const [path, anchor] = link.split('#')
  const target = path ? join(dirname(page), path) : page
  return existsSync(join(root, target)) && (!anchor || anchorsIn(target).includes(anchor))
}

test('every relative link leads to a file, and to a heading in it', () => {
  const pages = find('*.md', '{docs,core,fuzz,bench}/*.md', '{examples,tests}/{,*/}README.md')
  const links = pages.flatMap((page) => linksIn(page).map((link) => [page, link]))
  assert.ok(links.length > 100)
  assert.deepEqual(
    links.filter(([page, link]) => !leadsSomewhere(page, link)),
    [],
  )
})

test('the README links to every page of the manual', () => {
  const linked = linksIn('README.md').map((link) => link.split('#')[0])
  assert.deepEqual(
    find('docs/*.md').filter((page) => !linked.includes(page)),
    [],
  )
})
