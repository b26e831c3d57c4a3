-- Gives an agent a seat, if the board is open and the ceiling leaves one. An earlier agent of the same
-- name is known to be dead.
-- Request: agent, session, pool. Returns 1 or 0. Emits agent:offline and agent:spawned.
--- @include seats

if not state or state.forgot then
  return 0
end
local earlier = load_seat(request.agent)
if earlier and earlier.session == request.session then
  return 1
elseif earlier then
  evict(earlier, true)
end
local seated = redis.call("HLEN", prefix .. "agents") < state.rules.maxAgents
if seated then
  local name, group = request.agent, tostring(state.joins % state.rules.groups + 1)
  local seat = { name = name, session = request.session, pool = request.pool, group = group, joinedAt = now }
  seat.sequence, seat.holds, seat.inbox = 0, {}, {}
  save_seat(seat)
  beat(name)
  state.joins = state.joins + 1
  state.working = state.working + 1
  emit({ type = "agent:spawned", agent = name })
end
if seated or earlier then
  save()
end
return seated and 1 or 0
