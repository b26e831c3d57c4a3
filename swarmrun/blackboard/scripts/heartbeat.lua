-- Renews the lease on all that an agent holds.
-- Request: agent, session.
--- @include seats

if own_seat() then
  beat(request.agent)
  keep_clock()
end
