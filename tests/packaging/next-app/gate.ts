import { createPaymentGate } from 'farebox'

export const gate = createPaymentGate(JSON.parse(process.env.GATE as string))
