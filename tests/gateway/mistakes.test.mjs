// A mistake stops the command, with its place and its fix.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'
import { promisify } from 'node:util'
import { cli, listen } from '../rig/index.mjs'
import { flagsFor, NO_RIG, saved } from './gateway.mjs'

const upstream = await listen((_, response) => response.writeHead(401).end())
after(upstream.stop)

const { url } = upstream
const SERVER = ['--', process.execPath, join(import.meta.dirname, 'servers/literal.mjs')]
const file = (text, name = 'shop.json') => [
  url,
  '--config',
  saved(name, typeof text === 'string' ? text : JSON.stringify(text)),
]
const priced = (more) => file({ prices: { 'GET /a': '0.05' }, ...more })

const MISTAKES = [
  [[url], /There is no rule.*--price get-sum=0\.01/],
  [['--price', 'echo=0.01'], /Name the upstream/],
  [['localhost:3000', '--free', 'GET /a'], /needs its scheme, as in http:\/\/localhost:3000/],
  [[url, '--free', 'GET', '/a'], /"\/a" was not expected.*quote one with a space/],
  [[url, '--price', 'GET /a'], /--price "GET \/a" needs a rule and its price/],
  [[url, '--price', 'GET /a=0,05'], /The price of --price "GET \/a=0,05" has a comma/],
  [[url, '--price', 'GET /a=0.0l'], /The price of --price "GET \/a=0.0l"/],
  [[url, '--free', 'a,b'], /has a comma\. Give each/],
  [
    [url, '--free', 'echo', '--price', 'GET /a=1'],
    /is for an HTTP API, and --free "echo" for an MCP server/,
  ],
  [[url, '--free', 'GET /a/', '--price', 'get /A=1'], /is for the same thing as/],
  [[url, '--price', 'GET /files/*.pdf=1'], /A wildcard is a whole segment/],
  [[url, '--price', 'GET /a/[id]=1'], /A wildcard is a whole segment/],
  [[url, '--price', 'reports/*=1'], /needs a slash before its path/],
  [file('{"prices": {"/a": "1", "/b": "\\":", "/a": "0.01"}}'), /has the key "\/a" twice/],
  [file('\nprocess.env.NOT_SET.split()', 'shop.mjs'), /could not be loaded, at line 2/],
  [[url, '--free', 'GET /openapi.json'], /answers itself\. Set `openapiPath`/],
  [[url, '--free', 'GET /a', '--rate-limit', 'lots'], /--rate-limit must be a whole number/],
  [[url, '--free', 'GET /a', '--pay-to', '0x12'], /^farebox: --pay-to /],
  [[url, '--free', 'GET /a', '--store', 'redis://:sesame@127.0.0.1:1'], /Use FAREBOX_STORE/],
  [
    [url.replace('//', '//me:sesame@'), '--free', 'GET /a'],
    /has a password\. Put it in FAREBOX_UPSTREAM_HEADERS/,
  ],
  [[url, '--free', 'GET /a', '--port', `${upstream.port}`], /Choose another --port/],
  [[url, '--free', 'GET /a', ...SERVER], /Something listens on 127\.0\.0\.1:\d+ already/],
  [[url, '--free', 'echo'], /answered with status 401\. Check FAREBOX_UPSTREAM_HEADERS/],
  [['--free', 'GET /a', ...SERVER], /give its URL too/],
  [
    ['--free', 'echo', '--', join(import.meta.dirname, 'absent')],
    /could not be started \(ENOENT\)/,
  ],
  [
    ['--free', '*', '--price', 'Dear=1', ...SERVER],
    /"Dear=1" names no tool of the upstream\. Did you mean "dear"\?/,
  ],
  [file('{\r\n  "relayer": "sesame",\r\n}'), /shop\.json is not JSON at line 3/],
  [
    file({ prices: { 'GET /a': 0.05 } }),
    /shop\.json: The price of `prices\["GET \/a"\]` must be a string/,
  ],
  [
    file({ prices: { 'GET /a': { pass: { seconds: 60 } } } }),
    /shop\.json: The price of .* is missing/,
  ],
  [
    file({ prices: { 'GET /a': { price: '1', pass: { secs: 1 } } } }),
    /shop\.json: The pass\.seconds of `prices\["GET \/a"\]`/,
  ],
  [file({ price: { 'GET /a': '1' } }), /shop\.json: `price` is one amount\. Rules go in `prices`/],
  [priced({ ratelimit: 5 }), /shop\.json: Unknown option "ratelimit"\. Did you mean `rateLimit`\?/],
  [
    priced({ max_timeout_seconds: 0 }),
    /shop\.json: `maxTimeoutSeconds` must be a whole number from 1/,
  ],
  [
    priced({ refunds: { key: `$\{NOT_SET}` } }),
    /shop\.json: `refunds\.key` needs the variable NOT_SET/,
  ],
  [
    priced({ upstreamHeaders: { 'x-key': 'sesame\nx' } }),
    /shop\.json: `upstreamHeaders` must give x-key one line/,
  ],
  [
    file('export default { prices: { "GET /a": process.env.NOT_SET } }', 'shop.mjs'),
    /shop\.mjs: `prices\["GET \/a"\]` has no value/,
  ],
]

describe('farebox serve refuses to start', { concurrency: 2 }, () => {
  for (const [args, words] of MISTAKES) {
    test(words.source.replaceAll('\\', ''), async () => {
      const run = promisify(execFile)(
        process.execPath,
        [cli, 'serve', ...flagsFor(NO_RIG), ...args],
        { timeout: 60_000 },
      )
      const { code, stdout, stderr } = await run.catch((error) => error)
      assert.match(stderr, words)
      assert.doesNotMatch(stderr, /sesame|\n +at /)
      assert.deepEqual([code, stdout], [1, ''])
    })
  }
})
