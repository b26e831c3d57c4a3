--- @include lanes
--- @include budget
--- @include areas

local function load_seat(name)
  local packed = redis.call("HGET", prefix .. "agents", name)
  return packed and cmsgpack.unpack(packed)
end

-- The caller's seat, unless it was taken away.
local function own_seat()
  local seat = state and load_seat(request.agent)
  return seat and seat.session == request.session and seat
end

local function beat(name)
  redis.call("ZADD", prefix .. "beats", state.clock, name)
end

local function save_seat(seat)
  redis.call("HSET", prefix .. "agents", seat.name, cmsgpack.pack(seat))
end

local function abandon(seat, key, lane)
  local abandons = redis.call("HINCRBY", prefix .. "abandons", key, 1)
  if abandons >= state.rules.maxAbandons then
    local history = redis.call("HGET", prefix .. "history", key) or nil
    emit({ type = "task:abandoned", agent = seat.name, key = key, abandons = abandons, history = history })
    remove_tasks({ key })
    return
  end
  if abandons == state.rules.maxAbandons - 1 then
    lane = SOLO_RANK .. "/" .. select(2, split_lane(lane))
  end
  return lane
end

-- Takes an agent's seat away: its reservations are charged and its tasks go back to the front of their
-- lanes. If the agent died, each counts as abandoned once.
local function evict(seat, died)
  for _, hold in pairs(seat.holds) do
    add_to(state.reserved, hold, hold, -1)
    charge_in_full(hold)
  end
  local held, freed = redis.call("HGETALL", prefix .. "held:" .. seat.name), {}
  for i = 1, #held, 2 do
    local key, lane = held[i], lane_of(held[i + 1])
    if died then
      lane = abandon(seat, key, lane)
    end
    if lane then
      enqueue("LPUSH", lane, key)
      freed[#freed + 1] = key
    end
  end
  state.inProgress = state.inProgress - #held / 2
  state.working = state.working - (seat.surplus and 0 or 1)
  redis.call("DEL", prefix .. "held:" .. seat.name)
  redis.call("HDEL", prefix .. "agents", seat.name)
  redis.call("ZREM", prefix .. "beats", seat.name)
  redis.call("SREM", prefix .. "wanting", seat.name)
  drop_host(seat.name)
  free_areas({ seat.group })
  if state.queen == seat.name then
    state.queen = nil
  end
  emit({ type = died and "agent:offline" or "agent:removed", agent = seat.name, keys = freed })
  wake_agents()
end
