-- Stores the run's status. A plain SET would be refused by a Redis that is out of memory.
-- Request: status.

redis.call("SET", prefix .. "status", request.status)
