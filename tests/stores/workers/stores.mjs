import { checkStore, memoryStore } from 'farebox'
import { durableObjectStore, FareboxStore } from 'farebox/cloudflare'

export class InspectedStore extends FareboxStore {
  async size() {
    return (await this.ctx.storage.list()).size
  }
}

const routes = {
  '/memory': () => checkStore(memoryStore()),
  '/durable': (env) => checkStore(durableObjectStore(env.STORE)),
  async '/write'(env) {
    const store = durableObjectStore(env.STORE)
    return [
      await store.swap('brief', 0, 'a', Date.now() + 50),
      await store.swap('endless', 0, 'a', null),
    ]
  },
  '/sizes': (env) =>
    Promise.all(['brief', 'endless'].map((key) => env.STORE.getByName(key).size())),
}

export default {
  fetch: async (request, env) => Response.json(await routes[new URL(request.url).pathname](env)),
}
