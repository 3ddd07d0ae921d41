// What the test sellers do, in any framework. seller.py does the same.

const runs = new Map()
const released = new Set()

export const GOODS = 'http://127.0.0.1:1/SECRET'
export const bytesOf = (size) => Uint8Array.from({ length: size }, (_, at) => at % 251)

/** The route options under each first segment of the path, and the gate's own options there. */
export const SHOPS = {
  upfront: [{}, { maxBodyBytes: 200_000 }],
  authorization: [{ flow: 'authorization' }, {}],
  upto: [{ upto: true }, {}],
  priced: [{}, { price: ({ body }) => `0.0${body.length}`, origin: 'https://shop.example' }],
}

export const control = (action, id) =>
  action === 'release' ? !!released.add(id) : (runs.get(id) ?? 0)

/** Gives `{ status, headers, body }`, where the body is bytes or an async iterator of them. */
export async function work(url, received, payment) {
  const { pathname, search, searchParams } = new URL(url, 'http://shop')
  const { id, kind, size, charge, type, statuses = '200' } = Object.fromEntries(searchParams)
  if (kind === 'folder' && !pathname.endsWith('/')) {
    return { status: 301, headers: [['location', `${pathname}/${search}`]], body: encode('SECRET') }
  }
  const run = countRun(id)
  if (kind === 'slow') await releaseOf(id)
  const planned = statuses.split(',')
  const status = planned[run - 1] ?? planned.at(-1)
  if (status === 'throw') throw new Error('SECRET')
  if (charge) payment.charge(charge)
  const headers = [
    ['content-type', type ?? 'application/json'],
    ['location', GOODS],
    ['cache-control', 'public, max-age=600'],
    ['cdn-cache-control', 'max-age=600'],
    ['access-control-expose-headers', 'location'],
    ['set-cookie', 'a=1'],
    ['set-cookie', 'b=2'],
  ]
  const payer = payment.receipt?.payer ?? null
  const bodies = {
    stream: () => stream(id),
    bytes: () => bytesOf(Number(size)),
    echo: () => encode(JSON.stringify({ secret: 'SECRET', run, received, payer })),
  }
  return { status: Number(status), headers, body: (bodies[kind] ?? bodies.echo)() }
}

export const countRun = (id) => runs.set(id, (runs.get(id) ?? 0) + 1).get(id)

async function releaseOf(id) {
  while (!released.has(id)) await new Promise((resolve) => setTimeout(resolve, 20))
}

const encode = (text) => new TextEncoder().encode(text)

async function* stream(id) {
  yield encode('SECRET one\n')
  await releaseOf(id)
  yield encode('two\n')
}
