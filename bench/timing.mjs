export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

export const ROUNDS = 15
const WARM_UP_ROUNDS = 5
export const BATCH = 200
export const PAYMENTS_NEEDED = (WARM_UP_ROUNDS + ROUNDS) * BATCH

/** Of the whole process, its garbage collector's threads included. */
export function cpuMillis() {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

/**
 * Microseconds for each payment: the median of the rounds. Contenders take turns, so that a busy
 * moment on the machine slows all of them.
 */
export async function race(payments, contenders, clock = () => performance.now()) {
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]))
  for (let start = 0; start < PAYMENTS_NEEDED; start += BATCH) {
    const batch = payments.slice(start, start + BATCH)
    for (const [name, run] of Object.entries(contenders)) {
      const began = clock()
      await run(batch)
      times[name].push(((clock() - began) * 1000) / BATCH)
    }
  }
  return Object.fromEntries(
    Object.entries(times).map(([name, rounds]) => [name, median(rounds.slice(WARM_UP_ROUNDS))]),
  )
}

export const oneByOne = (handle) => async (batch) => {
  for (const payment of batch) await handle(payment)
}
