-- Takes away the seats of agents that have left, or were seen to die.
-- Request: agents (names), died, and optionally the session that the seat must have.
-- Emits agent:removed, or agent:offline and task:abandoned.
--- @include seats

for _, name in ipairs(request.agents) do
  local seat = state and load_seat(name)
  if seat and seat.session == (request.session or seat.session) then
    evict(seat, request.died)
    save()
  end
end
