/** As `Promise.withResolvers`, which Node 20 lacks. Nobody need wait for it. */
export function deferred<T>(): PromiseWithResolvers<T> {
  const parts = {} as PromiseWithResolvers<T>
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }))
  parts.promise.catch(() => {})
  return parts
}
