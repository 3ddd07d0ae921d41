import { spawn } from 'node:child_process'
import { newDataFolder } from './data-folder.mjs'
import { pythonPath, root } from './paths.mjs'
import { until } from './wait.mjs'

/**
 * Starts a program and waits until it prints something that matches `ready`.
 * The program and its own children end when this process does, even if that is by SIGKILL.
 */
export async function startChild(command, args, { ready, env, cwd = root, uid, gid }) {
  const child = spawn(command, args, {
    cwd,
    uid,
    gid,
    env: {
      ...process.env,
      FAREBOX_DATA_DIR: newDataFolder(),
      PYTHONPATH: pythonPath,
      PYTHONUNBUFFERED: '1',
      ...env,
    },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  })
  let output = ''
  let ended = false
  const collect = (text) => {
    output += text
  }
  child.stdout.setEncoding('utf8').on('data', collect)
  child.stderr.setEncoding('utf8').on('data', collect)
  child.on('error', (error) => collect(error.message))

  const watchdog = child.pid && killWhenOrphaned(child.pid)
  const exited = new Promise((resolve) => {
    child.on('close', (code) => {
      ended = true
      watchdog?.kill()
      resolve(code)
    })
  })
  const stop = async () => {
    watchdog?.stdin.end()
    await exited
  }

  try {
    await until(() => ended || ready.test(output), { timeoutMs: 120_000 })
    const match = ready.exec(output)
    if (!match) throw new Error('It ended before it was ready.')
    return { match, pid: child.pid, output: () => output, exited, stop }
  } catch (cause) {
    await stop()
    throw new Error(`Could not start ${command} ${args.join(' ')}\n${output}`, { cause })
  }
}

/** Starts a server that prints its loopback URL once it listens. `stop()` is a SIGKILL. */
export async function startServer(command, args, options = {}) {
  const ready = /(http:\/\/127\.0\.0\.1:\d+\S*)\s/
  const child = await startChild(command, args, { ready, ...options })
  return { ...child, url: child.match[1] }
}

// The shell's input closes however this process ends, which no exit handler can promise.
function killWhenOrphaned(group) {
  return spawn('sh', ['-c', 'read -r _; kill -s KILL -- "-$0"', `${group}`], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  })
}
