// Calls a Lambda handler with an event, as the runtime does: node invoke.mjs <file> <event>

const { handler } = await import(process.argv[2])
console.log(JSON.stringify(await handler(JSON.parse(process.argv[3]), {})))
