import { env } from 'cloudflare:workers'
import { createApp } from './hono.mjs'

export default createApp(JSON.parse(env.GATE))
