-- Tells an agent to finish its tasks and exit.
-- Request: agent. Returns 1 if there is such an agent.
--- @include seats

local seat = state and load_seat(request.agent)
if not seat then
  return 0
end
state.working = state.working - (seat.surplus and 0 or 1)
seat.surplus, seat.dismissed = true, true
save_seat(seat)
wake_agents()
save()
return 1
