// A process of the upstream's command.

import { type ChildProcess, spawn } from 'node:child_process'
import spawnAnywhere from 'cross-spawn'
import { within } from './clock.js'

/** Between the request to stop and the kill. */
const GRACE_MS = 3000
const HAS_GROUPS = process.platform !== 'win32'

export interface Command {
  words: string[]
  env: NodeJS.ProcessEnv
}

export class Child {
  readonly process: ChildProcess
  /** Says how, as in "exited with status 1". */
  readonly ended: Promise<string>
  #isGone = false

  /** It has a process group, so that Ctrl-C leaves it to be drained, and `npx` takes its child along. */
  constructor({ words: [program = '', ...args], env }: Command) {
    const child = spawnAnywhere(program, args, {
      env,
      stdio: ['pipe', 'pipe', 'inherit'],
      detached: HAS_GROUPS,
      windowsHide: true,
    })
    this.process = child
    child.stdin?.on('error', () => {})
    const watchdog = HAS_GROUPS && child.pid ? killWhenOrphaned(child.pid) : undefined
    const closed = new Promise((resolve) => child.once('close', resolve))
    const exited = new Promise<string>((resolve) => {
      child.on('error', (error) => {
        const { code } = Object(error)
        const hint = code === 'ENOENT' ? '. Check PATH, and put no quotes around its arguments' : ''
        resolve(`could not be started (${code})${hint}`)
      })
      child.once('exit', (status, signal) =>
        resolve(signal ? `was ended by ${signal}` : `exited with status ${status}`),
      )
    })
    this.ended = exited.then(async (how) => {
      this.#signal('SIGTERM')
      await within(GRACE_MS, closed)
      this.#signal('SIGKILL')
      this.#isGone = true
      watchdog?.kill()
      return how
    })
  }

  async close(): Promise<void> {
    this.process.stdin?.end()
    this.#signal('SIGTERM')
    await within(GRACE_MS, this.ended)
    this.#signal('SIGKILL')
    await this.ended
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid } = this.process
    try {
      if (pid && !this.#isGone) process.kill(HAS_GROUPS ? -pid : pid, signal)
    } catch {
      // Nobody is left in the group.
    }
  }
}

/** The shell's input closes however the gateway ends, even by SIGKILL. An image may have no shell. */
function killWhenOrphaned(group: number): ChildProcess {
  return spawn('/bin/sh', ['-c', 'read -r _; kill -s KILL -- "-$0"', `${group}`], {
    env: {},
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  }).on('error', () => {})
}
