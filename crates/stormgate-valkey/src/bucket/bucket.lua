-- One key's token bucket. It applies a list of operations at one instant of the server's clock.
-- Times are in microseconds, rates in tokens a microsecond, and all numbers are little-endian.
-- A plain take calls nothing in `math`, since a call costs several times what a comparison does.
--
-- KEYS[1]  format 1: u8 version, u32 whole tokens, then four f64: the part of a token, the time of
--          the write, the writer's rate, and how long after the write the key must live
-- ARGV[1]  u32 burst, then the caller's rates, newest first: f64 rate, f64 time it began
-- ARGV[2]  for each operation: u8 kind, u32 tokens, f64 time at which its caller stops waiting
-- reply    for each operation: u8 outcome, u32 whole tokens left, f64 part of a token
local FORMAT, LAYOUT, SIZE = 1, '<BI4dddd', 37
local TAKE, REFUND, RESET, PROBE = 0, 1, 2, 3
local REFUSED, DONE, LATE = 0, 1, 2
-- A full bucket's part of a token. It absorbs rounding, so that ten tenths make a token.
local HEAD_START = 2 ^ -40
-- About 140 years. A bucket that takes longer to fill does not expire.
local FOREVER = 2 ^ 52
local MOST_TOKENS = 2 ^ 32 - 1

local key, quota, operations = KEYS[1], ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local burst, rate, rate_began = struct.unpack('<I4dd', quota)
local whole, part, life = burst, HEAD_START, 0
local changed, outdated = false, false

local stored = redis.call('GET', key)
if stored then
  local version, written, old_rate
  if #stored == SIZE then
    version, whole, part, written, old_rate, life = struct.unpack(LAYOUT, stored)
  end
  if version ~= FORMAT then
    return redis.error_reply('UNKNOWNFORMAT the value is not a bucket of format 1')
  end
  -- After a step back of the clock, refill goes on from the new time.
  outdated = now < written or old_rate ~= rate
  local idle = now > written and now - written or 0
  life = life - idle
  if rate_began <= written then
    part = part + rate * idle
  else
    -- A rate refills only the time in which the caller had it, so a new quota fills nobody up.
    local counted = 0
    for at = 5, #quota, 16 do
      local past_rate, began = struct.unpack('<dd', quota, at)
      local reach = math.min(math.max(now - began, counted), idle)
      part, counted = part + past_rate * (reach - counted), reach
    end
    part = part + old_rate * (idle - counted)
  end
  -- Tokens over the burst are cut only by a grant, so a refusal under a small burst costs nothing.
  whole, part = whole + (part - part % 1), part % 1
  if whole > MOST_TOKENS then whole = MOST_TOKENS end
end

local reply, asked = '', false
for at = 1, #operations, 13 do
  local kind, n, deadline = struct.unpack('<BI4d', operations, at)
  local outcome = DONE
  if now > deadline then
    -- It sat in a socket while the server hung, and its caller has decided without us.
    outcome = LATE
  elseif kind == TAKE then
    asked = asked or n > 0
    if n > whole or n > burst then
      outcome = REFUSED
    elseif n > 0 then
      if whole >= burst then whole, part = burst, HEAD_START end
      whole, changed = whole - n, true
    end
  elseif kind == REFUND then
    if whole < burst and n > 0 then whole, changed = math.min(whole + n, burst), true end
  elseif kind == RESET then
    whole, life, changed = burst, 0, true
  elseif kind == PROBE then
    -- Needs every right that a take does, and stores nothing.
    redis.call('SET', key, '', 'XX')
    redis.call('DEL', key)
  end
  reply = reply .. struct.pack('<BI4d', outcome, whole < burst and whole or burst, part)
end

-- A missing key is full under every quota. So its life never shrinks: a replica with a quick
-- quota must not let it expire on one with a slow quota.
local until_full = whole < burst and (burst - whole - part) / rate or 0
if changed or (asked and stored and (outdated or until_full > life + 1000)) then
  if life < until_full then life = until_full end
  local value = struct.pack(LAYOUT, FORMAT, whole, part, now, rate, life)
  if life <= 0 then
    redis.call('DEL', key)
  elseif life < FOREVER then
    redis.call('SET', key, value, 'PX', string.format('%d', life / 1000 + 3))
  else
    redis.call('SET', key, value)
  end
end
return reply
