import { execFile, execFileSync } from 'node:child_process'
import { chownSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { startChild } from './child.mjs'
import { freePort } from './http.mjs'

/** PostgreSQL refuses to run as root. */
function serverAccount() {
  if (process.getuid() !== 0) return {}
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']))
  return { uid: id('-u'), gid: id('-g') }
}

/**
 * Starts an empty PostgreSQL, whose `settings` by default sync nothing to disk. Its collation is
 * English, as on most hosted servers, so text does not sort by its bytes.
 */
export async function startPostgres(settings = {}) {
  const [account, port] = [serverAccount(), await freePort()]
  const cwd = mkdtempSync(join(tmpdir(), 'farebox-postgres-'))
  const remove = () => rmSync(cwd, { recursive: true, force: true, maxRetries: 5 })
  process.once('exit', remove)
  if (account.uid) chownSync(cwd, account.uid, account.gid)
  const layout = '-D data -U postgres -A trust -E UTF8 --locale C --no-sync'.split(' ')
  const collation = ['--locale-provider', 'icu', '--icu-locale', 'en']
  await promisify(execFile)('initdb', [...layout, ...collation], { cwd, ...account })

  const args = Object.entries({
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    fsync: 'off',
    // These are files in its folder. The usual kind would outlast a killed server.
    dynamic_shared_memory_type: 'mmap',
    ...settings,
  }).flatMap(([name, value]) => ['-c', `${name}=${value}`])
  const ready = /ready to accept connections/
  const server = await startChild('postgres', ['-D', 'data', ...args], { ready, cwd, ...account })
  const urlOf = (database) => `postgres://postgres@127.0.0.1:${port}/${database}`
  let [databases, stopped] = [0]

  async function stop() {
    // Its children leave its process group, so only the server itself can end them at once.
    process.kill(server.pid, 'SIGQUIT')
    await server.exited
    process.off('exit', remove)
    remove()
  }

  return {
    port,
    url: urlOf('postgres'),
    /** Gives the URL of another empty database, which is quicker than another server. */
    async newDatabase() {
      const name = `test_${++databases}`
      await promisify(execFile)('psql', ['-X', urlOf('postgres'), '-c', `CREATE DATABASE ${name}`])
      return urlOf(name)
    },
    stop: () => (stopped ??= stop()),
  }
}
