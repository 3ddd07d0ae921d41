// `farebox/fastify`: a plugin that says which of an app's routes are paid, and at what price.

import type { FastifyContextConfig, FastifyInstance, FastifyPluginAsync } from 'fastify'
import { readOptions } from './driver/service.js'
import { badOption } from './errors.js'
import type { PaymentGate } from './gate.js'
import { chargeFor, type PaidRoute } from './http/fastify-route.js'
import { createRoute } from './http/route.js'
import type { RouteOptions } from './options.js'

export interface PaymentsOptions extends RouteOptions {
  gate: PaymentGate
  /** `false` charges only for the routes that have a `config.payment`. */
  global?: boolean | undefined
}

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Options in place of the plugin's, `true` for those as they are, or `false` for no charge. */
    payment?: boolean | (object & RouteOptions & { gate?: PaymentGate })
  }
}

interface Registration {
  isGlobal: boolean
  options: Record<string, unknown>
  route: PaidRoute
}

/** With what Fastify adds. */
type RouteConfig = FastifyContextConfig & { url?: string }

/** By scope. */
const registrations = new WeakMap<object, Registration>()
const watchedApps = new WeakSet<object>()

async function register(scope: FastifyInstance, given: PaymentsOptions): Promise<void> {
  const { global: isGlobal = true, ...options } = readOptions(given)
  if (typeof isGlobal !== 'boolean') throw badOption('global', 'must be true or false')
  if ('prefix' in options) {
    throw badOption('prefix', 'has no effect here. Register `payments` inside a plugin that has it')
  }
  if (registrations.has(scope)) {
    throw badOption('payments', 'is in this scope twice. Give routes their own `config.payment`')
  }
  registrations.set(scope, { isGlobal, options, route: prepare(options) })
  watch(scopesOf(scope).at(-1) as FastifyInstance)
  checkAtStart(scope)
}

/** Charges for the routes of the scope in which it is registered. Throws `ConfigError`. */
export const payments: FastifyPluginAsync<PaymentsOptions> = Object.assign(register, {
  [Symbol.for('skip-override')]: true,
  [Symbol.for('fastify.display-name')]: 'farebox',
  [Symbol.for('plugin-meta')]: { name: 'farebox', fastify: '5.x' },
})

function prepare({ gate, ...options }: Record<string, unknown>): PaidRoute {
  const serve = createRoute(gate as PaymentGate, options)
  return { serve, maxBodyBytes: Number(options.maxBodyBytes) || undefined }
}

/** From `scope` out to the app. Each inherits from the one around it. */
function scopesOf(scope: FastifyInstance): FastifyInstance[] {
  const outer = Object.getPrototypeOf(scope)
  return outer?.addHook ? [scope, ...scopesOf(outer)] : [scope]
}

/** A hook on the app reaches every route, even one that has a price and is outside our scope. */
function watch(app: FastifyInstance): void {
  if (watchedApps.has(app)) return
  watchedApps.add(app)
  const known = new WeakMap<object, PaidRoute | null>()
  app.addHook('onRequest', (request, _reply, done) => {
    if (request.is404) return done()
    const { config } = request.routeOptions
    if (!known.has(config)) known.set(config, routeFor(request.server, config))
    const route = known.get(config)
    if (route) chargeFor(route, request)
    done()
  })
}

/** Fastify tells only of the routes that come later. A mistake in another fails its requests. */
function checkAtStart(scope: FastifyInstance): void {
  const added = new Map<object, [FastifyInstance, RouteConfig]>()
  for (const each of scopesOf(scope)) {
    each.addHook('onRoute', function (route) {
      if ('payment' in route) {
        throw badOption('payment', `of ${route.url} has no effect there. Put it inside \`config\``)
      }
      added.set(route, [this, { ...route.config, url: route.url }])
    })
  }
  scope.addHook('onReady', async () => {
    for (const [owner, config] of added.values()) routeFor(owner, config)
  })
}

/** The innermost registration decides. `null` for a free route. */
function routeFor(scope: FastifyInstance, config: RouteConfig): PaidRoute | null {
  const around = scopesOf(scope).flatMap((each) => registrations.get(each) ?? [])
  const { payment, url } = config
  if (payment === false) return null
  if (!('payment' in config)) {
    const stray = ['price', 'payments'].find((name) => name in config)
    if (!stray) return around.find(({ isGlobal }) => isGlobal)?.route ?? null
    throw badOption(`config.${stray}`, `of ${url} has no effect. Write \`payment: { price }\``)
  }
  if (payment !== true && (typeof payment !== 'object' || payment === null)) {
    throw badOption('config.payment', `of ${url} must be true, false, or options such as { price }`)
  }
  const options = { ...around[0]?.options, ...(payment === true ? {} : readOptions(payment)) }
  if (options.gate) return prepare(options)
  throw badOption(
    'config.payment',
    `of ${url} is outside the plugin's scope. Register \`payments\` on the app, with ` +
      '`global: false` if other routes are free',
  )
}
