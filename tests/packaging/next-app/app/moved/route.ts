import { getPayment, withPayment } from 'farebox'
import { notFound, redirect } from 'next/navigation'
import { gate } from '../../gate'

export const GET = withPayment(gate, (request) =>
  getPayment(request).attempt === 1 ? notFound() : redirect('/goods;signed'),
)
