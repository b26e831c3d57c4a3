-- An agent's one call on the hot path. In order, it releases finished calls' reservations, settles
-- tasks, reserves for new calls, claims new tasks and reserves budget for their first calls.
-- Request: agent, session, sequence, releases, calls, spareCalls, deferrals, reports, observations, tallies, growth,
-- settlements, asks, room, roomByWorker, advances, notice, fault. The class Exchange in messages.py explains each.
-- Repeating a sequence number repeats the reply and changes nothing.
-- Returns the reply, then for each claimed batch its tasks, histories and abandon counts.
-- Fails with "evicted" if the agent is not registered.
-- Emits call:logged, call:spare, call:deferred, task:completed, task:failed, task:requeued, task:parked and task:assigned.
--- @include agents
--- @include settle
--- @include log_calls
--- @include reserve
--- @include queen
--- @include observations

local agent = calling_agent()
if not agent then
  return refuse("evicted")
elseif state.forgot or request.sequence > agent.sequence + 1 then
  -- Redis has lost writes that it had confirmed. Nothing goes on until the monitor has rebuilt the board.
  state.forgot = true
  save()
  return refuse("evicted")
end

if request.sequence > agent.sequence then
  if request.fault then
    halt(request.fault.reason, request.fault.message, true)
  end
  enforce_deadline()
  if state.working > state.rules.maxAgents and not agent.surplus then
    agent.surplus, state.working = true, state.working - 1
  end
  release(agent, request.releases)
  apply_server_reports(request.reports)
  for name, count in pairs(request.tallies) do
    redis.call("HINCRBY", prefix .. "tallies", name, count)
  end
  state.unread = math.max(0, state.unread + request.growth)
  settle(agent, request.settlements)
  log_calls(agent, request.calls)
  if request.spareCalls ~= "" then
    emit({ type = "call:spare", outcomes = { request.spareCalls } })
  end
  if #request.deferrals > 0 then
    emit({ type = "call:deferred", agent = agent.name, outcomes = request.deferrals })
  end
  agent.reply = {
    at = now,
    observations = share_observations(agent, request.observations),
    verdicts = reserve(agent, request.asks),
    retryIn = promote_retries(),
    surplus = agent.surplus,
    dismissed = agent.dismissed,
    clock = state.clock,
  }
  agent.reply.halted, agent.reply.sparedWorker = halt_stops_running_tasks(), spared_worker()
  agent.room, agent.roomByWorker = request.room, request.roomByWorker
  agent.reply.batches = next_batches(agent)
  reserve_first_calls(agent, agent.reply.batches, request.advances)
  agent.reply.backlogged, agent.notice = pacing_status()
  agent.notice = slice_notice() or agent.notice
  agent.sequence, agent.notice = request.sequence, request.notice or agent.notice
  agent.reply.hasNotice = agent.notice ~= nil
  save_agent(agent)
  record_heartbeat(agent.name)
  save()
end

local reply = { cmsgpack.pack(agent.reply) }
for _, batch in ipairs(agent.reply.batches) do
  for _, hash in ipairs({ "tasks", "history", "abandons" }) do
    local exists = redis.call("EXISTS", prefix .. hash) == 1
    reply[#reply + 1] = exists and redis.call("HMGET", prefix .. hash, unpack(batch.keys)) or {}
  end
end
return reply
