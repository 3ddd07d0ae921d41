// A seller on a SQLite file that prints what it hears. Usage: background-seller.mjs <mode> <file>

import * as farebox from 'farebox'
import { sqliteStore } from 'farebox/sqlite'
import { openShop, text } from '../rig/shop.mjs'

const [mode, file] = process.argv.slice(2)
const payTo = `0x${'22'.repeat(20)}`
const say = (...words) => console.log(words.join(' '))
const never = () => new Promise(() => {})
const fail = () => Promise.reject(new Error('down'))
const open = (options) => openShop(farebox, { payTo, store: sqliteStore(file), ...options })

if (mode === 'hangs') {
  const heard = Promise.withResolvers()
  const { call, pay } = open({
    onEvent: ({ id, type }) => type === 'sale.pending' || never(heard.resolve(id)),
    fulfill: async ({ params }) =>
      params.arguments.hang ? never(say('running', await heard.promise)) : text(''),
  })
  await call(await pay())
  await call(await pay(), { hang: true })
} else if (mode === 'restarts') {
  open({
    onEvent: ({ id, type }) => type === 'sale.pending' || say(type, id),
    onFailed: ({ code, tool, receipt }) => say(code, tool, receipt.payTo, receipt.amount),
  }).skip(600)
  say('running')
  setInterval(() => {}, 60_000)
} else {
  const { gate, call, pay } = open({ fulfill: fail, onEvent: never })
  await call(await pay())
  say((await gate.sales()).sales[0].state)
}
