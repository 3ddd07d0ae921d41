import farebox = require('farebox/wasm')

const backend: 'native' | 'wasm' = farebox.backend
console.log(backend, new farebox.SettlementError('code', 'message').retryable)
