import { globSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { root } from '../rig/paths.mjs'

export const read = (path) => readFileSync(join(root, path), 'utf8')

export const find = (...patterns) =>
  globSync(patterns, { cwd: root, exclude: ['**/node_modules'] }).sort()

/** The first group of each match. */
export const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1])
