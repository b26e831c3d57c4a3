-- Appends an event that comes from the monitor or a client.
-- Request: the event. Returns 1, or 0 if the board is not open.

if not state then
  return 0
end
emit(request)
save()
return 1
