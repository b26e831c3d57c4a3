--- @include seats

-- Enough hosts to give each member of the largest panel its own.
local HOSTS_CONSIDERED = 64
local caller = { name = request.agent, session = request.session }

-- A table of the hash's values that have been asked for, and the function that reads each of them once.
local function cached(hash)
  local values = {}
  return values, function(field)
    if values[field] == nil then
      local packed = redis.call("HGET", prefix .. hash, field)
      values[field] = packed and cmsgpack.unpack(packed)
    end
    return values[field]
  end
end

local hosts, load_host = cached("hosts")
local outgoing = {}

-- An address is {name, session}, since an agent that comes back under its old name remembers nothing.
local function is_present(address)
  local host = address and load_host(address.name)
  return host and host.session == address.session
end

local willing = {}

-- The agents that a new panel is spread over. A task on its last attempt keeps to itself, replicas and all.
local function willing_hosts(worker)
  if not willing[worker] then
    local found = {}
    for _, name in ipairs(own_seat().solo and {} or redis.call("HRANDFIELD", prefix .. "hosts", HOSTS_CONSIDERED)) do
      local host = load_host(name)
      if host.workers[worker] and not load_seat(name).solo then
        found[#found + 1] = { name = name, session = host.session }
      end
    end
    willing[worker] = #found > 0 and found or { caller }
  end
  return willing[worker]
end

local function send(address, letter)
  if is_present(address) then
    outgoing[address.name] = outgoing[address.name] or {}
    table.insert(outgoing[address.name], letter)
  end
end

local function deliver()
  for name, letters in pairs(outgoing) do
    redis.call("XADD", prefix .. "inbox:" .. name, "*", "letters", cmsgpack.pack(letters))
  end
end
