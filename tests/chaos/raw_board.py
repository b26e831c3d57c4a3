"""The one place where the chaos runs depend on how the blackboard stores tasks."""

import json

# Atomic, so that no victim is claimed between being chosen and being damaged.
_CORRUPT = """
local prefix, wanted, held, victims = ARGV[1], tonumber(ARGV[2]), {}, {}
for _, agent in ipairs(redis.call("HKEYS", prefix .. "agents")) do
  for _, key in ipairs(redis.call("HKEYS", prefix .. "held:" .. agent)) do
    held[key] = true
  end
end
local keys = redis.call("HKEYS", prefix .. "tasks")
table.sort(keys)
for _, key in ipairs(keys) do
  if #victims < wanted and tonumber(key) and not held[key] then
    local task = redis.call("HGET", prefix .. "tasks", key)
    local damage = { string.sub(task, 1, #task / 2), "\\0\\255\\254", "", '{"taskId": 7}', "[]" }
    redis.call("HSET", prefix .. "tasks", key, damage[#victims % #damage + 1])
    victims[#victims + 1] = task
  end
end
return victims
"""


async def corrupt_waiting_tasks(board, count):
    """Damages the records of so many tasks that no agent holds, and returns their ids."""
    return [json.loads(task)["taskId"] for task in await board.redis.eval(_CORRUPT, 0, board.prefix, count)]
