-- Limits how much of the budget a crash or a wrong estimate could waste, even when every call fits.
--- @include budget
--- @include synthesis_share

-- A call is large if fewer than this many like it may be in flight.
local FEW_CALLS = 8
-- The part of what is left that calls to a model which has not answered yet may take, if all are far too large.
local TRIAL_SHARE = 0.25
-- How many calls a task is taken to make until one of its worker's has ended.
local UNSEEN_CALLS = 8

local function is_review(call)
  return call.worker == state.rules.refereeWorker or call.worker == state.rules.queenWorker
end

-- Whether one more call would put too much in flight. A call that is cut off is charged in full, and two such
-- losses of everything in flight must take no more than the rules' lossShare of the cap.
local function is_too_risky(call, unit, spent, reserved, calls_to_model)
  local cap = state.rules.cap[unit]
  if call.doubt > 0 and calls_to_model > 0 then
    if (calls_to_model + 1) * call.doubt * call[unit] > TRIAL_SHARE * (cap - spent[unit]) then
      return true
    end
  end
  local max_loss = state.rules.lossShare and state.rules.lossShare * cap
  if not max_loss or reserved[unit] == 0 or call.worker == state.rules.synthesis.worker then
    return false
  elseif call[unit] * FEW_CALLS <= max_loss / 2 and not is_review(call) then
    return reserved[unit] + call[unit] > max_loss / 2
  end
  -- Half would let hardly any large calls run side by side, so they may take all that has not been lost yet.
  -- So may reviews, which then never wait behind new tasks. Room is left for the one call that may always go.
  local lost = spent[unit] * spent.estimated / math.max(1, spent.tokens)
  return reserved[unit] + 2 * call[unit] > max_loss - lost
end

-- The calls that a worker's tasks have made so far, for each one that has ended. Tasks under way make it too high
-- at first, which is the safe side.
local function calls_per_task(worker, calls_made)
  local seen = state.taskCalls[worker] or { before = calls_made, ended = 0 }
  state.taskCalls[worker] = seen
  return seen.ended > 0 and (calls_made - seen.before) / seen.ended or UNSEEN_CALLS
end

-- Returns how many more of a worker's tasks the budget can complete. Where each takes several calls, starting
-- more would leave them all half paid for.
local function affordable_tasks(worker)
  local calls, most = state.rules.multiCall and state.rules.multiCall[worker], math.huge
  if not calls then
    return most
  end
  local spent, own = total(state.spent), total(state.spent, worker)
  local per_task = calls.most or calls_per_task(worker, own.calls)
  if per_task <= 1 then
    return most
  end
  own = own.calls > 0 and own or spent
  for unit, cap in pairs(state.rules.cap) do
    local per_call = own.calls > 0 and own[unit] / own.calls or calls.guess[unit]
    local left = cap - spent[unit] - synthesis_share(worker, unit, 0, 0)
    most = math.min(most, per_call > 0 and math.floor(left / (per_task * per_call)) or most)
  end
  -- Only denied calls can end the run, so tasks go on being tried, and more at once as the denials add up.
  return math.max(most, 1 + math.floor(state.denials / 2)) - state.inProgress
end
