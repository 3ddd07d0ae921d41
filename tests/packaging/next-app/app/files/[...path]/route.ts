import { backend, getPayment, withPayment } from 'farebox'
import { headers } from 'next/headers'
import { type NextRequest, NextResponse } from 'next/server'
import { gate } from '../../../gate'

type Context = { params: Promise<{ path: string[] }> }

export const POST = withPayment(gate, async (request: NextRequest, { params }: Context) => {
  return NextResponse.json({
    backend,
    path: (await params).path,
    day: request.nextUrl.searchParams.get('day'),
    body: await request.text(),
    type: (await headers()).get('content-type'),
    attempt: getPayment(request).attempt,
  })
})
