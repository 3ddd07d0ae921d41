// What only people do: the operator admits a buyer, and the buyer answers the pages.

import assert from 'node:assert/strict'
import { createCheckoutAccess } from 'farebox/checkout'
import { openForm } from '../../rig/form.mjs'

/** Never called: the pages are handed their requests directly. */
export const PUBLIC_URL = 'https://pay.example'
export const PASSWORD = 'a long enough password'

/** Gives a buyer's key, or with no buyer the platform's. */
export async function admit(store, buyer) {
  const access = createCheckoutAccess({ store })
  if (buyer) await access.setPassword(buyer, PASSWORD)
  return (await access.createKey(buyer ? { buyer } : { platform: true })).key
}

export function atPages(server) {
  async function open(url) {
    const form = await openForm(url, (request) => server.handlePage(request))
    assert.ok(form.hidden.csrf, `${url} has no form`)
    const submit = (fields) => form.submit({ password: PASSWORD, ...fields })
    return { submit, approve: () => submit({ answer: 'approve' }) }
  }
  return {
    open,
    addMethod: async (url) => (await open(url)).submit(),
    approve: async (url) => (await open(url)).approve(),
    decline: async (url) => (await open(url)).submit({ answer: 'decline' }),
  }
}

/** The tools' methods, for a server that answers them at `url`: see `mortal.mjs`. */
export function remote(url) {
  const post = async (path, body) =>
    (await fetch(url + path, { method: 'POST', body: JSON.stringify(body) })).json()
  return {
    post,
    handleToolCall: (params, caller) => post('/call', [params, caller]),
    async handlePage(request) {
      const { method, headers } = request
      const body = (await request.text()) || null
      const path = new URL(request.url).pathname
      return fetch(url + path, { method, headers, body, redirect: 'manual' })
    },
  }
}
