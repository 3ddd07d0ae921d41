import type { SigningJob } from '../boundary.generated.js'

const ALGORITHMS = {
  EdDSA: { name: 'Ed25519' },
  ES256: { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' },
}

/** The core's `signJwt` call. WebCrypto keeps two curves out of a seller's wasm. */
export async function signJwt(job: SigningJob): Promise<string> {
  const algorithm = ALGORITHMS[job.algorithm]
  const pkcs8 = Uint8Array.from(atob(job.key), (character) => character.charCodeAt(0))
  const key = await crypto.subtle.importKey('pkcs8', pkcs8, algorithm, false, ['sign'])
  const signature = await crypto.subtle.sign(algorithm, key, new TextEncoder().encode(job.message))
  return btoa(String.fromCharCode(...new Uint8Array(signature)))
}
