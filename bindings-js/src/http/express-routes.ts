// Looks ahead in an Express app, for the route that will take a request: the books name its sale
// by that, and a request which no route will take is not charged for.

/** Express documents none of this, so any surprise means that we cannot tell. */
export interface Layer {
  handle: { name: string; length: number; stack?: Layer[] }
  route?: Route
  /** The part of the path that it takes is in the result, or in older routers in `path`. */
  match(path: string): boolean | Match
  path: string
}

interface Match {
  path: string
  params?: Record<string, unknown>
}

interface Route {
  /** As it was registered: a pattern, a `RegExp` or a list. */
  path: unknown
  methods: Record<string, boolean | undefined>
  stack: Layer[]
}

export interface ExpressRequest {
  method?: string | undefined
  baseUrl?: string
  path?: string
  route?: Route
  app?: { parent?: unknown; _router?: { stack: Layer[] }; router: { stack: Layer[] } }
}

/** Middleware that Express or its makers ship, and that neither answers nor rewrites a path. */
const PASSIVE = /^((json|urlencoded|text|raw|cookie)Parser|compression)$/

type Place = Pick<Stop, 'base' | 'mount'>

const ROOT: Place = { base: '', mount: '' }

/** A function that a request would reach, and the part of the path under which it is mounted. */
interface Stop {
  layer: Layer
  handle: Layer['handle']
  base: string
  /** `base`, with each parameter's name in place of its value. */
  mount: string
  route?: Route
}

/** The pattern of the route that holds `middleware`, or else of the first one after it. */
export function expressPattern(request: ExpressRequest, middleware: unknown): string | undefined {
  const { app, baseUrl = '', path, route, method = '' } = request
  if (!app) return undefined
  let stop: Pick<Stop, 'mount' | 'route'> | undefined
  try {
    const { stack } = app._router ?? app.router
    const stops = stopsFor(stack, ROOT, `${baseUrl}${path}`, method.toLowerCase())
    const at = stops.findIndex(({ handle, base }) => handle === middleware && base === baseUrl)
    const isCurrent = (it: Stop) => route && it.route === route
    // `request.route` stays set after a route has passed the request on.
    const isAhead = at > stops.findIndex(isCurrent)
    stop = isAhead ? (stops.slice(at).find((it) => it.route) ?? ROOT) : stops.find(isCurrent)
  } catch {
    // The request's own route is enough, if it has one.
  }
  const { mount, route: found } = stop ?? { mount: baseUrl, route }
  if (typeof found?.path !== 'string') return undefined
  return mount && found.path === '/' ? mount : mount + found.path
}

/** True only if nothing but Express's own 404 comes after `middleware`. */
export function leadsNowhere(request: ExpressRequest, middleware: unknown): boolean {
  const { app, baseUrl, path, method = '' } = request
  if (!app || app.parent) return false
  try {
    const { stack } = app._router ?? app.router
    // One with four parameters hears only of errors.
    const isPassive = ({ handle }: Stop) => handle.length === 4 || PASSIVE.test(handle.name)
    const endsHere = (spelling: string) => {
      const stops = stopsFor(stack, ROOT, spelling, method.toLowerCase())
      // Under another base, or with no route at all, the app is part of one that we cannot see.
      const at = stops.findIndex(({ handle, base }) => handle === middleware && base === baseUrl)
      return at >= 0 && stops.slice(at + 1).every(isPassive)
    }
    // At its mount point a middleware sees "/", with or without a slash in the request.
    const spellings = [`${baseUrl}${path}`, ...(baseUrl && path === '/' ? [baseUrl] : [])]
    return spellings.every(endsHere) && hasRoute(stack)
  } catch {
    return false
  }
}

/** The layers that may run for a request from `middleware` on, as far as we can tell. */
export function layersAhead(request: ExpressRequest, middleware: unknown): Layer[] {
  const { app, baseUrl = '', path, route, method = '' } = request
  if (!app) return []
  const own = route?.stack ?? []
  try {
    const { stack } = app._router ?? app.router
    const stops = stopsFor(stack, ROOT, `${baseUrl}${path}`, method.toLowerCase())
    const layers = stops.flatMap((stop) => stop.route?.stack ?? stop.layer)
    const at = layers.findIndex(({ handle }) => handle === middleware)
    return at < 0 ? own : layers.slice(at)
  } catch {
    return own
  }
}

const hasRoute = (stack: Layer[] = []): boolean =>
  stack.some(({ route, handle }) => route || hasRoute(handle.stack))

function stopsFor(stack: Layer[], place: Place, path: string, method: string): Stop[] {
  return stack.flatMap((layer) => {
    const { handle, route } = layer
    const match = layer.match(path)
    if (!match) return []
    if (route) {
      const { methods } = route
      const isTaken = methods._all || methods[method] || (method === 'head' && methods.get)
      return isTaken ? [{ layer, handle, route, ...place }] : []
    }
    const { path: matched, params }: Match = match === true ? layer : match
    const taken = matched.replace(/\/$/, '')
    const inner = { base: place.base + taken, mount: place.mount + withNames(taken, params) }
    if (!handle.stack) return [{ layer, handle, ...inner }]
    return stopsFor(handle.stack, inner, path.slice(taken.length) || '/', method)
  })
}

/** Express does not keep the pattern under which a router is mounted. */
function withNames(taken: string, params: Match['params'] = {}): string {
  const segments = taken.split('/')
  for (const [name, value] of Object.entries(params).reverse()) {
    const at = segments.map(decodeURIComponent).lastIndexOf(value as string)
    if (at > 0) segments[at] = `:${name}`
  }
  return segments.join('/')
}
