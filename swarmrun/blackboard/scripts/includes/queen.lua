--- @include claim

-- Under a queen, an agent with room says so and waits:
--
--   wanting   set: the names of such agents, whose seats say how much room they have
--
-- In the queen's own exchange she fills that room with tasks (hierarchical), or gives the agent's group
-- areas to claim from (hierarchical-mesh). The role is leased with the seat, so when that goes the next
-- agent to call takes it over.

local function assign_tasks(queen, seat)
  for _, batch in ipairs(claim(seat, "", queen.name)) do
    seat.inbox[#seat.inbox + 1] = batch
  end
  return #seat.inbox > 0
end

local function assign_areas(queen, seat)
  local room, assigned = seat.room, {}
  for _, lane in ipairs(redis.call("ZRANGE", prefix .. "lanes", 0, -1)) do
    local worker = select(2, split_lane(lane))
    local wanted = may_work(worker) and math.min(room, seat.roomByWorker[worker] or 0) or 0
    while wanted > 0 do
      local area = choose_area(lane, "")
      if not area then
        break
      end
      regroup(load_marker(area), lane, seat.group)
      local tasks = redis.call("LLEN", prefix .. "area:" .. lane .. " " .. area)
      wanted, room, assigned[#assigned + 1] = wanted - tasks, room - tasks, area
    end
  end
  if #assigned > 0 then
    emit({ type = "area:assigned", by = queen.name, group = seat.group, areas = assigned })
  end
  return #assigned > 0
end

local function reign(queen)
  local assign = state.topology == "hierarchical" and assign_tasks or assign_areas
  local seats = {}
  for _, name in ipairs(redis.call("SMEMBERS", prefix .. "wanting")) do
    seats[#seats + 1] = name == queen.name and queen or load_seat(name)
  end
  -- Those with the most room first, and the queen, who has other work, last.
  table.sort(seats, function(a, b)
    return (a == queen and 0 or a.room) > (b == queen and 0 or b.room)
  end)
  for _, seat in ipairs(seats) do
    if assign(queen, seat) then
      redis.call("SREM", prefix .. "wanting", seat.name)
      save_seat(seat)
      wake_agents()
    end
  end
end

-- The tasks that an agent is to start now, as the topology has it.
local function next_batches(seat)
  if state.rules.crowned and not state.queen then
    state.queen = seat.name
    emit({ type = "queen:elected", agent = seat.name })
  end
  local batches = {}
  local function receive(more)
    for _, batch in ipairs(more) do
      batches[#batches + 1] = batch
    end
  end
  -- The room that the agent reports does not yet allow for what the queen has put by for it.
  for _, batch in ipairs(seat.inbox) do
    use_room(seat, batch)
  end
  if state.topology == "hierarchical-mesh" then
    receive(claim(seat, seat.group))
  elseif state.topology == "mesh" then
    receive(claim(seat, ""))
  end
  if state.topology ~= "mesh" then
    local wants = seat.room > 0 and not seat.surplus
    local news = redis.call(wants and "SADD" or "SREM", prefix .. "wanting", seat.name) == 1
    if seat.name == state.queen then
      reign(seat)
    elseif wants and news and redis.call("EXISTS", prefix .. "lanes") == 1 then
      wake_agents()
    end
  end
  receive(seat.inbox)
  seat.inbox = {}
  return batches
end
