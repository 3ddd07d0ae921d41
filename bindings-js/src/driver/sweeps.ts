// The timers behind `wake`. A stateless server makes a gate for every request, so gates with equal
// options on one store share a timer. Workers use none of this.

/** A gate, as its timer sees it. */
export interface Sweeper {
  /** The same for equal options on one store. */
  key: string
  /** Higher for a newer gate. */
  serial: number
  /** Never rejects. */
  sweep(): Promise<void>
}

interface Alarm {
  /** Held only while a sweep is due or under way. */
  gate?: Sweeper | undefined
  dueAt: number
  timer?: ReturnType<typeof setTimeout>
  isSweeping: boolean
  hasSwept: boolean
}

const MAX_ALARMS = 1024
/** It leaves a program time to connect its store. */
const START_MS = 1000
/** A longer delay would overflow, and fire at once. */
const MAX_DELAY_MS = 2 ** 31 - 1

/** An idle one stays, to show that its start-up sweep has been made. */
const alarms = new Map<string, Alarm>()
const storeIds = new WeakMap<object, number>()
let lastSerial = 0

export function newSweeper(store: object, options: string, sweep: () => Promise<void>): Sweeper {
  const serial = ++lastSerial
  if (!storeIds.has(store)) storeIds.set(store, serial)
  return { key: `${storeIds.get(store)} ${options}`, serial, sweep }
}

/** Has a new gate take over its timer. The first on a store that `mayHoldWork` sweeps it soon. */
export function enlist(gate: Sweeper, mayHoldWork: boolean): void {
  const alarm = alarms.get(gate.key)
  if (alarm?.gate) alarm.gate = gate
  if (!alarm && mayHoldWork) wake(gate, START_MS)
}

export function wake(gate: Sweeper, withinMs: number): void {
  const alarm = alarms.get(gate.key) ?? add(gate.key)
  if (!alarm.gate || alarm.gate.serial < gate.serial) alarm.gate = gate
  const dueAt = performance.now() + withinMs
  if (dueAt >= alarm.dueAt) return
  alarm.dueAt = dueAt
  if (!alarm.isSweeping) arm(alarm)
}

function arm(alarm: Alarm): void {
  clearTimeout(alarm.timer)
  const delay = Math.min(Math.max(alarm.dueAt - performance.now(), 0), MAX_DELAY_MS)
  alarm.timer = setTimeout(() => void ring(alarm), Math.ceil(delay))
  ;(alarm.timer as { unref?(): void }).unref?.()
}

async function ring(alarm: Alarm): Promise<void> {
  Object.assign(alarm, { dueAt: Infinity, timer: undefined, isSweeping: true, hasSwept: true })
  await alarm.gate?.sweep()
  alarm.isSweeping = false
  if (alarm.dueAt === Infinity) alarm.gate = undefined
  else arm(alarm)
}

function add(key: string): Alarm {
  if (alarms.size >= MAX_ALARMS) dropOne()
  const alarm = { dueAt: Infinity, isSweeping: false, hasSwept: false }
  alarms.set(key, alarm)
  return alarm
}

/** One that has swept and still waits has open work, so it goes last. */
function dropOne(): void {
  const all = [...alarms]
  const spare = all.find(([, it]) => !it.gate) ?? all.find(([, it]) => !it.hasSwept) ?? all[0]
  const [key, alarm] = spare as [string, Alarm]
  clearTimeout(alarm.timer)
  alarms.delete(key)
}
