// Loaded into the gateway's process, whose own use of the machine it reports.

import { once } from 'node:events'
import { createServer } from 'node:http'

const server = createServer((_, response) => {
  const { user, system } = process.cpuUsage()
  response.end(JSON.stringify({ cpuMicros: user + system, rss: process.memoryUsage.rss() }))
})
await once(server.listen(0, '127.0.0.1').unref(), 'listening')
console.log(`probe http://127.0.0.1:${server.address().port}`)
