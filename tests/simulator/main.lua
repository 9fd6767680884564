-- Runs random programs on virtual time, and checks weir's guarantees after each of their steps. The verdict goes to
-- stdout; stderr has the failures that the programs leave unseen on purpose.
--   weir --virtual-time --memory 2M tests/simulator/main.lua FIRST_SEED [COUNT]
package.path = arg[0]:gsub("[^/]*/[^/]*$", "?.lua;") .. package.path
local Model = require "simulator.model"
local program = require "simulator.program"

local first, count = math.tointeger(arg[1]), math.tointeger(arg[2] or 1)
assert(first and count, "usage: weir --virtual-time --memory 2M main.lua FIRST_SEED [COUNT]")

local totals = { steps = 0, tasks = 0, failures = 0, deadlocks = 0 }
for seed = first, first + count - 1 do
  local model = Model.new(seed)
  model:expect(pcall(program.run, model))
  if Model.broken then os.exit(1) end
  model:check_end()
  for name, total in pairs(totals) do
    totals[name] = total + model.counts[name]
  end
end
print(
  ("%d seeds from %d, no violation: %d steps, %d tasks, %d failures, %d deadlocks broken"):format(
    count,
    first,
    totals.steps,
    totals.tasks,
    totals.failures,
    totals.deadlocks
  )
)
os.exit(0)
