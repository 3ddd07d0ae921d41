// A command that serves the upstream's URL.

import { setTimeout as sleep } from 'node:timers/promises'
import { badSetting } from '../flags.js'
import { Child, type Command } from './child.js'
import { now } from './clock.js'
import type { Remote } from './remote.js'

/** `npx` may have to download it first. */
export const START_MS = 120_000
const POLL_MS = 50

export async function startProgram(command: Command, remote: Remote): Promise<Child> {
  const { host } = remote.url
  if (await remote.isListening()) {
    throw badSetting(`Something listens on ${host} already.`, 'Stop that, or leave the command out')
  }
  const child = new Child(command)
  // Our own stdout has one line, for whoever started us.
  child.process.stdout?.on('data', (bytes) => process.stderr.write(bytes))
  let how: string | undefined
  void child.ended.then((said) => {
    how = said
  })
  for (const began = now(); !how && now() - began < START_MS; await sleep(POLL_MS)) {
    if (await remote.isListening()) return child
  }
  const problem = how ?? `did not listen on ${host} within two minutes`
  await child.close()
  throw badSetting(`The command, ${command.words[0]},`, problem)
}
