/** Whole milliseconds, of a clock that never goes back. */
export const now = () => Math.floor(performance.now())

/** Waits for `work`, but no longer than `ms`. It never rejects. */
export async function within(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  const late = new Promise((resolve) => {
    timer = setTimeout(resolve, ms)
  })
  await Promise.race([work.catch(() => {}), late])
  clearTimeout(timer)
}
