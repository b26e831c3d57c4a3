-- Why the calling monitor must not touch the board, if there is a reason.
local function monitor_refusal()
  if state and state.epoch > request.epoch then
    return refuse("superseded")
  elseif not state or state.forgot or state.epoch < request.epoch or state.version < request.version then
    return refuse("forgot")
  end
end
