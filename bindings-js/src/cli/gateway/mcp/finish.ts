// Takes a request to its real result. A task's handle is none: its buyer would pay for work that may
// yet fail, and for an id that only one process knows.

import { setTimeout as sleep } from 'node:timers/promises'
import { headersFor } from '../../buyer/param-headers.js'
import { now } from '../clock.js'
import type { Caller } from './caller.js'
import { type Link, NoAnswer, TooSlow } from './link.js'
import { isObject, type Json, RpcError } from './rpc.js'

const MAX_ROUNDS = 30
const FIRST_POLL_MS = 50
const MAX_POLL_MS = 5000

export async function finish(
  link: Link,
  method: string,
  params: Json,
  caller: Caller,
  tool?: Json,
): Promise<Json> {
  const { inputResponses: _, requestState: __, ...plain } = params
  if (!link.isStateless) {
    if (tool?.execution?.taskSupport !== 'required') return link.request(method, plain, { caller })
    const created = await link.request(method, { ...plain, task: {} }, { caller })
    const taskId = created.task?.taskId
    return taskId
      ? orCancel(link, taskId, link.request('tasks/result', { taskId }, { caller }))
      : created
  }
  const headers = link.transport.hasStreams
    ? Object.fromEntries(headersFor(tool?.inputSchema, params.arguments))
    : undefined
  for (let round = 0, sent = params; round < MAX_ROUNDS; round++) {
    const result = await link.request(method, sent, { caller, headers })
    if (result.resultType === 'task')
      return orCancel(link, result.taskId, poll(link, result.taskId, caller))
    // A stateless buyer answers by calling again.
    if (result.resultType !== 'input_required' || caller.isStateless) return result
    const inputResponses = await askAll(result.inputRequests, caller)
    if (!inputResponses) await sleep(FIRST_POLL_MS, undefined, { signal: caller.signal })
    sent = { ...plain, inputResponses, requestState: result.requestState }
  }
  throw new NoAnswer('kept asking questions')
}

async function askAll(requests: unknown, caller: Caller): Promise<Json | undefined> {
  const answers = Object.entries(Object(requests) as Json).map(async ([key, request]) => [
    key,
    await caller.ask(request?.method, Object(request?.params), caller.signal),
  ])
  return answers.length > 0 ? Object.fromEntries(await Promise.all(answers)) : undefined
}

function orCancel(link: Link, taskId: string, result: Promise<Json>): Promise<Json> {
  result.catch(() => link.request('tasks/cancel', { taskId })).catch(() => {})
  return result
}

async function poll(link: Link, taskId: string, caller: Caller): Promise<Json> {
  let [pause, changedAt, lastUpdate] = [FIRST_POLL_MS, now(), '']
  for (; now() - changedAt < link.timeoutMs; pause *= 2) {
    const task = await link.request('tasks/get', { taskId }, { caller })
    if (task.status === 'completed' && isObject(task.result)) return task.result
    if (task.status === 'failed') throw RpcError.from(task.error)
    if (task.status !== 'working' && task.status !== 'input_required')
      throw new NoAnswer('gave up a task')
    const inputResponses = await askAll(task.inputRequests, caller)
    if (inputResponses) await link.request('tasks/update', { taskId, inputResponses }, { caller })
    if (task.lastUpdatedAt !== lastUpdate) [changedAt, lastUpdate] = [now(), task.lastUpdatedAt]
    pause = Math.max(
      Math.min(pause, Number(task.pollIntervalMs) || MAX_POLL_MS, MAX_POLL_MS),
      FIRST_POLL_MS,
    )
    await sleep(pause, undefined, { signal: caller.signal })
  }
  throw new TooSlow('took too long')
}
