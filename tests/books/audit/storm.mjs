// Official buyers who send each payment once, while sellers are killed and the facilitator fails.

import { setTimeout as sleep } from 'node:timers/promises'
import { wrapFetchWithPayment } from '@x402/fetch'
import { faults, officialClient } from '../../rig/index.mjs'

const BUYERS = 8
const ENDINGS = ['throw', 'ok', 'ok', 'ok', 'ok', 'error', 'ok', 'ok', 'ok', 'ok', 'ok', 'ok']
const FAULTS = [
  faults.paidThen500,
  faults.paidThenDrop,
  faults.error500,
  faults.drop,
  faults.refuse('insufficient_funds'),
]

/** A seller that is started again after each kill. `up` gives it while it runs. */
export function replica(start) {
  let restart
  const it = {
    up: start(),
    kills: 0,
    async kill() {
      restart ??= it.up.then(async (seller) => {
        it.kills += 1
        const stopped = seller.stop()
        it.up = stopped.then(start).finally(() => {
          restart = undefined
        })
        await stopped
      })
      await restart
    },
    stop: async () => (await it.up).stop(),
  }
  return it
}

/** Sends `count` payments, and gives `{ nonce, isServed, wasCut }` for each. */
export async function storm({ chain, facilitator, replicas, count, killEvery, random }) {
  const [sent, kills] = [[], []]
  let begun = 0

  function upset(number, victim) {
    if (number % killEvery === killEvery >> 1) {
      // One kill in two comes while the facilitator has the payment, and the other at any moment.
      if (kills.length % 2) kills.push(sleep(random.below(300)).then(victim.kill))
      else {
        kills.push(undefined)
        facilitator.inject({ before: victim.kill, perform: true })
      }
    } else if (random.below(12) === 0) {
      facilitator.inject(random.pick(FAULTS), { times: 1 + Number(random.below(4) === 0) })
    }
  }

  async function shop(buyer) {
    let payment
    const noting = (request) => {
      const header = request.headers.get('payment-signature')
      if (header) {
        const { nonce } = JSON.parse(atob(header)).payload.authorization
        payment = { nonce, isServed: false, wasCut: true }
        sent.push(payment)
      }
      return fetch(request)
    }
    const pay = wrapFetchWithPayment(noting, officialClient(buyer))
    while (sent.length < count) {
      const seller = random.pick(replicas)
      const { url } = await seller.up
      const ending = ENDINGS[begun % ENDINGS.length]
      upset(begun++, seller)
      payment = {}
      try {
        const response = await pay(`${url}/work?ending=${ending}`)
        const isServed = (await response.text()) === 'Clear skies.' && response.ok
        Object.assign(payment, { isServed, wasCut: false })
      } catch {
        // Its seller has died, and a stock buyer does not come back.
      }
    }
  }

  const buyers = []
  while (buyers.length < BUYERS) buyers.push(await chain.newBuyer())
  await Promise.all(buyers.map(shop))
  await Promise.all(kills)
  facilitator.reset()
  return sent
}
