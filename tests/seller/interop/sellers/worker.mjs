import { env } from 'cloudflare:workers'
import * as farebox from 'farebox'
import { durableObjectStore } from 'farebox/cloudflare'
import { answerWith } from './tools.mjs'

export { FareboxStore } from 'farebox/cloudflare'

const answer = answerWith(farebox, () => durableObjectStore(env.PAYMENTS))

export default {
  async fetch(request) {
    try {
      return Response.json(await answer(await request.json()))
    } catch (error) {
      return Response.json(error.message, { status: 500 })
    }
  },
}
