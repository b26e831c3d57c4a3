local MAX_PROMOTED = 1000

-- Moves retries that are due to the front of their lanes. Returns the milliseconds until the next, if any.
local function promote_retries()
  local delayed = prefix .. "delayed"
  local first = redis.call("ZRANGE", delayed, 0, 0, "WITHSCORES")
  if #first == 0 then
    return
  elseif tonumber(first[2]) > now then
    return first[2] - now
  end
  local due = redis.call("ZRANGE", delayed, "-inf", now, "BYSCORE", "LIMIT", 0, MAX_PROMOTED)
  for i = #due, 1, -1 do
    enqueue("LPUSH", string.match(due[i], "^(%S+) (.*)$"))
  end
  redis.call("ZREM", delayed, unpack(due))
  return 0
end

local function take(seat, lane, count)
  local list = prefix .. "lane:" .. lane
  local keys = redis.call("LPOP", list, count)
  if redis.call("EXISTS", list) == 0 then
    redis.call("ZREM", prefix .. "lanes", lane)
  end
  state.claims = state.claims + 1
  local token, fields = state.claims .. " " .. lane, {}
  for i, key in ipairs(keys) do
    fields[2 * i - 1], fields[2 * i] = key, token
  end
  redis.call("HSET", prefix .. "held:" .. seat.name, unpack(fields))
  state.inProgress = state.inProgress + #keys
  emit({ type = "task:assigned", agent = seat.name, keys = keys })
  return { token = token, keys = keys }
end

-- Claims up to `room` tasks, the lowest rank first, and no more of a worker's than room_by_worker allows.
local function claim(seat, room, room_by_worker)
  local batches = {}
  local idle = redis.call("EXISTS", prefix .. "held:" .. seat.name) == 0
  seat.solo = seat.solo and not idle
  if room == 0 or seat.solo or seat.surplus then
    return batches
  end
  for _, lane in ipairs(redis.call("ZRANGE", prefix .. "lanes", 0, -1)) do
    local rank, worker = split_lane(lane)
    local count = math.min(room, room_by_worker[worker] or 0)
    if count > 0 and may_work(worker) then
      if rank ~= SOLO_RANK then
        local batch = take(seat, lane, count)
        batch.worker, batches[#batches + 1] = worker, batch
        room, room_by_worker[worker] = room - #batch.keys, room_by_worker[worker] - #batch.keys
      elseif idle then
        local batch = take(seat, lane, 1)
        batch.worker, seat.solo = worker, true
        return { batch }
      end
    end
  end
  return batches
end
