local weir = require "weir"

-- Loaded beforehand: failing in their loading says nothing new, and is most of the time.
assert(weir.default.each and weir.default.stream)

local function double(item) return item * 2, "dropped" end

local function key_of(item)
  assert(item ~= 4, "no key")
  return item % 2 == 1 and "odd" or nil
end

require "support.sweep"(function(checked)
  local q <close> = weir.queue { limit = 2, capacity = 1, timeout = 9, quota = "100/s" }
  assert(q:each({ 1, 2, 3, 4, 5 }, double) == 5)
  assert(q:map({ 1, 2, 3, 5, 6 }, { double, key = key_of, name = tostring })[5] == 12)
  for task, item in q:stream({ 2, 1, 0 }, weir.sleep, { ordered = true }) do
    task:await()
    assert(item)
  end
  local _, err = pcall(checked.each, checked, { 1, 2, 3, 4, 5, 6, 7 }, { double, key = key_of })
  if type(err) ~= "table" or not tostring(err.cause):find "no key" then error(err, 0) end
end)
