import { withPayment } from 'farebox'
import { gate } from '../../../gate'

export const dynamic = 'force-static'
export const GET = withPayment(gate, () => new Response('Clear skies.'))
