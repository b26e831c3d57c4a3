--- @include budget

-- Whether an ask fits the shares of the child swarms that its worker belongs to: "never", "later", or nil
-- if it does. `granted` has what this exchange has granted so far.
local function beyond_share(ask, granted)
  local answer
  for _, swarm in ipairs(state.rules.swarmCaps) do
    if swarm.workers[ask.worker] then
      local function used(ledger, unit)
        local sum = 0
        for _, account in pairs(ledger) do
          sum = sum + (swarm.workers[account.worker] and account[unit] or 0)
        end
        return sum
      end
      for unit, cap in pairs(swarm.cap) do
        local least = used(state.spent, unit) + ask[unit]
        if least > cap then
          state.shortfall = { unit = unit, needed = ask[unit], left = cap - least + ask[unit], share = true }
          return "never"
        elseif least + used(state.reserved, unit) + used(granted, unit) > cap then
          answer = "later"
        end
      end
    end
  end
  return answer
end
