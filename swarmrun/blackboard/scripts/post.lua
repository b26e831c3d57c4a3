-- The monitor adds tasks to one lane. Keys that are on the board already are left as they are.
-- Request: epoch, version, lane, keys, tasks, and optionally areas. Returns the board's version. Emits task:created.
--- @include monitor
--- @include lanes
--- @include areas

local refusal = monitor_refusal()
if refusal then
  return refusal
end
local keys, by_area = {}, {}
for i, key in ipairs(request.keys) do
  if redis.call("HSETNX", prefix .. "tasks", key, request.tasks[i]) == 1 then
    keys[#keys + 1] = key
    if request.areas then
      local area = request.areas[i]
      by_area[area] = by_area[area] or {}
      table.insert(by_area[area], key)
    end
  end
end
if #keys > 0 then
  if request.areas then
    for area, members in pairs(by_area) do
      enqueue_in_area(request.lane, area, members)
    end
    redis.call("ZADD", prefix .. "lanes", (split_lane(request.lane)), request.lane)
  else
    enqueue("RPUSH", request.lane, unpack(keys))
  end
  emit({ type = "task:created", keys = keys })
  wake_agents()
  save()
end
return state.version
