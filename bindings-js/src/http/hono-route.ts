// Asks Hono which route a request has taken, without importing it.

interface Route {
  method: string
  path: string
}

export interface HonoRequest {
  routeIndex?: number
  /** Until Hono 5. */
  matchedRoutes?: Route[]
}

/** The pattern of the handler's route, or of the route that follows a middleware. */
export function honoPattern(request: HonoRequest | undefined): string | undefined {
  try {
    const ahead = matchedRoutes(request as HonoRequest).slice(request?.routeIndex)
    // Middleware is listed as a route for all methods.
    return ahead.find(({ method, path }) => method !== 'ALL' || !path.includes('*'))?.path
  } catch {
    return undefined
  }
}

/** Hono 5 has them behind a symbol that only its own helper knows. */
function matchedRoutes(request: HonoRequest): Route[] {
  if (request.matchedRoutes) return request.matchedRoutes
  const symbols = Object.getOwnPropertySymbols(Object.getPrototypeOf(request))
  const [matches] = symbols.map((symbol) => Reflect.get(request, symbol)).find(Array.isArray) ?? []
  return (matches as [[unknown, Route]][]).map(([[, route]]) => route)
}
