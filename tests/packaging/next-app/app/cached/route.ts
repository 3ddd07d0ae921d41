import { withPayment } from 'farebox'
import { gate } from '../../gate'

export const revalidate = 3600
export const GET = withPayment(gate, () => new Response(crypto.randomUUID()))
