import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { badSetting } from '../flags.js'
import { openService, type StoreFlags } from './service.js'

export async function serveDashboard(flags: StoreFlags & { port: number }): Promise<void> {
  const { service } = await openService(flags)
  const server = createServer(({ method = '', url = '', headers }, response) => {
    const { host = null, cookie = null } = headers
    service
      .run('dashboard', { method, target: url, host, cookie })
      .then((page) => response.writeHead(page.status, page.headers.flat()).end(page.body))
      .catch((error) => {
        console.error(error)
        response.destroy()
      })
  })
  await once(server.listen(flags.port, '127.0.0.1'), 'listening').catch(({ code }) => {
    throw badSetting('--port', `cannot be listened on (${code}). Choose another, or leave it out`)
  })
  process.stdout.write(await service.run('welcome', (server.address() as AddressInfo).port))
}
