-- The monitor adds tasks to one lane. Keys that are on the board already are left as they are.
-- Request: epoch, version, lane, keys, tasks. Returns the board's version. Emits task:created.
--- @include monitor
--- @include lanes

local refusal = monitor_refusal()
if refusal then
  return refusal
end
local keys = {}
for i, key in ipairs(request.keys) do
  if redis.call("HSETNX", prefix .. "tasks", key, request.tasks[i]) == 1 then
    keys[#keys + 1] = key
  end
end
if #keys > 0 then
  enqueue("RPUSH", request.lane, unpack(keys))
  emit({ type = "task:created", keys = keys })
  wake_agents()
  save()
end
return state.version
