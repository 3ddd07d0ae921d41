// Generated from store-scripts/redis.lua by `cargo xtask types`. Do not edit.

export const GET = `
return redis.call('HMGET', KEYS[1], 'value', 'version')
`

export const SWAP = `
if (redis.call('HGET', KEYS[1], 'version') or '0') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'value', ARGV[2])
redis.call('HINCRBY', KEYS[1], 'version', 1)
if ARGV[3] == '' then redis.call('PERSIST', KEYS[1])
else redis.call('PEXPIRE', KEYS[1], ARGV[3]) end
return 1
`

export const INFO = `
local info = redis.pcall('INFO', 'memory')
return type(info) == 'string' and info or ''
`

export const LIST = `
local sales, index, due, expiry = unpack(KEYS)
local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function whole(number) return string.format('%.0f', number) end
local function bytes(hex)
  return (hex:gsub('^0x', ''):gsub('..', function(pair) return string.char(tonumber(pair, 16)) end))
end
local function heading(name, value) return bytes(redis.sha1hex(name .. ' ' .. value):sub(1, 12)) end
local function time(text) return bytes(text:gsub('%D', '') .. '0') end
local function places(id, json)
  local sale, found = cjson.decode(json), {}
  local place = time(sale.createdAt) .. id
  sale.all = ''
  for _, name in ipairs({ 'all', 'state', 'tool', 'payer', 'transaction' }) do
    if type(sale[name]) == 'string' then found[heading(name, sale[name]) .. place] = true end
  end
  return found
end
local function read(id) return (redis.call('HGET', sales, id) or ''):match('^(%d+) (.*)') end
local function has_expired(id)
  local at = redis.call('ZSCORE', expiry, id)
  return at and tonumber(at) <= now
end
local function forget(id)
  local _, json = read(id)
  for place in pairs(json and places(id, json) or {}) do redis.call('ZREM', index, place) end
  redis.call('HDEL', sales, id)
  redis.call('ZREM', due, id)
  redis.call('ZREM', expiry, id)
end
local function sweep(most)
  local expired = redis.call('ZRANGEBYSCORE', expiry, '-inf', whole(now), 'LIMIT', 0, most)
  for _, id in ipairs(expired) do forget(id) end
end
local start = heading(request.index, request.value)
local top = '(' .. start .. time(request.before) .. bytes(request.beforeId)
local bottom = '[' .. start .. time(request.since)
local page, lines = redis.call('ZREVRANGEBYLEX', index, top, bottom, 'LIMIT', 0, request.limit), {}
for _, place in ipairs(page) do
  local id = place:sub(-32)
  local _, json = read(id)
  if not json then return redis.error_reply('ERR the books are damaged: a listed sale is gone') end
  if has_expired(id) then forget(id) else lines[#lines + 1] = json end
end
if #lines == #page then return lines end
sweep(256)
return 0
`

export const DUE = `
local sales, index, due, expiry = unpack(KEYS)
local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function whole(number) return string.format('%.0f', number) end
local function bytes(hex)
  return (hex:gsub('^0x', ''):gsub('..', function(pair) return string.char(tonumber(pair, 16)) end))
end
local function heading(name, value) return bytes(redis.sha1hex(name .. ' ' .. value):sub(1, 12)) end
local function time(text) return bytes(text:gsub('%D', '') .. '0') end
local function places(id, json)
  local sale, found = cjson.decode(json), {}
  local place = time(sale.createdAt) .. id
  sale.all = ''
  for _, name in ipairs({ 'all', 'state', 'tool', 'payer', 'transaction' }) do
    if type(sale[name]) == 'string' then found[heading(name, sale[name]) .. place] = true end
  end
  return found
end
local function read(id) return (redis.call('HGET', sales, id) or ''):match('^(%d+) (.*)') end
local function has_expired(id)
  local at = redis.call('ZSCORE', expiry, id)
  return at and tonumber(at) <= now
end
local function forget(id)
  local _, json = read(id)
  for place in pairs(json and places(id, json) or {}) do redis.call('ZREM', index, place) end
  redis.call('HDEL', sales, id)
  redis.call('ZREM', due, id)
  redis.call('ZREM', expiry, id)
end
local function sweep(most)
  local expired = redis.call('ZRANGEBYSCORE', expiry, '-inf', whole(now), 'LIMIT', 0, most)
  for _, id in ipairs(expired) do forget(id) end
end
local page, lines = redis.call('ZRANGE', due, 0, request.limit - 1, 'WITHSCORES'), {}
for at = 1, #page, 2 do
  local id = page[at]
  if has_expired(id) then forget(id) else
    local hex = string.format(('%02x'):rep(32), id:byte(1, 32))
    lines[#lines + 1] = whole(page[at + 1]) .. ' 0x' .. hex
  end
end
sweep(32)
return 2 * #lines == #page and lines or 0
`

export const PUT = `
local sales, index, due, expiry = unpack(KEYS)
local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function whole(number) return string.format('%.0f', number) end
local function bytes(hex)
  return (hex:gsub('^0x', ''):gsub('..', function(pair) return string.char(tonumber(pair, 16)) end))
end
local function heading(name, value) return bytes(redis.sha1hex(name .. ' ' .. value):sub(1, 12)) end
local function time(text) return bytes(text:gsub('%D', '') .. '0') end
local function places(id, json)
  local sale, found = cjson.decode(json), {}
  local place = time(sale.createdAt) .. id
  sale.all = ''
  for _, name in ipairs({ 'all', 'state', 'tool', 'payer', 'transaction' }) do
    if type(sale[name]) == 'string' then found[heading(name, sale[name]) .. place] = true end
  end
  return found
end
local function read(id) return (redis.call('HGET', sales, id) or ''):match('^(%d+) (.*)') end
local function has_expired(id)
  local at = redis.call('ZSCORE', expiry, id)
  return at and tonumber(at) <= now
end
local function forget(id)
  local _, json = read(id)
  for place in pairs(json and places(id, json) or {}) do redis.call('ZREM', index, place) end
  redis.call('HDEL', sales, id)
  redis.call('ZREM', due, id)
  redis.call('ZREM', expiry, id)
end
local function sweep(most)
  local expired = redis.call('ZRANGEBYSCORE', expiry, '-inf', whole(now), 'LIMIT', 0, most)
  for _, id in ipairs(expired) do forget(id) end
end
local id = bytes(request.id)
local wanted = places(id, request.sale)
if has_expired(id) then forget(id) end
local revision, json = read(id)
if revision and tonumber(revision) > request.revision then return {} end
local held = json and places(id, json) or {}
redis.call('HSET', sales, id, whole(request.revision) .. ' ' .. request.sale)
for place in pairs(held) do
  if not wanted[place] then redis.call('ZREM', index, place) end
end
for place in pairs(wanted) do
  if not held[place] then redis.call('ZADD', index, 0, place) end
end
if type(request.dueAt) == 'number' then redis.call('ZADD', due, whole(request.dueAt), id)
else redis.call('ZREM', due, id) end
if type(request.keepMs) == 'number' then redis.call('ZADD', expiry, whole(now + request.keepMs), id)
else redis.call('ZREM', expiry, id) end
sweep(4)
return {}
`

export const REMOVE = `
local sales, index, due, expiry = unpack(KEYS)
local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function whole(number) return string.format('%.0f', number) end
local function bytes(hex)
  return (hex:gsub('^0x', ''):gsub('..', function(pair) return string.char(tonumber(pair, 16)) end))
end
local function heading(name, value) return bytes(redis.sha1hex(name .. ' ' .. value):sub(1, 12)) end
local function time(text) return bytes(text:gsub('%D', '') .. '0') end
local function places(id, json)
  local sale, found = cjson.decode(json), {}
  local place = time(sale.createdAt) .. id
  sale.all = ''
  for _, name in ipairs({ 'all', 'state', 'tool', 'payer', 'transaction' }) do
    if type(sale[name]) == 'string' then found[heading(name, sale[name]) .. place] = true end
  end
  return found
end
local function read(id) return (redis.call('HGET', sales, id) or ''):match('^(%d+) (.*)') end
local function has_expired(id)
  local at = redis.call('ZSCORE', expiry, id)
  return at and tonumber(at) <= now
end
local function forget(id)
  local _, json = read(id)
  for place in pairs(json and places(id, json) or {}) do redis.call('ZREM', index, place) end
  redis.call('HDEL', sales, id)
  redis.call('ZREM', due, id)
  redis.call('ZREM', expiry, id)
end
local function sweep(most)
  local expired = redis.call('ZRANGEBYSCORE', expiry, '-inf', whole(now), 'LIMIT', 0, most)
  for _, id in ipairs(expired) do forget(id) end
end
local id = bytes(request.id)
if tonumber(redis.call('ZSCORE', due, id) or '') == request.dueAt then forget(id) end
return {}
`
