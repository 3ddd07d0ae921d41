// A seller whose gate each request describes, so that one process serves many tests. The tool's
// work is a request to the test, which can therefore count and pause runs in any process.

export function answerWith({ createMcpPaymentTool }, openStore) {
  const tools = new Map()

  function createTool({ options, store, workUrl, clockOffsetMs }) {
    return createMcpPaymentTool({
      ...options,
      store: openStore(store),
      now: () => Date.now() + clockOffsetMs,
      async fulfill({ idempotencyKey, attempt }) {
        const body = JSON.stringify({ idempotencyKey, attempt })
        return (await fetch(workUrl, { method: 'POST', body })).json()
      },
    })
  }

  return ({ setup, params }) => {
    const key = JSON.stringify(setup)
    if (!tools.has(key)) tools.set(key, createTool(setup))
    return tools.get(key).handleToolCall(params)
  }
}
