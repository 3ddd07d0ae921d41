import { openService } from './service.js'
import type { Settings } from './settings.js'

export async function history(settings: Settings): Promise<void> {
  const { limit = null, before = null } = settings
  const service = openService(settings, { pays: false })
  const { text, json } = await service.run('statement', { limit, before })
  console.log(settings.json ? JSON.stringify(json, null, 2) : text)
}
