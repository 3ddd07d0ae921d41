import { json } from 'node:stream/consumers'
import { redisStore } from 'farebox/redis'
import { sqliteStore } from 'farebox/sqlite'
import { Redis } from 'ioredis'
import { listen, sendJson } from '../../../rig/http.mjs'
import { answerWith } from './tools.mjs'

const [backend] = process.argv.slice(2)
const farebox = await import(backend === 'wasm' ? 'farebox/wasm' : 'farebox')
if (farebox.backend !== backend) throw new Error(`The ${backend} engine is not built.`)

const answer = answerWith(farebox, ({ redis, sqlite }) => {
  if (redis) return redisStore(new Redis(redis))
  return sqlite ? sqliteStore(sqlite) : undefined
})

const { url } = await listen(async (request, response) => {
  try {
    sendJson(response, 200, await answer(await json(request)))
  } catch (error) {
    sendJson(response, 500, error.message)
  }
})
console.log(url)
