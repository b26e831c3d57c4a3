-- Takes the swarm's turn at a web host, and keeps everyone off it for the delay that follows.
-- Request: host, delay, and force, which keeps them off even if the turn is somebody else's.
-- Returns 0, or the milliseconds until the next turn.

local key = prefix .. "visited:" .. request.host
local wait = math.max(0, redis.call("PTTL", key))
if wait == 0 or (request.force and wait < request.delay) then
  redis.call("SET", key, "", "PX", request.delay)
end
return wait
