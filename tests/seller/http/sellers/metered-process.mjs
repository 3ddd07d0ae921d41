// The chat model as a process that can be killed.

import { getRequestListener } from '@hono/node-server'
import { createPaymentGate } from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { listen } from '../../../rig/http.mjs'
import { createHono } from './metered.mjs'

const gate = createPaymentGate({
  ...JSON.parse(process.env.GATE),
  store: sqliteStore(process.env.FILE),
})
console.log((await listen(getRequestListener(createHono(gate).fetch))).url)
