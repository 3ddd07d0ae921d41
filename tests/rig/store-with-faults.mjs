/** A shared store that forgets keys on a clock that `skip` moves, and awaits `after` on each write. */
export function storeWithFaults() {
  const entries = new Map()
  let skipped = 0
  const now = () => Date.now() + skipped
  const live = (key) => (entries.get(key)?.expiresAt <= now() ? undefined : entries.get(key))
  const store = {
    after() {},
    skip(seconds) {
      skipped += seconds * 1000
    },
    drop(prefix) {
      for (const key of entries.keys()) if (key.startsWith(prefix)) entries.delete(key)
    },
    get(key) {
      const entry = live(key)
      return entry ? { value: entry.value, version: entry.version } : null
    },
    async swap(key, expectedVersion, value, expiresAt) {
      if ((live(key)?.version ?? 0) !== expectedVersion) return false
      const keptUntil = (expiresAt ?? Number.POSITIVE_INFINITY) + skipped
      entries.set(key, { value, version: expectedVersion + 1, expiresAt: keptUntil })
      await store.after(key, value)
      return true
    },
  }
  return store
}
