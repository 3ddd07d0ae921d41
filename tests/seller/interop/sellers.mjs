import { after } from 'node:test'
import { python, startServer, startWorker } from '../../rig/index.mjs'

const starters = {
  native: (options) =>
    startServer(process.execPath, ['tests/seller/interop/sellers/node.mjs', 'native'], options),
  wasm: (options) =>
    startServer(process.execPath, ['tests/seller/interop/sellers/node.mjs', 'wasm'], options),
  python: (options) => startServer(python, ['tests/seller/interop/sellers/seller.py'], options),
  workerd: () =>
    startWorker('tests/seller/interop/sellers/worker.mjs', {
      durableObjects: { PAYMENTS: 'FareboxStore' },
    }),
}

/** Starts a seller's process, which ends with the test `t`, or else with the file. */
export async function startSeller(engine, t, options) {
  const seller = await starters[engine](options)
  if (t) t.after(seller.stop)
  else after(seller.stop)
  return seller
}

/** One seller for each engine, as `[engine, seller]` pairs. */
export function startEachSeller() {
  return Promise.all(
    Object.keys(starters).map(async (engine) => [engine, await startSeller(engine)]),
  )
}
