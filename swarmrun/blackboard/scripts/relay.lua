-- An agent's one call for consensus. It stores what its replicas have become together with sending what
-- they said, and looks after the panels that it chairs. Whatever the agent is to learn goes to its inbox.
-- Request: agent, session, sequence, read, workers, publicKeys, turns, summons, polls.
-- Repeating a sequence number changes nothing. Refuses with "evicted".
-- Emits replica:enrolled, proposal:created, vote:received, consensus:*, and the replicas' own notes.
--- @include hosts

-- After the budget has refused a vote, the others get this long to decide without it.
local LAST_WORDS = 1000

if not own_seat() then
  return refuse("evicted")
end
local host = load_host(request.agent) or { session = request.session, sequence = 0, publicKeys = request.publicKeys }
if state.forgot or request.sequence > host.sequence + 1 then
  state.forgot = true
  save()
  return refuse("evicted")
elseif request.sequence <= host.sequence then
  return
elseif host.sequence == 0 and #host.publicKeys > 0 then
  emit({ type = "replica:enrolled", agent = request.agent, publicKeys = host.publicKeys })
end
host.sequence, host.workers, hosts[request.agent] = request.sequence, request.workers, host
redis.call("HSET", prefix .. "hosts", request.agent, cmsgpack.pack(host))
redis.call("XTRIM", prefix .. "inbox:" .. request.agent, "MINID", request.read)
redis.call("XDEL", prefix .. "inbox:" .. request.agent, request.read)

local panels, load_panel = cached("panels")
local events = {}

local function stored(panel, field)
  return redis.call("HGET", prefix .. "panel:" .. panel.key, field) or nil
end

local function store(panel, field, value)
  redis.call("HSET", prefix .. "panel:" .. panel.key, field, value)
end

local function letter(panel, type, fields)
  fields.type, fields.panel = type, panel.number
  return fields
end

local function answers_of(panel)
  local answers = {}
  for member = 0, #panel.asking - 1 do
    answers[#answers + 1] = stored(panel, "answer:" .. member)
  end
  return answers
end

local function note(panel, type, details)
  if not events[type] then
    events[type] = { type = type, agent = request.agent, keys = {}, details = {} }
    events[#events + 1] = events[type]
  end
  details.panel = panel.number
  table.insert(events[type].keys, panel.key)
  table.insert(events[type].details, details)
end

-- Several replicas notice the same thing, and the first is heard.
local function note_once(panel, type, details)
  local subject, view = type == "replica:faulty" and details.replica or type, details.view or 0
  if view > (panel.noted[tostring(subject)] or -1) then
    panel.noted[tostring(subject)] = view
    note(panel, type, details)
  end
end

-- Calls visit(address, members) once for each agent that hosts any of these members, by default all.
local function for_each_host(panel, visit, members)
  local groups = {}
  for i = 1, #(members or panel.hosts) do
    local member = members and members[i] or i - 1
    local address = panel.hosts[member + 1]
    groups[address.session] = groups[address.session] or { address = address }
    table.insert(groups[address.session], member)
  end
  for _, group in pairs(groups) do
    visit(group.address, { unpack(group) })
  end
end

-- Gives each member without a host the one that choose(member) names.
local function seat_members(panel, choose)
  local moved = {}
  for i = 1, #panel.asking do
    if not is_present(panel.hosts[i]) then
      panel.hosts[i], panel.asking[i], moved[#moved + 1] = choose(i), false, i - 1
      panel.roster[i] = panel.roster[i] or {}
      table.insert(panel.roster[i], load_host(panel.hosts[i].name).publicKeys[i] or "")
    end
  end
  if #moved == 0 then
    return
  end
  panel.progressAt = state.clock
  for_each_host(panel, function(address, members)
    local states = {}
    for i, member in ipairs(members) do
      states[i] = stored(panel, "state:" .. member) or ""
    end
    local seating = { key = panel.key, worker = panel.worker, task = stored(panel, "task") }
    seating.members, seating.states = members, states
    send(address, letter(panel, "Seating", seating))
  end, moved)
  -- What was in a lost host's inbox is gone, so everyone says their part again.
  for_each_host(panel, function(address)
    send(address, letter(panel, "Roll", { roster = panel.roster }))
  end)
end

local function anyone_asking(panel)
  for _, asking in ipairs(panel.asking) do
    if asking then
      return true
    end
  end
end

local function report(panel)
  local fields = { key = panel.key, ending = panel.ending, verdict = panel.verdict, faulty = panel.faulty }
  fields.answers = answers_of(panel)
  send(panel.chair, letter(panel, "Report", fields))
end

-- A host that has died or frozen is no fault of the task, so a panel waits until that host has lost its seat.
local function hosts_outlived(panel, moment)
  for _, address in ipairs(panel.hosts) do
    local last_beat = tonumber(redis.call("ZSCORE", prefix .. "beats", address.name) or 0)
    if address.name ~= caller.name and last_beat <= moment then
      return false
    end
  end
  return true
end

-- Calls that are under way at a verdict are paid for, so they get one phase to come into the record.
local function conclude_if_due(panel)
  local quiet_for, busy = state.clock - panel.progressAt, anyone_asking(panel)
  local patience = panel.timeout * (panel.retries + 1)
  if panel.verdict then
    panel.ending = (not busy or quiet_for > panel.timeout) and (panel.decided and "decided" or "no-quorum") or nil
  elseif not busy and panel.stopped and quiet_for > LAST_WORDS then
    panel.ending = "stopped"
  elseif not busy and not panel.stopped and quiet_for > patience then
    panel.ending = hosts_outlived(panel, panel.progressAt + patience) and "timeout" or nil
  end
  if not panel.ending then
    return
  elseif panel.decided then
    note(panel, "consensus:decided", {})
  elseif panel.verdict then
    note_once(panel, "consensus:no-quorum", {})
    note(panel, "consensus:failed", { reason = panel.ending })
  elseif panel.ending == "timeout" then
    note(panel, "consensus:failed", { reason = panel.ending })
  end
  for_each_host(panel, function(address)
    send(address, letter(panel, "Dismissal", {}))
  end)
  report(panel)
end

local function take_turn(turn)
  local panel, member = load_panel(turn.key), turn.member
  if not panel or panel.number ~= turn.panel or panel.ending then
    return send(caller, { type = "Dismissal", panel = turn.panel })
  end
  store(panel, "state:" .. member, turn.state)
  if turn.answer then
    store(panel, "answer:" .. member, turn.answer)
    note(panel, "vote:received", { replica = member })
  end
  if turn.answer or (turn.stopped and not panel.stopped) then
    panel.progressAt, panel.stopped = state.clock, panel.stopped or turn.stopped
  end
  if turn.wantsAnswers then
    send(caller, letter(panel, "Dispute", { member = member, answers = answers_of(panel) }))
  end
  panel.asking[member + 1] = turn.asking
  for _, mail in ipairs(turn.mail) do
    for_each_host(panel, function(address, members)
      send(address, letter(panel, "Mail", { sender = member, members = members, body = mail[2] }))
    end, mail[1])
  end
  for _, each in ipairs(turn.notes) do
    if each.type == "replica:faulty" and not panel.noted[tostring(each.replica)] then
      table.insert(panel.faulty, each.replica)
    end
    note_once(panel, each.type, { view = each.view, replica = each.replica, reason = each.reason })
  end
  if turn.verdict and not panel.decided and (turn.decided or not panel.verdict) then
    panel.verdict, panel.decided, panel.progressAt = turn.verdict, turn.decided, state.clock
    for_each_host(panel, function(address)
      send(address, letter(panel, "Enough", {}))
    end)
  end
  if panel.verdict then
    conclude_if_due(panel)
  end
end

-- The members of a lost host come to the chair. If it is this task that kills agents, the chair is then
-- next, and the task counts as abandoned like any other.
local function look_after(panel)
  if not panel.ending then
    seat_members(panel, function()
      return caller
    end)
    conclude_if_due(panel)
  end
end

local function convene(summons)
  local panel = load_panel(summons.key)
  if panel and panel.ending ~= "stopped" then
    panel.chair = caller
    return (panel.ending and report or look_after)(panel)
  end
  -- One that was stopped carries on from its members' states, under a new number.
  state.panels = (state.panels or 0) + 1
  panel = {
    key = summons.key,
    number = state.panels,
    worker = summons.worker,
    timeout = summons.timeout,
    retries = summons.retries,
    chair = caller,
    roster = panel and panel.roster or {},
    hosts = {},
    asking = {},
    noted = {},
    faulty = {},
  }
  panels[panel.key] = panel
  for i = 1, summons.members do
    panel.asking[i] = false
  end
  store(panel, "task", summons.task)
  note(panel, "proposal:created", {})
  local choices = willing_hosts(panel.worker)
  seat_members(panel, function(i)
    return choices[(panel.number + i) % #choices + 1]
  end)
end

for _, turn in ipairs(request.turns) do
  take_turn(turn)
end
for _, summons in ipairs(request.summons) do
  if redis.call("HEXISTS", prefix .. "held:" .. request.agent, summons.key) == 1 then
    convene(summons)
  end
end
for _, key in ipairs(request.polls) do
  if load_panel(key) then
    look_after(panels[key])
  end
end

for key, panel in pairs(panels) do
  if panel then
    redis.call("HSET", prefix .. "panels", key, cmsgpack.pack(panel))
  end
end
for _, event in ipairs(events) do
  emit(event)
end
deliver()
save()
